package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxLinks is how many symbolic links one path may pass through, as on Linux.
const maxLinks = 40

// Local is a directory on this host. It is cheap to open, and safe for concurrent use.
type Local struct {
	root   *os.Root
	dir    string
	limits Limits
}

var _ Files = (*Local)(nil)

// Open opens the directory root, which must exist.
func Open(root string, limits Limits) (*Local, error) {
	dir, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	opened, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	return &Local{root: opened, dir: dir, limits: limits}, nil
}

// Close releases the directory. Files that are open stay so.
func (l *Local) Close() error { return l.root.Close() }

// Root implements [Files].
func (l *Local) Root() string { return l.dir }

// Resolve implements [Files]. It follows an absolute link that points into the workspace.
func (l *Local) Resolve(_ context.Context, name string) (string, error) {
	outside := fmt.Errorf("%s: %w", name, ErrOutside)
	if path.IsAbs(name) {
		return "", outside
	}
	resolved := "."
	rest := name
	for followed := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, part)
		if next == ".." {
			return "", outside
		}
		target, err := l.root.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist): // not a link
			resolved = next
			continue
		case err != nil:
			return "", fmt.Errorf("%s: %w", name, errors.Unwrap(err))
		}
		followed++
		if followed > maxLinks {
			return "", fmt.Errorf("%s: %w", name, syscall.ELOOP)
		}
		if path.IsAbs(target) {
			var inside bool
			target, inside = l.relative(target)
			if !inside {
				return "", outside
			}
			resolved = "."
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}

// relative knows the root by both its names, where it was itself reached through a link.
func (l *Local) relative(target string) (string, bool) {
	if rest, ok := below(l.dir, target); ok {
		return rest, true
	}
	physical, err := filepath.EvalSymlinks(l.dir)
	if err != nil {
		return "", false
	}
	return below(physical, target)
}

// Stat implements [Files]. It follows links.
func (l *Local) Stat(ctx context.Context, name string) (Entry, error) {
	resolved, err := l.Resolve(ctx, name)
	if err != nil {
		return Entry{}, err
	}
	info, err := l.root.Stat(resolved)
	if err != nil {
		return Entry{}, err
	}
	return describe(name, info), nil
}

// Stamp implements [Files].
func (l *Local) Stamp(_ context.Context, name string) (string, error) {
	info, err := l.root.Lstat(name)
	for errors.Is(err, fs.ErrNotExist) && name != "." {
		name = path.Dir(name)
		info, err = l.root.Lstat(name)
	}
	if err != nil {
		return "", err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d %d", stat.Ino, changeTime(stat)), nil
}

// List implements [Files].
func (l *Local) List(ctx context.Context, dir string) ([]Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	resolved, err := l.Resolve(ctx, dir)
	if err != nil {
		return nil, err
	}
	file, err := l.root.OpenFile(resolved, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	infos, err := file.Readdir(0)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(infos))
	for i, info := range infos {
		entries[i] = describe(path.Join(dir, info.Name()), info)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, nil
}

// Walk implements [Files]. It can go on past a directory that it cannot read.
func (l *Local) Walk(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) { l.walk(ctx, dir, yield) }
}

func (l *Local) walk(ctx context.Context, dir string, yield func(Entry, error) bool) bool {
	entries, err := l.List(ctx, dir)
	if err != nil {
		return yield(Entry{Path: dir}, err) && ctx.Err() == nil
	}
	for _, entry := range entries {
		if path.Base(entry.Path) == ".git" {
			continue
		}
		if !yield(entry, nil) || entry.Mode.IsDir() && !l.walk(ctx, entry.Path, yield) {
			return false
		}
	}
	return true
}

// Open implements [Files].
func (l *Local) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	resolved, err := l.Resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	file, err := l.root.OpenFile(resolved, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = regular(name, info)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func describe(name string, info fs.FileInfo) Entry {
	return Entry{Path: name, Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime()}
}
