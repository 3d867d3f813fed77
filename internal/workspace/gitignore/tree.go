package gitignore

import "strings"

// Tree judges paths in any order, and reads each directory's rules once. It is not safe for
// concurrent use.
type Tree struct {
	files map[string]string
	dirs  map[string]directory
}

type directory struct {
	rules   *Rules
	ignored bool
	err     error
}

// NewTree takes the content of .gitignore files by directory. A directory is empty for the root,
// or ends in a slash.
func NewTree(files map[string]string) *Tree {
	return &Tree{files: files, dirs: map[string]directory{}}
}

// Ignores reports whether a file, or a directory above it, is excluded.
func (t *Tree) Ignores(file string) (bool, error) {
	dir := t.directory(parentOf(file))
	if dir.err != nil {
		return false, dir.err
	}
	return dir.ignored || dir.rules.Lists(file, false), nil
}

func (t *Tree) directory(path string) directory {
	dir, known := t.dirs[path]
	if known {
		return dir
	}
	if path != "" {
		name := strings.TrimSuffix(path, "/")
		dir = t.directory(parentOf(name))
		dir.ignored = dir.ignored || dir.rules.Lists(name, true)
	}
	// Git reads no rules in an excluded directory.
	if !dir.ignored && dir.err == nil {
		dir.rules, dir.err = dir.rules.With(path, t.files[path])
	}
	t.dirs[path] = dir
	return dir
}

func parentOf(path string) string { return path[:strings.LastIndexByte(path, '/')+1] }
