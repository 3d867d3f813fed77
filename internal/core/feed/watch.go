package feed

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/live"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

var errStopped = errors.New("the caller has stopped watching")

// Watch yields a run's events after a stored one, with live text mixed in. The last is
// [agent.EventDone], once the run has ended in the store. It stops after an error.
func (h *Hub) Watch(ctx context.Context, run store.Run, after int) iter.Seq2[agent.Event, error] {
	return func(yield func(agent.Event, error) bool) {
		w := &watcher{hub: h, run: run, at: wire.Cursor{First: FirstExecution(run), After: after}, yield: yield}
		if err := w.watch(ctx); err != nil && !errors.Is(err, errStopped) {
			yield(agent.Event{}, err)
		}
	}
}

// FirstExecution is how a cursor names a run.
func FirstExecution(run store.Run) string {
	if run.Parent == "" || len(run.Executions) == 0 {
		return run.Key
	}
	return run.Executions[0]
}

type watcher struct {
	hub   *Hub
	run   store.Run
	at    wire.Cursor
	shown []wire.Live
	yield func(agent.Event, error) bool
}

func (w *watcher) watch(ctx context.Context) error {
	now, leave := w.hub.join(w.run.Key)
	defer leave()
	for ; ; now = now.next {
		if now.failure != nil {
			return now.failure
		}
		if err := w.show(ctx, now); err != nil {
			return err
		}
		if now.result != nil {
			w.at.Done = true
			return w.emit(agent.Event{RunID: w.run.ID, Time: time.Now(), Type: agent.EventDone, Data: agent.EventData{Result: now.result}})
		}
		select {
		case <-now.followed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *watcher) show(ctx context.Context, now *update) error {
	if w.at.After > now.count { // the watcher has been further with another worker
		return nil
	}
	if len(w.shown) > 0 {
		if err := w.showLive(now.ending); err != nil {
			return err
		}
	}
	for w.at.After < now.count {
		events, err := w.unseen(ctx, now)
		if err != nil {
			return err
		}
		for _, event := range events {
			w.at.After++
			if event.Type == agent.EventDone {
				continue // it may be that of a try which Temporal has repeated
			}
			if err := w.emit(event); err != nil {
				return err
			}
		}
	}
	return w.showLive(now.tails)
}

// unseen returns the next of an update's events, from the store if the watcher is further behind.
func (w *watcher) unseen(ctx context.Context, now *update) ([]agent.Event, error) {
	missing := now.count - w.at.After
	if missing <= len(now.events) {
		return now.events[len(now.events)-missing:], nil
	}
	events, err := store.GetOne(ctx, w.hub.Store, func(tx *store.Tx) []agent.Event { return tx.Events(w.run.Key, w.at.After, min(missing, pageEvents)) })
	if err == nil && len(events) == 0 {
		err = agent.Errorf(agent.CodeNotFound, "the events of run %q have been deleted", w.run.ID)
	}
	return events, err
}

func (w *watcher) showLive(tails []wire.Live) error {
	news := live.Compare(tails, w.shown)
	w.shown = news.Shown
	for _, event := range news.Events {
		event.RunID = w.run.ID
		event.Time = time.Now()
		if err := w.emit(event); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) emit(event agent.Event) error {
	event.Cursor = w.at.String()
	if !w.yield(event, nil) {
		return errStopped
	}
	return nil
}
