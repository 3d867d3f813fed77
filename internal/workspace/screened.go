package workspace

import (
	"context"
	"io"
	"io/fs"
	"iter"
)

// Screened is a workspace in which some files are withheld. They cannot be opened, under their
// own name or through a link, and a walk passes over them. The error is [fs.ErrPermission].
type Screened struct {
	Files
	// Hides is given clean paths.
	Hides func(path string) bool
}

type withheldError struct{ path string }

func (e withheldError) Error() string { return "a permission rule withholds " + e.path }
func (withheldError) Unwrap() error   { return fs.ErrPermission }

// Resolve implements [Files].
func (s *Screened) Resolve(ctx context.Context, path string) (string, error) {
	resolved, err := s.Files.Resolve(ctx, path)
	if err == nil && (s.Hides(path) || s.Hides(resolved)) {
		return "", withheldError{path}
	}
	return resolved, err
}

// Open implements [Files].
func (s *Screened) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	resolved, err := s.Resolve(ctx, path)
	if err != nil {
		return nil, err
	}
	return s.Files.Open(ctx, resolved)
}

// Walk implements [Files].
func (s *Screened) Walk(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for entry, err := range s.Files.Walk(ctx, dir) {
			if err == nil && s.Hides(entry.Path) {
				continue
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

// Unscreen returns the files behind a [Screened], and what it hides. Other files hide nothing.
func Unscreen(files Files) (all Files, hides func(path string) bool) {
	if screened, ok := files.(*Screened); ok {
		return screened.Files, screened.Hides
	}
	return files, func(string) bool { return false }
}
