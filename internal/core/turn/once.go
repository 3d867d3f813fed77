package turn

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
)

// Temporal gives up on an activity whenever it cannot hear from it, though the reply may be coming in
// all the while. So a model call does not end with its activity, and the retry of that waits for it.

const (
	lookAtBuyerEvery = 250 * time.Millisecond
	// buyerPatience is how long a retry waits for another worker before it lets Temporal pick again. Only
	// the buyer itself can tell that its call was never sent.
	buyerPatience = time.Minute
)

// outlive returns the context of a model call. It ends with the worker, with the run, and with the
// activity only if Temporal says that the execution has closed.
func (t *turn) outlive(activity context.Context, record store.Run) (_ context.Context, done func()) {
	ctx, end := t.asker.Stops.Watch(context.WithoutCancel(activity), record)
	ignoreLife := context.AfterFunc(t.asker.Life, end)
	ignoreActivity := context.AfterFunc(activity, func() {
		running, err := t.asker.Cluster.IsRunning(ctx, t.run.Task.WorkflowID, t.run.Task.Execution)
		if err == nil && !running {
			end()
		}
	})
	return ctx, func() {
		ignoreLife()
		ignoreActivity()
		end()
	}
}

// takeTurns waits until no earlier activity on this worker is asking the model for the same execution.
func (t *turn) takeTurns(ctx context.Context) (leave func(), err error) {
	key := t.run.Task.Execution
	ended := make(chan struct{})
	for {
		earlier, busy := t.asker.playing.LoadOrStore(key, ended)
		if !busy {
			return func() {
				t.asker.playing.Delete(key)
				close(ended)
			}, nil
		}
		select {
		case <-earlier.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// isBeingBought reports whether another worker has a call in flight whose reply it could still store.
func (t *turn) isBeingBought(s *run.State) bool {
	buyer := s.Run.Buyer
	return s.Run.InFlight != nil && s.Run.Sent != t.givenUp && buyer.Execution == t.run.Task.Execution && buyer.Worker != t.asker.Presence.ID
}

// awaitPurchase returns once that call has ended, or its worker is gone.
func (t *turn) awaitPurchase(ctx context.Context) error {
	watch := t.asker.Presence.NewWatch()
	for range buyerPatience / lookAtBuyerEvery {
		var record store.Run
		var workers []store.Worker
		err := t.run.Store.Peek(ctx, func(tx *store.Tx) {
			tx.Expect(store.RunOf(t.run.Key))
			workers = tx.Workers()
			record, _ = tx.FindRun(t.run.Key) // the next move finds out if it is gone
		})
		if err != nil || record.InFlight == nil {
			return err
		}
		i := slices.IndexFunc(workers, func(w store.Worker) bool { return w.ID == record.Buyer.Worker })
		if i < 0 || !watch.Alive(workers[i], lookAtBuyerEvery) {
			t.givenUp = record.Sent
			return nil
		}
		nap(ctx, lookAtBuyerEvery)
	}
	return &task.Later{Cause: errors.New("another worker is reading the model's reply"), Pause: lookAtBuyerEvery}
}
