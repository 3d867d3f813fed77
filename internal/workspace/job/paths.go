package job

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/confine"
)

// contains reports whether path is dir or lies below it, by their names alone.
func contains(dir, path string) bool {
	return workspace.Within(filepath.Clean(path), filepath.Clean(dir))
}

// follower resolves absolute paths, and remembers the links on the way, which a view needs too.
type follower struct {
	// distrusted has the real paths of directories in which a model may have planted a link. None there is followed.
	distrusted []string
	links      []confine.Link
	// known has the answers so far. Most paths share their directories.
	known map[string]string
}

// all returns the real paths of those that exist.
func (f *follower) all(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if actual, found := f.one(path); found {
			resolved = append(resolved, actual)
		}
	}
	return resolved
}

func (f *follower) one(path string) (actual string, found bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	actual = "/"
	for name := range strings.SplitSeq(path, "/") {
		if actual = f.last(filepath.Join(actual, name)); actual == "" {
			return "", false
		}
	}
	return actual, true
}

// last resolves a path whose directory is a real one. It returns "" if there is no such file.
func (f *follower) last(path string) string {
	if actual, asked := f.known[path]; asked {
		return actual
	}
	if f.known == nil {
		f.known = map[string]string{}
	}
	f.known[path] = "" // This ends a loop of links.
	switch target, err := os.Readlink(path); {
	case errors.Is(err, syscall.EINVAL):
		f.known[path] = path
	case err == nil && !slices.ContainsFunc(f.distrusted, func(dir string) bool { return contains(dir, filepath.Dir(path)) }):
		f.links = append(f.links, confine.Link{Path: path, Target: target})
		if !filepath.IsAbs(target) {
			target = filepath.Dir(path) + "/" + target
		}
		f.known[path], _ = f.one(target)
	}
	return f.known[path]
}

// carveAll returns the paths that cover paths without the hidden ones. All are real paths.
func carveAll(paths, hidden []string) []string {
	var parts []string
	for _, path := range paths {
		parts = append(parts, carve(path, hidden)...)
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

// carve replaces a directory that has something to hide by its other entries, since Landlock can only allow.
func carve(path string, hidden []string) []string {
	if slices.Contains(hidden, path) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(h string) bool { return contains(path, h) }) {
		return []string{path}
	}
	var parts []string
	for _, entry := range entriesOf(path) {
		parts = append(parts, carve(entry, hidden)...)
	}
	return parts
}

// entriesOf returns the paths in a directory, but for links. What cannot be listed has none.
func entriesOf(dir string) []string {
	var paths []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
