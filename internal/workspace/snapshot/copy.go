package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/reckon/reckon/internal/text"
)

// Copy makes dest a working copy of root that shares no file with it, and returns the
// snapshot that the copy starts from. Ignored files and git's state are copied too, and count
// towards the limits. The copy appears whole or not at all; if it is there already, Copy
// returns the same base and leaves it alone. To discard it, remove dest.
func (v *Vault) Copy(ctx context.Context, root, dest string) (base string, err error) {
	root, err = filepath.Abs(root)
	if err != nil {
		return "", err
	}
	dest, err = filepath.Abs(dest)
	if err != nil {
		return "", err
	}
	if _, inside := within(root, dest); inside {
		return "", fmt.Errorf("cannot copy %s into itself", root)
	}
	if base, done, err := v.copied(dest); done {
		return base, err
	}
	if err := os.MkdirAll(filepath.Dir(dest), 0o700); err != nil {
		return "", err
	}
	unlock, err := v.lock(ctx, syscall.LOCK_SH)
	if err != nil {
		return "", err
	}
	defer unlock()
	// One caller at a time builds a given copy.
	name := text.Digest(dest)
	release, err := flock(ctx, v.path(copies, name+".lock"), os.O_CREATE, syscall.LOCK_EX)
	if err != nil {
		return "", err
	}
	defer release()
	if base, done, err := v.copied(dest); done {
		return base, err
	}

	staging := filepath.Join(filepath.Dir(dest), stagingPrefix+name[:16])
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700)); err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	if err := v.fill(ctx, root, staging, dest); err != nil {
		return "", fmt.Errorf("copy %s, ignored files and .git included: %w", root, err)
	}
	base, err = v.take(ctx, staging, view{whole: true})
	if err != nil {
		return "", err
	}
	// The stat cache moves with the files that it describes.
	_ = os.Rename(v.path(caches, text.Digest(staging)), v.path(caches, name))
	if err := errors.Join(v.write(copies, name, []byte(base+dest)), v.flush(copies)); err != nil {
		return "", err
	}
	return base, os.Rename(staging, dest)
}

// copied reports whether dest exists, and if so what its base is.
func (v *Vault) copied(dest string) (base string, exists bool, err error) {
	if _, err := os.Lstat(dest); err != nil {
		return "", false, nil //nolint:nilerr // whatever is wrong shows when dest is created
	}
	base, _ = v.copyRecord(text.Digest(dest))
	if base == "" {
		err = fmt.Errorf("%s exists and is not a working copy", dest)
	}
	return base, true, err
}

func (v *Vault) copyRecord(name string) (base, dest string) {
	record, err := os.ReadFile(v.path(copies, name))
	if err != nil || len(record) < len(emptyTree) {
		return "", ""
	}
	return string(record[:len(emptyTree)]), string(record[len(emptyTree):])
}

// within returns name relative to dir, if it is dir or lies below it.
func within(dir, name string) (rel string, ok bool) {
	rel, err := filepath.Rel(dir, name)
	return rel, err == nil && filepath.IsLocal(rel)
}

// A copier builds one working copy.
type copier struct {
	vault        *Vault
	root, dest   string
	out          *os.Root
	files, bytes int64
}

func (v *Vault) fill(ctx context.Context, root, staging, dest string) error {
	out, err := os.OpenRoot(staging)
	if err != nil {
		return err
	}
	defer func() { _ = out.Close() }()
	c := &copier{vault: v, root: root, dest: dest, out: out}
	if err := c.tree(ctx, root, "."); err != nil {
		return err
	}
	return c.detachGit(ctx)
}

// tree copies what is in the directory from to the path to in the copy, over what is there.
func (c *copier) tree(ctx context.Context, from, to string) error {
	in, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	if err := c.out.MkdirAll(to, 0o700); err != nil {
		return err
	}
	return walk(in, ".", func(name string, info fs.FileInfo) error {
		target := path.Join(to, name)
		if strings.HasPrefix(info.Name(), stagingPrefix) || tiesToOriginal(in, name, target, info) {
			return fs.SkipDir
		}
		c.files++
		c.bytes += info.Size()
		if err := errors.Join(ctx.Err(), c.vault.checkSize(c.files, c.bytes)); err != nil {
			return err
		}
		switch {
		case info.IsDir():
			return c.out.MkdirAll(target, info.Mode().Perm()|0o700)
		case info.Mode()&fs.ModeSymlink != 0:
			return unlessMissing(c.link(in, name, target))
		case info.Mode().IsRegular():
			return unlessMissing(c.file(in, name, target, info))
		}
		return nil
	})
}

func (c *copier) link(in *os.Root, name, target string) error {
	to, err := in.Readlink(name)
	if err != nil {
		return err
	}
	// An absolute link within the workspace would lead back to the original.
	if rel, ok := within(c.root, to); ok {
		to = filepath.Join(c.dest, rel)
	}
	return c.out.Symlink(to, target)
}

func (c *copier) file(in *os.Root, name, target string, info fs.FileInfo) error {
	src, err := openFile(in, name)
	if err != nil {
		return err
	}
	defer func() { _ = src.Close() }()
	dst, err := c.out.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, io.LimitReader(src, info.Size()))
	// Build tools go by modification times.
	return errors.Join(err, dst.Chmod(info.Mode().Perm()), dst.Close(), c.out.Chtimes(target, info.ModTime(), info.ModTime()))
}
