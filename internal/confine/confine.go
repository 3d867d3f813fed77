// Package confine starts a program that the kernel keeps within a policy.
package confine

import (
	"os"
	"path/filepath"
	"slices"
)

// Policy is all that a program may reach. Its paths are absolute, but for Writable.
type Policy struct {
	// Root is the workspace. It can be read, and the program starts there.
	Root string
	// Writable lists the files, and the directories with a trailing slash, that may change
	// under Root. Nil means everything.
	Writable []string
	// Read and Write list other files and directories. Missing ones are passed over.
	Read, Write []string
	// Hidden paths are cut out of the Read and Write directories that contain them.
	Hidden []string
	// Network shares the host's network, but for the TCP ports in ClosedPorts.
	Network     bool
	ClosedPorts []int
	// Isolation is what [BestIsolation] returned. It matters only without Network.
	Isolation Isolation
}

// Program is what to run. Args[0] is its absolute path.
type Program struct {
	Args, Env []string
}

// Isolation is a way to take the network from a program.
type Isolation int

const (
	// NoSockets refuses every Internet socket, loopback included.
	NoSockets Isolation = iota
	// NetNamespace gives the program a loopback of its own. It needs CAP_SYS_ADMIN.
	NetNamespace
	// UserNamespace does the same without privileges.
	UserNamespace
)

// Contains reports whether path is dir or lies below it, by their names alone.
func Contains(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// resolve returns the real paths of those that exist.
func resolve(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

// carve returns the paths that cover path without the hidden ones. Landlock can only allow, so
// a directory with something to hide is replaced by its other entries.
func carve(path string, hidden []string) []string {
	if slices.Contains(hidden, path) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(h string) bool { return Contains(path, h) }) {
		return []string{path}
	}
	var parts []string
	entries, _ := os.ReadDir(path) // What cannot be listed is not granted.
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			parts = append(parts, carve(filepath.Join(path, entry.Name()), hidden)...)
		}
	}
	return parts
}
