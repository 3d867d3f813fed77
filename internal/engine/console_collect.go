package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/store"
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

// spent reports whether a run can be deleted, with its descendants. A named session keeps its
// last run, so that it can still be read and rewound.
func spent(tx *store.Tx, run store.Run, before time.Time) bool {
	if run.Parent != "" || run.Live() || run.Ended.After(before) {
		return false
	}
	if session, _ := tx.Session(run.Session); run.Scope.Session != "" && session.Owner == run.Key {
		return false
	}
	if sandbox, made := tx.Sandbox(run.Session); made && sandbox.Phase != wire.PhaseClosed && sandbox.RunKey == run.Key {
		return false
	}
	// A live run of the session may be settling what this one left open.
	owner := sessionHolder(tx, run.Session)
	return (owner.ID == "" || !owner.Live()) && !slices.ContainsFunc(lineOf(tx, run), func(r store.Run) bool { return unsettled(tx, r) })
}

func unsettled(tx *store.Tx, run store.Run) bool {
	return run.Live() || len(tx.OpenEffects(run.Session)) > 0 || len(tx.RunningJobs(run.Session)) > 0
}

// spentRuns returns the runs that can be deleted, without their descendants.
func (c Console) spentRuns(ctx context.Context, before time.Time) (runs []store.Run, err error) {
	err = c.eachKeptRun(ctx, func(tx *store.Tx, run store.Run) {
		if spent(tx, run, before) {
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
	return runs, err
}

// CollectRecords deletes old runs from the store, and the sessions that they had to themselves.
func (c Console) CollectRecords(ctx context.Context, in wire.Collecting) (total agent.Collected, err error) {
	if err := c.asOperator(); err != nil {
		return total, err
	}
	runs, err := c.spentRuns(ctx, in.Before)
	if err != nil {
		return total, err
	}
	for _, run := range runs {
		var deleted []store.Run
		err := c.Store.Write(ctx, func(tx *store.Tx) error {
			if run, _ = tx.LockRun(run.Key); !tx.Kept(run.Key) || !spent(tx, run, in.Before) {
				return nil
			}
			if deleted = lineOf(tx, run); !in.DryRun {
				if deleteRuns(tx, run); run.Scope.Session == "" {
					tx.DeleteSession(run.Session)
				}
			}
			return nil
		})
		if err != nil {
			return total, err
		}
		if total.Runs += len(deleted); len(deleted) > 0 && run.Scope.Session == "" {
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
