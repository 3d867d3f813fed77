package snapshot

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"syscall"

	"github.com/reckon/reckon/internal/text"
)

// read returns the entry and content of a name, which it does not follow if it is a link.
// What cannot be kept comes back as skipped.
func read(dir *os.Root, name string) (entry, []byte, error) {
	info, err := dir.Lstat(name)
	switch {
	case err != nil:
		return entry{}, nil, err
	case info.IsDir():
		return entry{kind: directory}, nil, nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := dir.Readlink(name)
		if err != nil {
			return entry{}, nil, err
		}
		return entry{kind: link, id: text.Digest(target)}, []byte(target), nil
	case !info.Mode().IsRegular() || info.Size() > MaxFileBytes:
		return skippedEntry(info.Size()), nil, nil
	}
	f, err := openFile(dir, name)
	if errors.Is(err, fs.ErrPermission) {
		return skippedEntry(info.Size()), nil, nil
	} else if err != nil {
		return entry{}, nil, err
	}
	defer func() { _ = f.Close() }()
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	size, err := content.ReadFrom(io.LimitReader(f, MaxFileBytes+1))
	if err != nil || size > MaxFileBytes {
		return skippedEntry(size), nil, err
	}
	return entry{file, info.Mode().Perm(), text.Digest(content.Bytes())}, content.Bytes(), nil
}

// openFile opens for reading, and does not hang if a pipe has taken the file's place.
func openFile(dir *os.Root, name string) (*os.File, error) {
	return dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// leaf is read for a path in a workspace, as a snapshot would see it: a directory is absent,
// and so is whatever lies behind a file or a link. A large file has its digest, and no content.
func leaf(root *os.Root, name string) (entry, []byte, error) {
	for dir := range parents(name) {
		if info, err := root.Lstat(dir); err != nil || !info.IsDir() {
			return entry{}, nil, unlessMissing(err)
		}
	}
	e, content, err := read(root, name)
	if err == nil && e.kind == skipped {
		e, err = readLarge(root, name, io.Discard)
	}
	if e.kind == directory {
		e = entry{}
	}
	return e, content, unlessMissing(err)
}

// parents yields the directories above a path, outermost first.
func parents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(name) {
			if name[i] == '/' && !yield(name[:i]) {
				return
			}
		}
	}
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// walk visits everything below dir, following no link. visit may return [fs.SkipDir] to stay
// out of a directory. Unlike [fs.WalkDir], it takes names that are not UTF-8.
func walk(root *os.Root, dir string, visit func(name string, info fs.FileInfo) error) error {
	f, err := root.Open(dir)
	if err != nil {
		return unlessMissing(err)
	}
	infos, err := f.Readdir(-1)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	for _, info := range infos {
		name := path.Join(dir, info.Name())
		err := visit(name, info)
		if err == nil && info.IsDir() {
			err = walk(root, name, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}
