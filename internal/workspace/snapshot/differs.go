package snapshot

import (
	"context"
	"io"
	"os"
	"slices"
)

// CopyDiffers reports whether a working copy is no longer its base. It stores no file over
// [MaxFileBytes], and reads one only if that has the size which it has in the base.
func (v *Vault) CopyDiffers(ctx context.Context, dir, base string) (bool, error) {
	now, err := v.Take(ctx, dir)
	if err != nil {
		return false, err
	}
	changes, err := v.diff(base, now)
	if err != nil {
		return false, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer func() { _ = root.Close() }()
	for _, c := range changes {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if !v.onlyUnread(c) {
			return true, nil
		}
		found, err := readLarge(root, c.path, io.Discard)
		if err != nil {
			return false, err
		}
		if found != c.from {
			return true, nil
		}
	}
	return false, nil
}

// onlyUnread reports whether a change is from a stored file to a skipped one of the same size.
func (v *Vault) onlyUnread(c change) bool {
	if c.from.kind != file {
		return false
	}
	info, err := os.Lstat(v.path(blobs, c.from.id))
	return err == nil && c.to == skippedEntry(info.Size())
}

// CopyDiffers is [Vault.CopyDiffers]. It stores no content at all.
func (r *Remote) CopyDiffers(ctx context.Context, dir, base string) (bool, error) {
	changes, err := r.changesInCopy(ctx, dir, base, MaxFileBytes)
	if err != nil || len(changes) == 0 {
		return false, err
	}
	isCertain := func(c change) bool {
		_, size := c.from.stored()
		return c.from.kind != file || c.to != skippedEntry(size)
	}
	if slices.ContainsFunc(changes, isCertain) {
		return true, nil
	}
	changes, err = r.changesInCopy(ctx, dir, base, anySize)
	return len(changes) > 0, err
}

// changesInCopy takes files over maxSize for skipped.
func (r *Remote) changesInCopy(ctx context.Context, dir, base string, maxSize int64) ([]change, error) {
	then, err := r.load(ctx, base)
	if err != nil {
		return nil, err
	}
	inCopy := r.Workspace.InCopy(dir)
	now, err := scanPatiently(ctx, inCopy, nil, maxSize, inCopy.Identify)
	if err != nil {
		return nil, err
	}
	return then.changesTo(now), nil
}
