package presence

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/internal/durable/store"
)

const (
	// passEvery is the pause between passes over the runs. A second one makes up for a list that lagged.
	passEvery = 2 * time.Second
	// pollLife is how long Temporal may go on handing tasks to a worker that is frozen or cut off.
	pollLife = 70 * time.Second
	// askingAtOnce bounds the questions to Temporal.
	askingAtOnce = 8
)

// beginWaking takes on the runs of a worker that is gone, unless another has just done so.
func (p *Presence) beginWaking(ctx context.Context, gone store.Worker) error {
	if _, begun := p.waking.Load(gone.ID); begun {
		return nil
	}
	var mine bool
	err := p.options.Store.WriteUrgently(ctx, func(tx *store.Tx) error {
		mine = tx.BecomeWaker(p.ID, gone)
		return nil
	})
	if err != nil || !mine {
		return err
	}
	p.waking.Store(gone.ID, true)
	p.wakers.Go(func() {
		defer p.waking.Delete(gone.ID)
		if err := p.wake(ctx, gone); err != nil && ctx.Err() == nil {
			p.options.Log.Warn("the runs of a worker that is gone could not all be woken, and will be tried again", zap.Error(err))
		}
	})
	return nil
}

// waking is the search for the activities of one worker that is gone.
type waking struct {
	presence *Presence
	gone     store.Worker
	// since leaves out the runs that have not moved after it, unless they are among the hit.
	since time.Time
	hit   sync.Map // by workflow id
}

// wake looks at every open workflow once, and then at the likely ones for as long as the worker may get tasks.
func (p *Presence) wake(ctx context.Context, gone store.Worker) error {
	noticed := time.Now()
	until := noticed.Add(pollLife)
	if p.hasDied(gone.ID) {
		until = noticed.Add(passEvery)
	}
	w := &waking{presence: p, gone: gone}
	for {
		last := time.Now().After(until)
		back, err := w.pass(ctx)
		if err != nil || back {
			return err
		}
		if last {
			return p.forget(ctx, gone)
		}
		w.since = noticed.Add(-2 * p.options.Silence)
		select {
		case <-time.After(passEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// pass does nothing if the worker turns out to be back.
func (w *waking) pass(ctx context.Context) (back bool, err error) {
	o := w.presence.options
	open, unlisted := o.Cluster.Running(ctx)
	if unlisted != nil && ctx.Err() == nil {
		o.Log.Warn("Temporal's list is out of reach, so only the runs that are live in the store are woken", zap.Error(unlisted))
	}
	var live []store.Activity
	err = o.Store.Read(ctx, func(tx *store.Tx) error {
		live = tx.Activities()
		back = slices.ContainsFunc(tx.Workers(), func(now store.Worker) bool { return now.ID == w.gone.ID && now.Beats != w.gone.Beats })
		return nil
	})
	if err != nil || back {
		return back, err
	}
	var asking errgroup.Group
	asking.SetLimit(askingAtOnce)
	for _, id := range w.suspects(open, live) {
		asking.Go(func() error {
			had, err := o.Cluster.FailActivitiesOf(ctx, w.gone.ID, id)
			if had {
				w.hit.Store(id, true)
			}
			return err
		})
	}
	return false, asking.Wait()
}

// suspects returns the workflows in the order in which they are likely to have an activity under way.
// First come those that are not live in the store: consoles, and runs that are just beginning or ending.
func (w *waking) suspects(open []string, live []store.Activity) []string {
	isLive := map[string]bool{}
	var likely []string
	for _, run := range live {
		isLive[run.RunID] = true
		if _, hit := w.hit.Load(run.RunID); hit || !run.Touched.Before(w.since) {
			likely = append(likely, run.RunID)
		}
	}
	return append(slices.DeleteFunc(open, func(id string) bool { return isLive[id] }), likely...)
}
