package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// eachKeptRun visits the runs whose records are kept, a page to a transaction.
func (c Console) eachKeptRun(ctx context.Context, visit func(*store.Tx, store.Run)) error {
	for after, more := "", true; more; {
		err := c.Store.Read(ctx, func(tx *store.Tx) error {
			runs := tx.KeptRuns(after, pageItems)
			for _, run := range runs {
				visit(tx, run)
				after = run.Key
			}
			more = len(runs) == pageItems
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// spent reports whether a run can be deleted, with its descendants.
func spent(tx *store.Tx, run store.Run, in wire.CollectInput) bool {
	if run.Parent != "" || run.Live() || run.Ended.After(in.Before) {
		return false
	}
	last := endsSession(tx, run)
	if last && run.Scope.Session != "" && !in.Sessions {
		return false
	}
	if sandbox, made := tx.Sandbox(run.Session); made && sandbox.Phase != wire.PhaseClosed && (last || sandbox.RunKey == run.Key) {
		return false
	}
	// The session's next push builds on its earlier ones.
	ownPush := func(push store.Effect) bool { return push.RunKey == run.Key }
	if !last && !in.Sessions && slices.ContainsFunc(tx.Pushes(run.Session), ownPush) {
		return false
	}
	// A live run of the session may be settling what this one left open.
	owner := sessionHolder(tx, run.Session)
	return (owner.ID == "" || !owner.Live()) && !slices.ContainsFunc(lineOf(tx, run), func(r store.Run) bool { return unsettled(tx, r) })
}

// endsSession reports whether a run is its session's last, so that the two go together.
func endsSession(tx *store.Tx, run store.Run) bool {
	session, _ := tx.Session(run.Session)
	return session.Owner == run.Key
}

func unsettled(tx *store.Tx, run store.Run) bool {
	return run.Live() || len(tx.OpenEffectsUnder(run.Session)) > 0 || len(tx.RunningJobs(run.Session)) > 0
}

// spentRuns returns the runs that can be deleted, oldest first, without their descendants.
func (c Console) spentRuns(ctx context.Context, in wire.CollectInput) (runs []store.Run, err error) {
	err = c.eachKeptRun(ctx, func(tx *store.Tx, run store.Run) {
		if spent(tx, run, in) {
			run.Result = agent.Result{} // there may be very many
			runs = append(runs, run)
		}
	})
	// Temporal may be about to try a failed run again.
	runs = slices.DeleteFunc(runs, func(run store.Run) bool {
		open, failure := c.Cluster.Open(ctx, run)
		err = errors.Join(err, failure)
		return open || failure != nil
	})
	slices.SortFunc(runs, func(a, b store.Run) int { return a.Started.Compare(b.Started) })
	return runs, err
}

// CollectRecords deletes old runs from the store, and the sessions that end with them.
func (c Console) CollectRecords(ctx context.Context, in wire.CollectInput) (total agent.Collected, err error) {
	if err := c.asOperator(); err != nil {
		return total, err
	}
	runs, err := c.spentRuns(ctx, in)
	if err != nil {
		return total, err
	}
	for _, run := range runs {
		var deleted []store.Run
		var last bool
		err := c.Store.Write(ctx, func(tx *store.Tx) error {
			if run, _ = tx.LockRun(run.Key); !tx.Kept(run.Key) || !spent(tx, run, in) {
				return nil
			}
			if deleted, last = lineOf(tx, run), endsSession(tx, run); !in.DryRun {
				rememberEffects(tx, run)
				if deleteRuns(tx, run); last {
					tx.DeleteSession(run.Session)
				}
			}
			return nil
		})
		if err != nil {
			return total, err
		}
		if total.Runs += len(deleted); last {
			total.Sessions++
		}
	}
	if !in.DryRun {
		// A terminated run counts as ended from now, so a later collection takes it.
		var live []store.Run
		if live, err = store.Get(ctx, c.Store, (*store.Tx).LiveRuns); err == nil {
			_, err = c.evictClosed(ctx, live)
		}
	}
	return total, err
}
