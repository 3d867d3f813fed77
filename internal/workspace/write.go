package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/text"
)

// StagingPrefix begins the name of every [Write.Staging], so that leftovers can be found.
const StagingPrefix = ".reckon-staging-"

var errGit = errors.New("the path is inside .git, which only git may write")

// target is a path that may be written.
type target struct {
	path    string   // resolved
	binding *Binding // nil unless the workspace is exact
}

// Writable implements [Files].
func (l *Local) Writable(ctx context.Context, name string) error {
	to, err := l.authorize(ctx, name)
	if err != nil {
		return err
	}
	if to.binding != nil {
		if _, err := l.inspect(to); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
	if info, err := l.root.Lstat(to.path); err == nil {
		return regular(name, info)
	}
	return nil
}

func (l *Local) authorize(ctx context.Context, name string) (target, error) {
	resolved, err := l.Resolve(ctx, name)
	if err != nil {
		return target{}, err
	}
	if InGit(resolved) {
		return target{}, fmt.Errorf("%s: %w", name, errGit)
	}
	if !l.limits.Allows(resolved) {
		return target{}, fmt.Errorf("%s: %w", resolved, ErrReadOnly)
	}
	if len(l.limits.Exact) == 0 {
		return target{path: resolved}, nil
	}
	i := slices.IndexFunc(l.limits.Exact, func(b Binding) bool { return b.Path == name })
	if i < 0 || resolved != name {
		return target{}, fmt.Errorf("%s is a link: %w", name, ErrReadOnly)
	}
	return target{resolved, &l.limits.Exact[i]}, nil
}

// state is what lies at a target. A missing file has neither info nor digest.
type state struct {
	lineage []uint64
	info    fs.FileInfo
	digest  string
}

// inspect looks at a target afresh, from the root down.
func (l *Local) inspect(to target) (found state, err error) {
	defer func() {
		switch {
		case !errors.Is(err, fs.ErrNotExist):
		case to.binding != nil:
			err = errUnbound
		default:
			err = nil
		}
	}()
	dir, err := l.enter(path.Dir(to.path), false)
	if err != nil {
		return found, err
	}
	defer dir.Close()
	found.lineage = dir.lineage
	file, info, err := dir.open(path.Base(to.path))
	if err != nil {
		return found, err
	}
	defer file.Close()
	found.info = info
	found.digest, _, err = digest(file)
	if err == nil && to.binding != nil {
		err = to.binding.verify(dir, file, info, found.digest)
	}
	return found, err
}

// Write implements [Files].
func (l *Local) Write(ctx context.Context, writes ...Write) error {
	return l.write(ctx, writes, func() { crashpoint.At("mid-act") })
}

// write calls staged in the gap where the world can change behind the first check.
func (l *Local) write(ctx context.Context, writes []Write, staged func()) error {
	b := batch{local: l}
	defer b.close()
	for _, w := range writes {
		if err := b.add(ctx, w); err != nil {
			return errors.Join(err, b.discard())
		}
	}
	staged()
	if err := b.commit(ctx); err != nil {
		return errors.Join(err, b.discard())
	}
	return nil
}

func (l *Local) expect(to target, digest string) (state, error) {
	found, err := l.inspect(to)
	if err == nil && found.digest != digest {
		err = ErrChanged
	}
	if err != nil {
		return state{}, fmt.Errorf("%s: %w", to.path, err)
	}
	return found, nil
}

// stage leaves w's content on disk in the likeness of old, if there is one, or leaves nothing.
func stage(dir *directory, w Write, old fs.FileInfo, binding *Binding) (err error) {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = 0o600 // the old file may be private
	}
	file, err := dir.OpenFile(w.Staging, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, file.Close())
		if err != nil {
			err = errors.Join(err, dir.Remove(w.Staging))
		}
	}()
	if _, err := file.Write(w.Content); err != nil {
		return err
	}
	if binding != nil {
		if err := binding.seal(file, text.Digest(w.Content)); err != nil {
			return err
		}
	}
	if old != nil {
		if err := inherit(file, old); err != nil {
			return err
		}
	}
	return file.Sync()
}

// inherit gives file old's mode, and as much of its ownership as this user may give away.
func inherit(file *os.File, old fs.FileInfo) error {
	mode := old.Mode()
	owner := old.Sys().(*syscall.Stat_t)
	if file.Chown(int(owner.Uid), -1) != nil {
		mode &^= fs.ModeSetuid
	}
	if file.Chown(-1, int(owner.Gid)) != nil {
		mode &^= fs.ModeSetgid
	}
	return file.Chmod(mode)
}
