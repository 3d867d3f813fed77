// Package live carries the text that is still being written to a run's watchers. Those on the same worker
// get it from memory. Where there are other workers, it is also put in the store ten times a second.
package live

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/system/bell"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// tailBytes is how much of a source is kept. A watcher that falls further behind sees a gap.
	tailBytes  = 8 << 10
	storeEvery = 100 * time.Millisecond
	// linger is how long a source outlasts its work, so that its watchers can get the rest.
	linger = 5 * time.Second
)

// Board has one worker's live text.
type Board struct {
	store *store.Store
	// alone reports whether there is no other worker.
	alone func() bool
	log   *zap.Logger
	news  bell.Bell

	mutex   sync.Mutex
	sources map[string][]*source // by run key
	// unstored are those that have changed or ended since they were last stored.
	unstored map[*source]bool
	storing  bool
}

type source struct {
	key    string
	tail   wire.Live
	ended  bool
	stored bool
}

// NewBoard returns an empty one.
func NewBoard(records *store.Store, alone func() bool, log *zap.Logger) *Board {
	return &Board{store: records, alone: alone, log: log, sources: map[string][]*source{}, unstored: map[*source]bool{}}
}

// Open returns the function that adds to a source of a run's, which lasts until ctx ends. It never blocks.
func (b *Board) Open(ctx context.Context, key string, about wire.Live) func(more string) {
	s := &source{key: key, tail: about}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.sources[key] = append(b.sources[key], s)
	context.AfterFunc(ctx, func() {
		time.AfterFunc(linger, func() { b.end(s) })
	})
	return func(more string) { b.add(s, more) }
}

func (b *Board) add(s *source, more string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if s.ended || more == "" {
		return
	}
	whole := s.tail.Text + more
	s.tail.Text = text.Tail(whole, tailBytes)
	s.tail.Offset += len(whole) - len(s.tail.Text)
	b.news.Ring(s.key)
	if !b.alone() {
		s.stored = true
		b.storeSoon(s)
	}
}

func (b *Board) end(s *source) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	s.ended = true
	b.sources[s.key] = slices.DeleteFunc(b.sources[s.key], func(other *source) bool { return other == s })
	if len(b.sources[s.key]) == 0 {
		delete(b.sources, s.key)
	}
	// The row of a model's text may be the next reply's by now.
	replaced := slices.ContainsFunc(b.sources[s.key], func(other *source) bool { return other.tail.ID == s.tail.ID && other.stored })
	if s.stored && !replaced {
		b.storeSoon(s)
	}
}

func (b *Board) storeSoon(s *source) {
	b.unstored[s] = true
	if !b.storing {
		b.storing = true
		time.AfterFunc(0, b.storeAll)
	}
}

// storeAll uses one transaction for all the sources, and at most a fifth of the store's time.
func (b *Board) storeAll() {
	changed := b.takeUnstored()
	if len(changed) == 0 {
		return
	}
	began := time.Now()
	err := b.store.Write(context.Background(), func(tx *store.Tx) error {
		for _, s := range changed {
			if s.ended {
				tx.DeleteLiveText(s.key, s.tail.ID)
			} else {
				tx.PutLiveText(s.key, s.tail)
			}
		}
		return nil
	})
	if err != nil {
		b.log.Debug("some live text does not reach other workers", zap.Error(err))
	}
	time.AfterFunc(max(storeEvery, 4*time.Since(began)), b.storeAll)
}

// takeUnstored returns copies, with a source that has ended before the one that takes its place.
func (b *Board) takeUnstored() (changed []source) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for s := range b.unstored {
		changed = append(changed, *s)
	}
	clear(b.unstored)
	b.storing = len(changed) > 0
	slices.SortFunc(changed, func(a, b source) int { return cmp.Or(cmp.Compare(a.key, b.key), a.tail.Attempt-b.tail.Attempt) })
	return changed
}

// Listen returns a listener that hears when this worker has more text of a run's.
func (b *Board) Listen(key string) *bell.Listener { return b.news.Listen(key) }

// Current returns the tail of each source that a run still has, on any worker.
func (b *Board) Current(tx *store.Tx, run store.Run) []wire.Live {
	return b.tails(tx, run.Key, func(tail wire.Live) bool {
		if tail.ID == "" {
			return tail.Attempt == run.Sent && run.InFlight != nil
		}
		return tail.Turn >= run.Step && tx.Call(tail.ID).Result == nil
	})
}

// Begun returns the tails of the sources that a watcher has been shown a part of, even if they have just ended.
func (b *Board) Begun(tx *store.Tx, key string, shown []wire.Live) []wire.Live {
	return b.tails(tx, key, func(tail wire.Live) bool {
		return slices.ContainsFunc(shown, func(s wire.Live) bool {
			return s.ID == tail.ID && s.Turn == tail.Turn && s.Attempt == tail.Attempt && s.Offset > 0
		})
	})
}

func (b *Board) tails(tx *store.Tx, key string, wanted func(wire.Live) bool) []wire.Live {
	tails := b.own(key)
	if !b.alone() {
		tails = append(tails, tx.LiveText(key)...)
	}
	tails = slices.DeleteFunc(tails, func(tail wire.Live) bool { return !wanted(tail) })
	// Of two with one id, the later attempt counts, and then the longer.
	slices.SortFunc(tails, func(a, b wire.Live) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), b.Attempt-a.Attempt, endOf(b)-endOf(a))
	})
	return slices.CompactFunc(tails, func(a, b wire.Live) bool { return a.ID == b.ID })
}

func (b *Board) own(key string) (tails []wire.Live) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, s := range b.sources[key] {
		tails = append(tails, s.tail)
	}
	return tails
}
