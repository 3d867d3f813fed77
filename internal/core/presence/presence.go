// Package presence is a worker's one sign of life, which stands in for quick heartbeats of all its
// activities: a lock in the data directory, and a count in the store that goes up each second.
// Whoever sees a worker gone fails its activities, so that their runs go on at once.
//
// That only starts an inspection. Nothing here is proof, and a false alarm does no harm.
package presence

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
)

const (
	beatEvery = time.Second
	// forgetAfter is how long the record of a worker stays whose queue nobody serves.
	forgetAfter = 24 * time.Hour
)

// Options are what a [Presence] works with.
type Options struct {
	Store   *store.Store
	Cluster task.Cluster
	Queue   string
	// Dir has the locks of the host's workers.
	Dir string
	// Silence is how long a worker may miss its beats.
	Silence time.Duration
	Log     *zap.Logger
}

// Presence is that of one worker.
type Presence struct {
	// ID is new for each process, and ends its identity in Temporal.
	ID string

	options Options
	lock    *flock.Flock
	alone   atomic.Bool

	// These belong to the beats, which take turns.
	watches map[string]*Watch
	waking  sync.Map // by worker
	wakers  sync.WaitGroup
}

// Open takes the worker's lock.
func Open(options Options) (*Presence, error) {
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	p := &Presence{ID: strings.ToLower(rand.Text()[:12]), options: options}
	p.lock = flock.New(p.lockPath(p.ID))
	p.alone.Store(true)
	return p, p.lock.Lock()
}

func (p *Presence) lockPath(worker string) string { return filepath.Join(p.options.Dir, worker) }

// Close frees the lock. The record stays, since Temporal may have sent a task that never arrived.
func (p *Presence) Close() { _ = p.lock.Close() }

// Alone reports whether no other worker uses the store, as of the last beat.
func (p *Presence) Alone() bool { return p.alone.Load() }

// Join makes the first beat. It comes before the worker takes any task, and so can wait for a slow store.
func (p *Presence) Join(ctx context.Context) error {
	return p.options.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Beat(p.ID, p.options.Queue)
		return nil
	})
}

// Run beats, and wakes the runs of the workers that are gone, until ctx ends. Each write between two
// beats is urgent: behind the activities' writes, a worker that is only busy would look gone.
func (p *Presence) Run(ctx context.Context) {
	defer p.wakers.Wait()
	ticker := time.NewTicker(beatEvery)
	defer ticker.Stop()
	for {
		workers, err := p.beat(ctx)
		if err == nil {
			err = p.lookAtOthers(ctx, workers)
		}
		if err != nil && ctx.Err() == nil {
			p.options.Log.Debug("the worker could not show that it is alive, or look at the others", zap.Error(err))
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (p *Presence) beat(ctx context.Context) (workers []store.Worker, err error) {
	err = p.options.Store.WriteUrgently(ctx, func(tx *store.Tx) error {
		tx.Beat(p.ID, p.options.Queue)
		workers = tx.Workers()
		return nil
	})
	return workers, err
}

func (p *Presence) lookAtOthers(ctx context.Context, workers []store.Worker) error {
	watches := map[string]*Watch{}
	alive := map[string]bool{p.ID: true}
	for _, other := range workers {
		if other.ID != p.ID {
			watches[other.ID] = cmp.Or(p.watches[other.ID], p.NewWatch())
			alive[other.ID] = watches[other.ID].Alive(other, beatEvery)
		}
	}
	p.watches = watches
	p.alone.Store(!slices.ContainsFunc(workers, func(other store.Worker) bool { return other.ID != p.ID && alive[other.ID] }))

	var problems []error
	for _, other := range workers {
		switch {
		case alive[other.ID], other.Waker != p.ID && alive[other.Waker]:
		case other.Queue == p.options.Queue:
			problems = append(problems, p.beginWaking(ctx, other))
		case time.Since(other.Seen) > forgetAfter:
			problems = append(problems, p.forget(ctx, other))
		}
	}
	return errors.Join(problems...)
}

func (p *Presence) forget(ctx context.Context, gone store.Worker) error {
	err := p.options.Store.WriteUrgently(ctx, func(tx *store.Tx) error {
		tx.DeleteWorker(gone)
		return nil
	})
	if err == nil && p.hasDied(gone.ID) {
		_ = os.Remove(p.lockPath(gone.ID)) // another worker of the host may have been quicker
	}
	return err
}

// hasDied reports whether a worker was of this host, and has let go of its lock.
func (p *Presence) hasDied(worker string) bool {
	lock := flock.New(p.lockPath(worker), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryRLock() // another host's worker has no file here
	return free
}

// Watch follows one other worker's sign of life. It compares no clocks, and counts only the time in
// which the store answered, so that neither skew nor an outage makes a worker look gone.
type Watch struct {
	presence *Presence
	beats    int64
	silent   time.Duration
}

// NewWatch returns one that has seen nothing.
func (p *Presence) NewWatch() *Watch { return &Watch{presence: p} }

// Alive takes a worker's record, read so long after the last one.
func (w *Watch) Alive(worker store.Worker, after time.Duration) bool {
	w.silent += after
	if worker.Beats != w.beats {
		w.beats = worker.Beats
		w.silent = 0
	}
	return worker.Waker == "" && w.silent < w.presence.options.Silence && !w.presence.hasDied(worker.ID)
}
