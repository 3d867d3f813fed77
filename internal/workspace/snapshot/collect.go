package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"
)

// Collect deletes what no snapshot needs, and returns the bytes that this frees or, in a dry
// run, would free. It spares the snapshots in keep, those taken within olderThan, and the
// bases of working copies that still exist. Writers wait while it runs.
func (v *Vault) Collect(keep []string, olderThan time.Duration, dryRun bool) (freed int64, err error) {
	return v.CollectBefore(keep, time.Now().Add(-olderThan), dryRun)
}

// CollectBefore is [Vault.Collect] that spares the snapshots taken after a time.
func (v *Vault) CollectBefore(keep []string, cutoff time.Time, dryRun bool) (freed int64, err error) {
	unlock, err := v.lock(context.Background(), syscall.LOCK_EX)
	if err != nil {
		return 0, err
	}
	defer unlock()
	young := func(info fs.FileInfo) bool { return info.ModTime().After(cutoff) }
	// In this order, nothing that an interrupted sweep leaves is trusted to be whole.
	order := []shelf{caches, copies, merges, trees, blobs, temps}
	listings := map[shelf][]fs.FileInfo{}
	for _, s := range order {
		listings[s], err = v.list(s)
		if err != nil {
			return 0, err
		}
	}

	needed := map[object]bool{}
	keep = slices.Clone(keep)
	for _, info := range listings[trees] {
		if young(info) {
			keep = append(keep, info.Name())
		}
	}
	for _, info := range listings[copies] {
		base, dest := v.copyRecord(info.Name())
		if _, err := os.Lstat(dest); !errors.Is(err, fs.ErrNotExist) {
			keep, needed[object{copies, info.Name()}] = append(keep, base), true
		}
	}
	for _, id := range keep {
		if err := v.need(id, needed); err != nil {
			return 0, err
		}
	}
	for _, info := range listings[caches] {
		needed[object{caches, info.Name()}] = needed[object{trees, v.loadCache(info.Name()).Dirs[""].Tree}]
	}
	for _, info := range listings[merges] {
		needed[object{merges, info.Name()}] = young(info) || needed[object{trees, v.markedSnapshot(info.Name())}]
	}

	for _, s := range order {
		for _, info := range listings[s] {
			if needed[object{s, info.Name()}] {
				continue
			}
			if !dryRun {
				if err := os.Remove(v.path(s, info.Name())); err != nil {
					return freed, err
				}
			}
			freed += info.Size()
		}
	}
	return freed, nil
}

type object struct {
	shelf shelf
	name  string
}

func (v *Vault) list(s shelf) ([]fs.FileInfo, error) {
	dir, err := os.Open(v.path(s, ""))
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return dir.Readdir(-1)
}

// need adds a tree and all below it to needed. A tree that is not here needs nothing.
func (v *Vault) need(id string, needed map[object]bool) error {
	if needed[object{trees, id}] {
		return nil
	}
	t, err := v.tree(id)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	needed[object{trees, id}] = true
	for _, e := range t {
		if e.kind != directory {
			needed[object{blobs, e.id}] = true
		} else if err := v.need(e.id, needed); err != nil {
			return err
		}
	}
	return nil
}
