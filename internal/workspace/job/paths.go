package job

import (
	"os"
	"path/filepath"
	"slices"
)

// contains reports whether path is dir or lies below it, by their names alone.
func contains(dir, path string) bool {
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
	if !slices.ContainsFunc(hidden, func(h string) bool { return contains(path, h) }) {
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

// grants returns the real paths that cover paths without the hidden ones.
func grants(paths, hidden []string) []string {
	var parts []string
	hidden = resolve(hidden)
	for _, path := range resolve(paths) {
		parts = append(parts, carve(path, hidden)...)
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
