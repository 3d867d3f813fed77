package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"
)

// batch is files that are written together. All that is likely to fail is done for each of them
// before the first rename.
type batch struct {
	local *Local
	files []stagedFile
	// renamed counts the files that are in place.
	renamed int
	// made lists the directories that were missing, each after those above it.
	made []string
}

type stagedFile struct {
	Write
	to  target
	dir *directory
}

// add stages a file, with the directories that it needs.
func (b *batch) add(ctx context.Context, w Write) error {
	if w.Staging != path.Base(w.Staging) {
		return fmt.Errorf("the staging name %q is not a file's name", w.Staging)
	}
	to, err := b.local.authorize(ctx, w.Path)
	if err != nil {
		return err
	}
	old, err := b.local.expect(to, w.Before)
	if err != nil {
		return err
	}
	b.made = append(b.made, b.missing(path.Dir(to.path))...)
	dir, err := b.local.enter(path.Dir(to.path), old.info == nil)
	if err != nil {
		return err
	}
	if err := stage(dir, w, old.info, to.binding); err != nil {
		dir.Close()
		return err
	}
	b.files = append(b.files, stagedFile{w, to, dir})
	return nil
}

// missing returns those of dir and the directories above it that do not exist, outermost first.
func (b *batch) missing(dir string) []string {
	if _, err := b.local.root.Lstat(dir); dir == "." || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return append(b.missing(path.Dir(dir)), dir)
}

// commit checks everything once more, and renames.
func (b *batch) commit(ctx context.Context) error {
	for _, file := range b.files {
		now, err := b.local.expect(file.to, file.Before)
		if err != nil {
			return err
		}
		if !slices.Equal(now.lineage, file.dir.lineage) {
			return fmt.Errorf("%s: %w", file.to.path, errMoved)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, file := range b.files {
		err := file.dir.Rename(file.Staging, path.Base(file.to.path))
		// A network file system can lose the reply to a rename that it made.
		lost := errors.Is(err, syscall.EIO) || errors.Is(err, fs.ErrNotExist)
		if lost || err != nil && b.renamed > 0 {
			return fmt.Errorf("%w: %w", ErrUncertain, err)
		}
		if err != nil {
			return err
		}
		b.renamed++
	}
	for _, file := range b.files {
		if err := file.dir.sync(); err != nil {
			return fmt.Errorf("%w: %w", ErrUncertain, err)
		}
	}
	return nil
}

// discard removes what is still staged, and the directories that were made only for that.
func (b *batch) discard() (err error) {
	for _, file := range b.files[b.renamed:] {
		err = errors.Join(err, file.dir.Remove(file.Staging))
	}
	for _, dir := range slices.Backward(b.made) {
		if info, missing := b.local.root.Lstat(dir); missing == nil && info.IsDir() {
			_ = b.local.root.Remove(dir) // which fails if it is not empty
		}
	}
	return err
}

func (b *batch) close() {
	for _, file := range b.files {
		file.dir.Close()
	}
}
