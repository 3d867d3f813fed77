package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/reckon/reckon/internal/workspace"
)

// look runs one of the operations in files.sh that change nothing.
func (w *Workspace) look(ctx context.Context, operation, name string) ([]byte, error) {
	out, err := w.repeat(ctx, filesScript, operation, name)
	if err != nil {
		return nil, &fs.PathError{Op: operation, Path: name, Err: err}
	}
	return out, nil
}

// Resolve implements [workspace.Files].
func (w *Workspace) Resolve(ctx context.Context, name string) (string, error) {
	out, err := w.look(ctx, "resolve", name)
	return string(out), err
}

// Stat implements [workspace.Files].
func (w *Workspace) Stat(ctx context.Context, name string) (workspace.Entry, error) {
	entries, err := w.entries(ctx, "stat", name)
	if err != nil {
		return workspace.Entry{}, err
	}
	if len(entries) != 1 {
		return workspace.Entry{}, fmt.Errorf("stat %q: the sandbox gave %d entries", name, len(entries))
	}
	return entries[0], nil
}

// List implements [workspace.Files].
func (w *Workspace) List(ctx context.Context, dir string) ([]workspace.Entry, error) {
	return w.entries(ctx, "list", dir)
}

// Walk implements [workspace.Files].
func (w *Workspace) Walk(ctx context.Context, dir string) iter.Seq2[workspace.Entry, error] {
	return func(yield func(workspace.Entry, error) bool) {
		entries, err := w.entries(ctx, "walk", dir)
		if err != nil {
			yield(workspace.Entry{}, err)
		}
		for _, entry := range entries {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

func (w *Workspace) entries(ctx context.Context, operation, name string) ([]workspace.Entry, error) {
	out, err := w.look(ctx, operation, name)
	if err != nil {
		return nil, err
	}
	return parseEntries(name, string(out))
}

// Open implements [workspace.Files].
func (w *Workspace) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	out, err := w.look(ctx, "open", name)
	if err != nil {
		return nil, err
	}
	large, content, _ := bytes.Cut(out, []byte{0})
	if len(large) > 0 {
		return w.sandbox.ReadFile(ctx, string(large))
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

// Writable implements [workspace.Files].
func (w *Workspace) Writable(ctx context.Context, name string) error {
	_, err := w.target(ctx, name)
	return err
}

// target returns the path that a write to name would change, if it may.
func (w *Workspace) target(ctx context.Context, name string) (string, error) {
	out, err := w.look(ctx, "check", name)
	switch resolved := string(out); {
	case err != nil:
		return "", err
	case workspace.InGit(resolved):
		return "", fmt.Errorf("%s: the path is inside .git, which only git may write", name)
	case !w.limits.Allows(resolved):
		return "", fmt.Errorf("%s: %w", resolved, workspace.ErrReadOnly)
	default:
		return resolved, nil
	}
}

// Fence implements [workspace.Fencer].
func (w *Workspace) Fence(ctx context.Context, staging string) error {
	_, err := w.repeat(ctx, filesScript, "fence", ".", path.Base(staging))
	return err
}

// Stamp implements [workspace.Files].
func (w *Workspace) Stamp(ctx context.Context, name string) (string, error) {
	out, err := w.look(ctx, "stamp", name)
	return string(out), err
}

// Write implements [workspace.Files].
func (w *Workspace) Write(ctx context.Context, writes ...workspace.Write) error {
	args := []string{"write", "."}
	var paths []string
	for _, write := range writes {
		target, err := w.target(ctx, write.Path)
		if err != nil {
			return err
		}
		upload, err := w.upload(ctx, bytes.NewReader(write.Content))
		if err != nil {
			return err
		}
		args = append(args, target, upload, write.Before, path.Base(write.Staging))
		paths = append(paths, write.Path)
	}
	_, err := w.run(ctx, filesScript, args...)
	if err == nil {
		return nil
	}
	if !refused(err) {
		err = fmt.Errorf("%w: %w", workspace.ErrUncertain, err)
	}
	return &fs.PathError{Op: "write", Path: strings.Join(paths, ", "), Err: err}
}
