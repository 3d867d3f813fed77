// Package confine starts a program that the kernel keeps within a policy.
//
// It runs inside a helper process, so its imports follow the rule in package reexec.
package confine

// Policy is all that a program may reach. Its paths are absolute, but for Writable, and one
// that is missing or leads through a symbolic link grants nothing.
type Policy struct {
	// Root is the workspace. It can be read, and the program starts there.
	Root string
	// Writable lists the files, and the directories with a trailing slash, that may change
	// under Root. Nil means everything.
	Writable []string
	// Read and Write list other files and directories.
	Read, Write []string
	// KeepMetadata refuses every change to a file's mode, owner, times or attributes, which the
	// lists above do not govern.
	KeepMetadata bool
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
