// Package stops tells the work under way on a worker when its run wants it stopped. A cancel reaches
// the store from any worker, and one query finds it there for all the work, however much there is.
package stops

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/durable/store"
)

const (
	lookEvery = 250 * time.Millisecond
	// skew allows for a commit that takes long, and for another worker's clock.
	skew = 5 * time.Second
	// backstop is how often each piece of work is looked at in any case, since skew may be too little.
	backstop = 30 * time.Second
)

// ErrStopped is the cause of a context that ends because its run must stop.
var ErrStopped = errors.New("the run is stopping")

// Watcher looks only while there is work to watch.
type Watcher struct {
	store *store.Store

	mutex   sync.Mutex
	watched map[*work]bool
	looking bool
}

type work struct {
	key, root string
	stop      context.CancelCauseFunc
	// checked belongs to the looks, which take turns.
	checked time.Time
}

// New returns the watcher of one worker.
func New(records *store.Store) *Watcher { return &Watcher{store: records, watched: map[*work]bool{}} }

// Watch returns a context that also ends when a run, or one above it, is stopping or has ended.
func (w *Watcher) Watch(ctx context.Context, run store.Run) (_ context.Context, done func()) {
	ctx, stop := context.WithCancelCause(ctx)
	now := time.Now()
	this := &work{key: run.Key, root: run.RootKey(), stop: stop, checked: now}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.watched[this] = true
	if !w.looking {
		w.looking = true
		time.AfterFunc(lookEvery, func() { w.look(now) })
	}
	return ctx, func() {
		stop(nil)
		w.mutex.Lock()
		defer w.mutex.Unlock()
		delete(w.watched, this)
	}
}

// look finds the stops since the last look that worked. While the store cannot say, the work goes on.
func (w *Watcher) look(since time.Time) {
	w.mutex.Lock()
	all := slices.Collect(maps.Keys(w.watched))
	w.looking = len(all) > 0
	w.mutex.Unlock()
	if len(all) == 0 {
		return
	}
	now := time.Now()
	if w.stopAmong(all, since.Add(-skew)) == nil {
		since = now
	}
	time.AfterFunc(lookEvery, func() { w.look(since) })
}

func (w *Watcher) stopAmong(all []*work, since time.Time) error {
	ctx := context.Background()
	roots, err := store.GetOne(ctx, w.store, func(tx *store.Tx) []string { return tx.RootsStoppedSince(since) })
	if err != nil {
		return err
	}
	slices.Sort(roots)
	for _, this := range all {
		if _, suspect := slices.BinarySearch(roots, this.root); !suspect && time.Since(this.checked) < backstop {
			continue
		}
		must, err := store.GetOne(ctx, w.store, func(tx *store.Tx) bool {
			run, found := tx.FindRun(this.key)
			return found && tx.MustStop(run)
		})
		if err != nil {
			return err
		}
		this.checked = time.Now()
		if must {
			this.stop(ErrStopped)
		}
	}
	return nil
}
