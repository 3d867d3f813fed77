// Package feed follows runs for any number of watchers, with no call to Temporal. All the watchers of a
// run on one worker share one reader of the store.
package feed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/live"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/system/bell"
	"github.com/reckon/reckon/internal/wire"
)

const (
	pageEvents = 200
	// leastPause gathers text that comes faster into one update.
	leastPause = 15 * time.Millisecond
	// Other workers' live text is looked for this often while there is any, and otherwise every idleLook.
	busyLook = 25 * time.Millisecond
	idleLook = 100 * time.Millisecond
)

// Hub has the feeds of one worker.
type Hub struct {
	Store *store.Store
	Live  *live.Board
	// Alone reports whether there is no other worker.
	Alone func() bool
	Log   *zap.Logger

	// others rings with a run's key when another worker may have more of its text.
	others bell.Bell

	mutex       sync.Mutex
	feeds       map[string]*feed // by run key
	stopLooking context.CancelFunc
}

type feed struct {
	watchers int
	stop     context.CancelFunc
	latest   atomic.Pointer[update]
}

// update is one look at a run. Updates form a chain, which each watcher walks at its own pace.
type update struct {
	// count is the number of the run's last event, and events are the last so many.
	count  int
	events []agent.Event
	// ending has the rest of the live text that comes before those events, and tails what comes after them.
	ending []wire.Live
	tails  []wire.Live
	// result is set once the run has ended, and failure if it cannot be followed any more.
	result  *agent.Result
	failure error

	// followed is closed once next is set.
	followed chan struct{}
	next     *update
}

// join returns the latest update of a run. The first of a new feed is blank.
func (h *Hub) join(key string) (latest *update, leave func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if len(h.feeds) == 0 {
		h.feeds = map[string]*feed{}
		h.stopLooking = inBackground(h.lookForOthersText)
	}
	f := h.feeds[key]
	if f == nil {
		f = new(feed)
		f.latest.Store(&update{followed: make(chan struct{})})
		f.stop = inBackground(func(ctx context.Context) { h.read(ctx, key, f) })
		h.feeds[key] = f
	}
	f.watchers++
	return f.latest.Load(), func() { h.leave(key, f) }
}

func (h *Hub) leave(key string, f *feed) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	f.watchers--
	if f.watchers > 0 {
		return
	}
	f.stop()
	delete(h.feeds, key)
	if len(h.feeds) == 0 {
		h.stopLooking()
	}
}

func inBackground(work func(context.Context)) (stop context.CancelFunc) {
	ctx, stop := context.WithCancel(context.Background())
	go work(ctx)
	return stop
}

// read adds to a feed's chain until ctx ends.
func (h *Hub) read(ctx context.Context, key string, f *feed) {
	stored := h.Store.ListenForEvents(key)
	defer stored.Close()
	written := h.Live.Listen(key)
	defer written.Close()
	elsewhere := h.others.Listen(key)
	defer elsewhere.Close()
	// Only looking finds another worker's events, and that grows rare in a quiet run.
	pauses := backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 1.25, MaxInterval: 2 * time.Second}
	for first := true; ctx.Err() == nil; {
		last := f.latest.Load()
		now, err := store.Get(ctx, h.Store, func(tx *store.Tx) *update { return h.look(tx, key, last, first) })
		switch {
		case errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil:
			h.Log.Debug("a run's watchers wait for the store", zap.Error(err))
		case err != nil:
			f.add(&update{count: last.count, failure: err})
		case first || now.differsFrom(last):
			first = false
			f.add(now)
			pauses.Reset()
		}
		time.Sleep(leastPause)
		select {
		case <-stored.Rung:
		case <-written.Rung:
		case <-elsewhere.Rung:
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}
	}
}

func (f *feed) add(next *update) {
	next.followed = make(chan struct{})
	last := f.latest.Swap(next)
	last.next = next
	close(last.followed)
}

func (u *update) differsFrom(last *update) bool {
	return u.count != last.count || !slices.Equal(u.tails, last.tails) || (u.result == nil) != (last.result == nil) || u.failure != nil
}

// look reads what has happened since the last update. The first one only counts the events so far.
func (h *Hub) look(tx *store.Tx, key string, last *update, first bool) *update {
	record := tx.Run(key)
	now := &update{count: tx.CountEvents(key)}
	if !first && now.count > last.count {
		now.events = tx.Events(key, last.count, pageEvents)
		now.ending = h.Live.Begun(tx, key, live.Compare(last.tails, nil).Shown)
	}
	switch {
	case record.Live():
		now.tails = h.Live.Current(tx, record)
	case tx.Kept(key):
		now.result = &record.Result
	default:
		now.failure = agent.Errorf(agent.CodeNotFound, "the records of run %q have been deleted", record.ID)
	}
	if len(now.events) < now.count-last.count {
		now.events = nil // watchers read a long stretch for themselves
	}
	return now
}

func (h *Hub) lookForOthersText(ctx context.Context) {
	var known map[string]int64
	for pause := idleLook; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = idleLook
		if h.Alone() {
			continue
		}
		versions, _ := store.GetOne(ctx, h.Store, (*store.Tx).LiveTextVersions) // each feed's own looks report a failure
		for key, version := range versions {
			pause = busyLook
			if known[key] != version {
				h.others.Ring(key)
			}
		}
		known = versions
	}
}
