package effect

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
)

// wakeSuffix marks a file that holds the key of a run with news in the store.
const wakeSuffix = ".wake"

// Sweep stores the receipts that their owners could not, sends the wake-ups that they may not
// have, and clears away the locks that nothing needs. Only one goroutine may sweep.
func (j *Journal) Sweep(ctx context.Context) error {
	files, err := os.ReadDir(j.Dir)
	for _, file := range files {
		path := filepath.Join(j.Dir, file.Name())
		info, gone := file.Info()
		switch {
		case gone != nil || time.Since(info.ModTime()) < time.Second:
			// Looking at a lock holds it for a moment, which must not turn a new owner away.
		case filepath.Ext(path) == wakeSuffix:
			err = errors.Join(err, j.sweepWake(ctx, path, info.ModTime()))
		default:
			err = errors.Join(err, j.sweepLock(ctx, path))
		}
	}
	return err
}

func (j *Journal) sweepLock(ctx context.Context, path string) error {
	seen, err := observe(path)
	if err == nil && seen.spooled != nil {
		err = j.settle(ctx, *seen.spooled, nil, "spooled receipt")
	}
	if err != nil || seen.held {
		return err
	}
	if needed, err := j.provesSomething(ctx, path); err != nil || needed {
		return err
	}
	held, err := acquire(path)
	if err != nil {
		return nil // a new owner has it
	}
	// An owner may have come and gone meanwhile.
	needed, err := j.provesSomething(ctx, path)
	if err != nil || needed || seen.spooled == nil && readReceipt(held.file) != nil {
		j.keep(held)
	} else {
		j.discard(held)
	}
	return err
}

// provesSomething reports whether a lock file is that of an open effect.
func (j *Journal) provesSomething(ctx context.Context, path string) (bool, error) {
	return store.Get(ctx, j.Store, func(tx *store.Tx) bool {
		return slices.ContainsFunc(tx.OpenEffectsOn(j.Host), func(e store.Effect) bool { return j.lockPath(e.ID, e.Attempt) == path })
	})
}

// noteWake comes before the commit that a parked run must hear of. A worker that died between
// the commit and its signal would otherwise leave the run waiting for a decision on nothing.
func (j *Journal) noteWake(run store.Run) {
	path := filepath.Join(j.Dir, text.Digest(run.Key)[:32]+wakeSuffix)
	if err := os.WriteFile(path, []byte(run.Key), 0o600); err != nil {
		j.Log.Warn("a run's wake-up could not be noted, and is lost if this worker dies now", zap.String("run", run.ID), zap.Error(err))
	}
}

// sweepWake wakes a run once in each process's life, until the run ends. Nothing says that a
// signal has arrived, and one too many only makes the run look again.
func (j *Journal) sweepWake(ctx context.Context, path string, noted time.Time) error {
	key, err := os.ReadFile(path)
	if err != nil {
		return ignoreMissing(err)
	}
	var run store.Run
	var found bool
	err = j.Store.Read(ctx, func(tx *store.Tx) error {
		run, found = tx.FindRun(string(key))
		return nil
	})
	switch {
	case err != nil:
		return err
	case !found || !run.Live():
		delete(j.woken, path)
		return ignoreMissing(os.Remove(path))
	case !j.woken[path].Equal(noted):
		j.woken[path] = noted
		j.Wake(run.ID)
	}
	return nil
}

// ignoreMissing allows for another worker of the host, which sweeps the same directory.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
