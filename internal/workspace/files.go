// Package workspace gives tools a directory that no path can leave.
package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"time"
)

// Files is a workspace's directory, on this host or in a sandbox. Paths are relative to its
// root, slash-separated and clean. A missing file is [fs.ErrNotExist].
type Files interface {
	// Root is the directory's absolute path where it lives, as commands see it.
	Root() string
	// Resolve returns the path that is left once every symbolic link in path is followed.
	// The file need not exist. It returns [ErrOutside] if that leaves the workspace.
	Resolve(ctx context.Context, path string) (string, error)
	Stat(ctx context.Context, path string) (Entry, error)
	// List returns a directory's entries in order of name. It follows no link among them.
	List(ctx context.Context, dir string) ([]Entry, error)
	// Walk yields everything below dir, but for .git and what lies behind links.
	Walk(ctx context.Context, dir string) iter.Seq2[Entry, error]
	// Open opens a regular file.
	Open(ctx context.Context, path string) (io.ReadCloser, error)
	// Writable returns why path may not be written, or nil.
	Writable(ctx context.Context, path string) error
	// Write stages and syncs all the files, and then renames them in order. Unless the error is
	// [ErrUncertain], a failed write has left every file as it was.
	Write(ctx context.Context, writes ...Write) error
	// Stamp returns the inode and the time of change of a resolved path or, if it is missing, of
	// the nearest directory above it. A write changes the stamp, and no program can set it back.
	Stamp(ctx context.Context, path string) (string, error)
}

// Fencer is offered by [Files] whose writes can outlive the process that asked for them.
type Fencer interface {
	// Fence returns once the call to Write that has this staging name is over, or can no longer happen.
	Fence(ctx context.Context, staging string) error
}

// Prefetcher is offered by [Files] for which each call is a round trip.
type Prefetcher interface {
	// PrefetchTree returns a view that has at hand what a search of the clean path top needs: where it leads, the
	// listings above and below it, their ignore files and git's records, and the files whose name matches the
	// shell pattern names, if that is set. The view sees no later change to those, and serves one walk at a time.
	PrefetchTree(ctx context.Context, top, names string) (Files, error)
	// PrefetchFiles returns the content of regular files by path. It may leave any out.
	PrefetchFiles(ctx context.Context, paths []string) (map[string][]byte, error)
}

// Entry describes a file, a directory or a link.
type Entry struct {
	Path    string
	Mode    fs.FileMode
	Size    int64
	ModTime time.Time
}

// Write replaces or creates one file, with its parent directories. An existing file keeps
// its mode.
type Write struct {
	Path    string
	Content []byte
	// Before is the SHA-256, in hex, that the file must have. Empty means that it must not exist.
	Before string
	// Staging is the name, in Path's directory, under which the content waits for its rename.
	Staging string
}

// The ways in which a workspace refuses.
var (
	ErrOutside   = errors.New("the path leaves the workspace")
	ErrReadOnly  = errors.New("the path is not in workspace.writable")
	ErrChanged   = errors.New("the file has changed")
	ErrUncertain = errors.New("the write may have happened")
	// ErrRefused matches each refusal of a sandbox, which words them itself.
	ErrRefused = errors.New("the sandbox refuses")
)
