package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/text"
)

// Restore makes the files under root what they were in the snapshot to. It leaves alone
// skipped files and those that to's .gitignore files exclude. If it is interrupted, calling it
// again completes it.
func (v *Vault) Restore(ctx context.Context, root, to string) error {
	return v.RestoreOnly(ctx, root, to, func(string) bool { return true })
}

// RestoreOnly is [Vault.Restore] for the paths that allows accepts.
func (v *Vault) RestoreOnly(ctx context.Context, root, to string, allows func(path string) bool) error {
	unlock, err := v.lock(ctx, syscall.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	// By today's rules, a file that was ignored then would look new, and be deleted.
	now, err := v.takeAs(ctx, root, to)
	if err != nil {
		return err
	}
	changes, err := v.diff(now, to)
	if err != nil {
		return err
	}
	dir, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	u := update{v, dir, stagingPrefix + "restore", restorable(changes, allows)}
	defer u.clean()
	if err := u.stage(ctx); err != nil {
		return fmt.Errorf("restore %s: %w", root, err)
	}
	return u.commit(func() {})
}

func restorable(changes []change, allows func(path string) bool) []change {
	return slices.DeleteFunc(withoutSkipped(changes), func(c change) bool { return !allows(c.path) })
}

// withoutSkipped drops the sorted changes at or below a skipped path.
func withoutSkipped(changes []change) []change {
	spared := map[string]bool{}
	return slices.DeleteFunc(changes, func(c change) bool {
		spare := c.skipped()
		for dir := range parents(c.path) {
			spare = spare || spared[dir]
		}
		spared[c.path] = spare
		return spare
	})
}

// An update makes changes in a workspace, in two steps: stage does all that is likely to
// fail, and commit only removes and renames.
type update struct {
	vault   *Vault
	root    *os.Root
	staging string // a directory at the top of root
	changes []change
}

// stagedName is where a change waits. It leaves that place no later than it is made, so one that
// is still there has not been. A deletion waits as an empty file.
func stagedName(staging string, c change) string { return path.Join(staging, text.Digest(c.path)) }

func (u update) clean() { _ = u.root.RemoveAll(u.staging) }

func (u update) stage(ctx context.Context) error {
	if len(u.changes) == 0 {
		return nil
	}
	u.clean()
	if err := u.root.Mkdir(u.staging, 0o700); err != nil {
		return err
	}
	deleted := deletions(u.changes)
	for _, c := range u.changes {
		if err := errors.Join(ctx.Err(), obstacle(u.root, c, deleted), u.mayWrite(c.path)); err != nil {
			return err
		}
		if err := u.stageOne(c); err != nil {
			return err
		}
	}
	return nil
}

func (u update) stageOne(c change) error {
	name := stagedName(u.staging, c)
	if c.to.kind == link {
		target, err := u.vault.content(c.to)
		if err != nil {
			return err
		}
		return u.root.Symlink(string(target), name)
	}
	f, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if c.to.kind == absent {
		return f.Close()
	}
	return errors.Join(u.vault.copyBlob(f, c.to.id), f.Chmod(c.to.perm), f.Sync(), f.Close())
}

// mayWrite checks the permissions of the innermost directory above name that exists.
func (u update) mayWrite(name string) error {
	innermost := "."
	for dir := range parents(name) {
		if info, err := u.root.Lstat(dir); err != nil || !info.IsDir() {
			break
		}
		innermost = dir
	}
	if err := unix.Access(filepath.Join(u.root.Name(), innermost), unix.W_OK); err != nil {
		return fmt.Errorf("cannot write in %q: %w", innermost, err)
	}
	return nil
}

func deletions(changes []change) map[string]bool {
	deleted := map[string]bool{}
	for _, c := range changes {
		deleted[c.path] = c.to.kind == absent
	}
	return deleted
}

func errInTheWay(name string, c change) error {
	return fmt.Errorf("%q is in the way of %q", name, c.path)
}

// obstacle returns an error if something that is not to be deleted stands in a change's way.
func obstacle(root *os.Root, c change, deleted map[string]bool) error {
	if c.to.kind == absent {
		return nil
	}
	inTheWay := func(name string) error {
		if deleted[name] {
			return nil
		}
		return errInTheWay(name, c)
	}
	for dir := range parents(c.path) {
		if info, err := root.Lstat(dir); err != nil {
			return unlessMissing(err)
		} else if !info.IsDir() {
			return inTheWay(dir)
		}
	}
	if info, err := root.Lstat(c.path); err != nil || !info.IsDir() {
		return unlessMissing(err)
	}
	return walk(root, c.path, func(name string, info fs.FileInfo) error {
		if info.IsDir() {
			return nil
		}
		return inTheWay(name)
	})
}

// commit deletes first, since a file may become a directory or the reverse. It calls stepped
// after each path.
func (u update) commit(stepped func()) error {
	touched := map[string]bool{}
	for _, deleting := range []bool{true, false} {
		for _, c := range u.changes {
			if deleting != (c.to.kind == absent) {
				continue
			}
			var err error
			if deleting {
				err = u.remove(stagedName(u.staging, c), c.path)
			} else {
				err = u.place(stagedName(u.staging, c), c.path)
			}
			if err != nil {
				return err
			}
			stepped()
			touched["."] = true
			for dir := range parents(c.path) {
				touched[dir] = true
			}
		}
	}
	for _, c := range u.changes {
		// Directories that the deletions emptied go too; Remove refuses the others.
		for dir := path.Dir(c.path); c.to.kind == absent && dir != "."; dir = path.Dir(dir) {
			if info, err := u.root.Lstat(dir); err != nil || !info.IsDir() || u.root.Remove(dir) != nil {
				break
			}
		}
	}
	for dir := range touched {
		if info, err := u.root.Lstat(dir); err == nil && info.IsDir() {
			if err := syncAndClose(u.root.Open(dir)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u update) remove(staged, name string) error {
	if err := u.root.Remove(staged); err != nil {
		return err
	}
	return unlessMissing(u.root.Remove(name))
}

func (u update) place(staged, name string) error {
	if err := u.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if info, err := u.root.Lstat(name); err == nil && info.IsDir() {
		// Only empty directories are left in it, as obstacle has seen.
		if err := u.root.RemoveAll(name); err != nil {
			return err
		}
	}
	return u.root.Rename(staged, name)
}
