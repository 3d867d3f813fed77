package workspace

import (
	"fmt"
	"path/filepath"
)

// Surroundings is what lies outside a workspace on this host and bears on it. The zero value is nothing.
type Surroundings struct {
	// Top is the root of the repository's working tree: the workspace, or a directory above it.
	Top string
	// GitDir is where that repository keeps its records.
	GitDir string
	// Original, if set, is the directory below Top in whose place the workspace stands, as a copy of it does.
	Original string
	// UserExcludes, if set, returns the path of the user's own ignore rules.
	UserExcludes func() string
}

// Surrounded is offered by [Files] that may look at their surroundings.
type Surrounded interface {
	Surroundings() Surroundings
}

// SurroundingsOf returns the zero value for files that are not [Surrounded].
func SurroundingsOf(files Files) Surroundings {
	if surrounded, ok := files.(Surrounded); ok {
		return surrounded.Surroundings()
	}
	return Surroundings{}
}

// OpenAround opens a directory of the [Surroundings] for reading. It refuses one that has been
// replaced by a link, which could lead anywhere.
func OpenAround(dir string) (*Local, error) {
	now, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	if now != dir {
		return nil, fmt.Errorf("%s: %w", dir, errMoved)
	}
	return Open(dir, Limits{Writable: []string{}})
}
