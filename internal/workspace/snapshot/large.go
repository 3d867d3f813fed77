package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// TakeWithLarge is [Vault.Take] with the content of files over [MaxFileBytes] too, which a merge needs.
// They do not count towards [MaxBytes].
func (v *Vault) TakeWithLarge(ctx context.Context, root string) (id string, err error) {
	unlock, err := v.lock(ctx, syscall.LOCK_SH)
	if err != nil {
		return "", err
	}
	defer unlock()
	return v.take(ctx, root, view{whole: true})
}

// readLarge returns the entry of a file that [read] has skipped, and passes its content to out
// without holding it in memory. What is no regular file, is mostly holes or may not be read stays skipped.
func readLarge(dir *os.Root, name string, out io.Writer) (entry, error) {
	info, err := dir.Lstat(name)
	if err != nil {
		return entry{}, err
	}
	if !info.Mode().IsRegular() || holeBytes(info) > maxHoleBytes {
		return skippedEntry(info.Size()), nil
	}
	f, err := openFile(dir, name)
	if errors.Is(err, fs.ErrPermission) {
		return skippedEntry(info.Size()), nil
	} else if err != nil {
		return entry{}, err
	}
	defer func() { _ = f.Close() }()
	id, err := copyAndDigest(out, io.LimitReader(f, info.Size()))
	return entry{file, info.Mode().Perm(), id}, err
}

// maxHoleBytes keeps a file that took a moment and no room to make from taking hours and a disk to store.
const maxHoleBytes = 1 << 30

func holeBytes(info fs.FileInfo) int64 {
	const blockBytes = 512
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return info.Size() - stat.Blocks*blockBytes
	}
	return 0
}

func copyAndDigest(out io.Writer, in io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(io.MultiWriter(out, hash), in)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// putLarge stores a file that [read] has skipped, and returns its entry.
func (v *Vault) putLarge(dir *os.Root, name string) (entry, error) {
	// Most are stored already, and reading one twice costs less than writing it once.
	e, err := readLarge(dir, name, io.Discard)
	if err != nil || e.kind != file || v.has(blobs, e.id) {
		return e, err
	}
	temp, err := os.CreateTemp(v.path(temps, ""), "")
	if err != nil {
		return entry{}, err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	e, err = readLarge(dir, name, temp)
	err = errors.Join(err, temp.Sync(), temp.Close())
	if err != nil || e.kind != file {
		return e, err
	}
	return e, os.Rename(temp.Name(), v.path(blobs, e.id))
}

// isLarge reports whether a stored file is too large to be held in memory.
func (v *Vault) isLarge(e entry) bool {
	info, err := os.Lstat(v.path(blobs, e.id))
	return err == nil && info.Size() > MaxFileBytes
}

// copyBlob passes a stored file of any size to out.
func (v *Vault) copyBlob(out io.Writer, id string) error {
	blob, err := os.Open(v.path(blobs, id))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: no object %s", ErrNotFound, id)
	} else if err != nil {
		return err
	}
	defer func() { _ = blob.Close() }()
	found, err := copyAndDigest(out, blob)
	if err == nil && found != id {
		return fmt.Errorf("snapshot object %s is damaged", blob.Name())
	}
	return err
}
