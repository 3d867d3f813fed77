package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// directory is an open directory that was reached without following a link. What is done
// through it happens there, whatever becomes of the path that led to it.
type directory struct {
	*os.Root
	// lineage holds the inodes from the workspace's root to the directory itself. Numbers are
	// all that an overlay file system keeps when it copies a directory up for a write.
	lineage []uint64
}

var errMoved = fmt.Errorf("%w: it, or a directory above it, was moved or replaced", ErrChanged)

// enter opens the directory at a resolved path, one step at a time.
func (l *Local) enter(path string, create bool) (*directory, error) {
	dir, err := (&directory{Root: l.root}).step(".", false)
	if err != nil || path == "." {
		return dir, err
	}
	for name := range strings.SplitSeq(path, "/") {
		next, err := dir.step(name, create)
		dir.Close()
		if err != nil {
			return nil, err
		}
		dir = next
	}
	return dir, nil
}

func (d *directory) step(name string, create bool) (*directory, error) {
	if create {
		err := d.Mkdir(name, 0o777)
		if err == nil {
			err = d.sync()
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	// With the dot, name is opened as a directory or not at all, so a FIFO cannot block.
	root, err := d.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	opened, err := root.Stat(".")
	if err != nil || !d.holds(name, opened) {
		root.Close()
		return nil, errMoved
	}
	return &directory{root, append(d.lineage, opened.Sys().(*syscall.Stat_t).Ino)}, nil
}

// holds reports whether what was opened is the entry name itself, and not a link's target.
func (d *directory) holds(name string, opened fs.FileInfo) bool {
	named, err := d.Lstat(name)
	return err == nil && os.SameFile(opened, named)
}

// open opens the regular file of this name, and never a link's target.
func (d *directory) open(name string) (*os.File, fs.FileInfo, error) {
	info, err := d.Lstat(name)
	if err != nil {
		return nil, nil, err
	}
	if err := regular(name, info); err != nil {
		return nil, nil, err
	}
	file, err := d.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err = file.Stat()
	if err != nil || !info.Mode().IsRegular() || !d.holds(name, info) {
		file.Close()
		return nil, nil, errMoved
	}
	return file, info, nil
}

// sync makes the directory's entries survive a loss of power.
func (d *directory) sync() error {
	self, err := d.Open(".")
	if err != nil {
		return err
	}
	defer self.Close()
	return self.Sync()
}

func regular(name string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a directory", name)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", name)
	}
	return nil
}
