// Package snapshot records, compares, restores, copies and merges the files of a workspace: a
// local one with a [Vault], and one in a sandbox with a [Remote]. It never writes to a workspace's .git.
//
// A snapshot holds regular files with their permission bits, and symbolic links. As in git,
// empty directories, special files and whatever .gitignore files exclude are no part of it.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/reckon/reckon/internal/text"
)

// The limits of a snapshot. A copy has the same limits in all, and none for one file.
const (
	MaxFiles = 200_000
	MaxBytes = 2 << 30
	// MaxFileBytes is the largest file whose content is kept. A larger or an unreadable file is
	// recorded as skipped, with its size only, and is never deleted or restored. Only the snapshots
	// of a merge keep larger ones: see [Vault.TakeWithLarge].
	MaxFileBytes = 16 << 20
	// MaxPatchBytes is the largest patch that [Vault.Patch] returns.
	MaxPatchBytes = 64 << 20
)

var (
	// ErrTooLarge means that a workspace or a patch is over a limit.
	ErrTooLarge = errors.New("too large")
	// ErrNotFound means that a snapshot was never taken here, or has been collected.
	ErrNotFound = errors.New("snapshot not found")
)

// A shelf is one folder of the vault.
type shelf string

const (
	blobs  shelf = "blobs"  // file contents and link targets, by digest
	trees  shelf = "trees"  // directory listings, by digest
	caches shelf = "caches" // one stat cache for each workspace
	copies shelf = "copies" // the base of each working copy
	merges shelf = "merges" // which merges are only planned, and which have ended
	temps  shelf = "temps"  // files on their way to another shelf
)

var digest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Vault is a content-addressed store of snapshots. Goroutines and processes may share it.
type Vault struct {
	dir string
	// maxFiles and maxBytes are MaxFiles and MaxBytes.
	maxFiles, maxBytes int64
}

// Open returns the vault in dir, creating it if need be. dir must be outside every workspace.
func Open(dir string) (*Vault, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	v := &Vault{dir, MaxFiles, MaxBytes}
	for _, s := range []shelf{blobs, trees, caches, copies, merges, temps} {
		if err := os.MkdirAll(v.path(s, ""), 0o700); err != nil {
			return nil, fmt.Errorf("open the snapshot vault: %w", err)
		}
	}
	return v, nil
}

func (v *Vault) path(s shelf, name string) string { return filepath.Join(v.dir, string(s), name) }

func (v *Vault) has(s shelf, name string) bool {
	_, err := os.Lstat(v.path(s, name))
	return err == nil
}

// lock waits for the vault's lock. Writers share it and Collect holds it alone, so an object
// that a writer has seen stays until the writer is done.
func (v *Vault) lock(ctx context.Context, how int) (unlock func(), err error) {
	return flock(ctx, v.dir, os.O_RDONLY, how)
}

func flock(ctx context.Context, name string, flag, how int) (unlock func(), err error) {
	f, err := os.OpenFile(name, flag, 0o600)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = f.Close() }
	for {
		err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB)
		if err == nil {
			return unlock, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			time.Sleep(5 * time.Millisecond)
			err = ctx.Err()
		}
		if err != nil {
			unlock()
			return nil, fmt.Errorf("lock the snapshot vault: %w", err)
		}
	}
}

// put stores an object and returns its digest.
func (v *Vault) put(s shelf, data []byte) (string, error) {
	id := text.Digest(data)
	if v.has(s, id) {
		return id, nil
	}
	return id, v.write(s, id, data)
}

func (v *Vault) get(s shelf, id string) ([]byte, error) {
	if !digest.MatchString(id) {
		return nil, fmt.Errorf("%w: %.80q is not a snapshot id", ErrNotFound, id)
	}
	data, err := os.ReadFile(v.path(s, id))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("%w: no object %s", ErrNotFound, id)
	case err != nil:
		return nil, err
	case text.Digest(data) != id:
		return nil, fmt.Errorf("snapshot object %s is damaged", v.path(s, id))
	}
	return data, nil
}

// write makes a file appear whole or not at all. Its name is durable after flush.
func (v *Vault) write(s shelf, name string, data []byte) error {
	f, err := os.CreateTemp(v.path(temps, ""), "")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil && s != caches { // a cache has a checksum and can be rebuilt
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = os.Rename(f.Name(), v.path(s, name))
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

func (v *Vault) flush(shelves ...shelf) error {
	for _, s := range shelves {
		if err := syncAndClose(os.Open(v.path(s, ""))); err != nil {
			return err
		}
	}
	return nil
}

func syncAndClose(f *os.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// touch makes a snapshot young, so that Collect spares it until its id has been recorded.
func (v *Vault) touch(id string) error {
	now := time.Now()
	return os.Chtimes(v.path(trees, id), now, now)
}

func (v *Vault) checkSize(files, bytes int64) error {
	if files > v.maxFiles || bytes > v.maxBytes {
		return fmt.Errorf("%w: over %d files or %d MiB", ErrTooLarge, v.maxFiles, v.maxBytes>>20)
	}
	return nil
}
