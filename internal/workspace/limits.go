package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Limits says what a run may write. A run pins it at the start.
type Limits struct {
	// Writable lists clean paths; a directory ends in a slash. Nil allows everything, and an
	// empty list nothing.
	Writable []string `json:"writable"`
	// Exact, if set, ties each writable path to the file that it named at the start.
	Exact []Binding `json:"exact,omitempty"`
}

// Allows reports whether a clean path, its links resolved, is in the write-set.
func (l Limits) Allows(path string) bool {
	return l.Writable == nil || slices.ContainsFunc(l.Writable, func(entry string) bool {
		return entry == path || entry == "./" || strings.HasSuffix(entry, "/") && strings.HasPrefix(path, entry)
	})
}

// Bind checks a request's write-set against the directory root, and changes nothing.
func Bind(root string, writable []string, exact bool) (Limits, error) {
	if writable == nil {
		if exact {
			return Limits{}, errors.New("workspace.exact needs a list of files in workspace.writable")
		}
		return Limits{}, nil
	}
	local, err := Open(root, Limits{})
	if err != nil {
		return Limits{}, err
	}
	defer local.Close()

	limits := Limits{Writable: make([]string, 0, len(writable))}
	for _, name := range writable {
		entry, err := local.entryFor(name)
		if err != nil {
			return Limits{}, fmt.Errorf("workspace.writable: %q: %w", name, err)
		}
		if exact {
			binding, err := local.bind(name, limits.Exact)
			if err != nil {
				return Limits{}, fmt.Errorf("workspace.exact: %q: %w", name, err)
			}
			limits.Exact = append(limits.Exact, binding)
		}
		limits.Writable = append(limits.Writable, entry)
	}
	return limits, nil
}

// entryFor puts a name in the form that [Limits.Writable] holds. It refuses links, with which
// the workspace's own files would choose what the entry covers.
func (l *Local) entryFor(name string) (string, error) {
	if name == "" {
		return "", errors.New("the path is empty")
	}
	clean, err := Clean(l.dir, name)
	if err != nil {
		return "", err
	}
	resolved, err := l.Resolve(context.Background(), clean)
	if err != nil {
		return "", err
	}
	if resolved != clean {
		return "", fmt.Errorf("it passes through a symbolic link; list %q instead", resolved)
	}
	wantDir := strings.HasSuffix(name, "/")
	switch info, err := l.root.Lstat(clean); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", err
	case info.IsDir():
		wantDir = true
	case wantDir:
		return "", errors.New("it ends in a slash but is not a directory")
	}
	if wantDir {
		return clean + "/", nil
	}
	return clean, nil
}
