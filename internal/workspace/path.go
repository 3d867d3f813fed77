package workspace

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

const maxPath = 4096

// Clean turns a path that is relative to root, or absolute and inside it, into the form that
// [Files] takes. The empty path is the root. Clean looks at no file, so it sees no link.
func Clean(root, name string) (string, error) {
	switch {
	case len(name) > maxPath:
		return "", fmt.Errorf("the path is longer than %d bytes", maxPath)
	case strings.ContainsRune(name, 0):
		return "", errors.New("the path contains a NUL byte")
	}
	clean := path.Clean(name)
	inside := true
	if path.IsAbs(clean) {
		clean, inside = below(root, clean)
		clean = path.Clean(clean)
	}
	if !inside || clean == ".." || strings.HasPrefix(clean, "../") {
		return "", fmt.Errorf("%s: %w", name, ErrOutside)
	}
	return clean, nil
}

// below returns what follows root in an absolute path.
func below(root, name string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(name+"/", strings.TrimSuffix(path.Clean(root), "/")+"/")
	return strings.TrimLeft(rest, "/"), ok
}

// InGit reports whether a clean path is or lies inside a .git, where a write could plant a hook.
// It ignores case, as some file systems do.
func InGit(name string) bool {
	return strings.Contains("/"+strings.ToLower(name)+"/", "/.git/")
}
