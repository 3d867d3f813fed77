package run

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// Busy is a refusal that stands only while one of the holders' workflows is open.
type Busy struct {
	Reason  *agent.Error
	Holders []store.Run
}

func (b *Busy) Error() string { return b.Reason.Error() }

// Unhindered calls try, and again after ending the terminated runs that were in its way.
func (k *Keeper) Unhindered(ctx context.Context, try func() error) error {
	for {
		err := try()
		busy, hindered := errors.AsType[*Busy](err)
		if !hindered {
			return err
		}
		freed, err := k.EvictClosed(ctx, busy.Holders...)
		if err != nil {
			return err
		}
		if !freed {
			return busy.Reason
		}
	}
}

// EvictClosed ends the runs whose workflows closed without doing so, and reports whether any had.
func (k *Keeper) EvictClosed(ctx context.Context, runs ...store.Run) (freed bool, err error) {
	for _, record := range runs {
		open, err := k.cluster.IsOpen(ctx, record)
		if err != nil {
			return freed, err
		}
		if open {
			continue
		}
		if err := k.evict(ctx, record); err != nil {
			return freed, err
		}
		freed = true
	}
	return freed, nil
}

func (k *Keeper) evict(ctx context.Context, seen store.Run) error {
	if err := k.auditClosed(ctx, seen); err != nil {
		return err
	}
	var result agent.Result
	err := k.store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(seen.Session)
		record, found := tx.FindRun(seen.Key) // a hold is deleted when it ends
		if found && record.Live() && slices.Equal(record.Executions, seen.Executions) {
			s := &State{Tx: tx, Run: record, Session: tx.Session(record.Session)}
			s.end(agent.Errorf(agent.CodeTerminated, "the run's workflow was terminated or timed out"))
			s.save()
			record = s.Run
		}
		result = record.Result
		return nil
	})
	if err != nil || seen.Parent == "" || result.Outcome == "" {
		return err
	}
	return k.reportFor(ctx, seen, result)
}

// EvictRestored ends the runs that the store takes for live though their workflows have closed, of
// those that it has not heard from since it started. After a restore, they have gaps that nothing
// else would come upon.
func (k *Keeper) EvictRestored(ctx context.Context) error {
	runs, err := store.Get(ctx, k.store, func(tx *store.Tx) []store.Run {
		uptime := tx.Uptime()
		return slices.DeleteFunc(tx.LiveRuns(), func(record store.Run) bool { return store.MadeIn(uptime, record.Mark) })
	})
	for _, record := range runs {
		// One that Temporal has lost is left alone, since it may be started again.
		closed, failure := k.cluster.HasClosed(ctx, record.ID)
		if closed {
			_, failure = k.EvictClosed(ctx, record)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// IsHold reports whether a run's id is that of a console, whose record only stands in for a run.
func IsHold(id string) bool { return strings.HasPrefix(id, wire.ConsolePrefix) }
