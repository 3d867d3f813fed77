package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/wire"
)

// CollectRecords deletes old runs from the store, and the sessions that end with them.
func (a *Admin) CollectRecords(ctx context.Context, c Caller, in wire.CollectInput) (agent.Collected, error) {
	var total agent.Collected
	if err := c.mustBeOperator(); err != nil {
		return total, err
	}
	runs, err := a.deletableRuns(ctx, in)
	if err != nil {
		return total, err
	}
	for _, record := range runs {
		var deleted agent.Collected
		err := a.Store.Write(ctx, func(tx *store.Tx) error {
			deleted = a.collectRun(tx, record.Key, in)
			return nil
		})
		if err != nil {
			return total, err
		}
		total.Runs += deleted.Runs
		total.Sessions += deleted.Sessions
	}
	if in.DryRun {
		return total, nil
	}
	if err := a.collectReservations(ctx); err != nil {
		return total, err
	}
	// A terminated run counts as ended from now, so a later collection takes it.
	live, err := store.Get(ctx, a.Store, (*store.Tx).LiveRuns)
	if err == nil {
		_, err = a.Runs.EvictClosed(ctx, live...)
	}
	return total, err
}

// collectRun deletes a run with its descendants, if it still can be, and counts what goes.
func (a *Admin) collectRun(tx *store.Tx, key string, in wire.CollectInput) agent.Collected {
	record := tx.LockRun(key)
	if !tx.Kept(key) || !deletable(tx, record, in) {
		return agent.Collected{}
	}
	deleted := agent.Collected{Runs: len(tx.WithDescendants(record))}
	last := endsSession(tx, record)
	if last {
		deleted.Sessions = 1
	}
	if in.DryRun {
		return deleted
	}
	// The session's recaps must still tell what the run did.
	if session, kept := tx.FindSession(record.Session); kept {
		session.Forebears = prompt.LatestEffects(a.Runs.StandingEffects(tx, session, record))
		tx.PutSession(session)
	}
	deleteRuns(tx, record)
	if last {
		tx.DeleteSession(record.Session)
	}
	return deleted
}

// deletableRuns returns the runs that can be deleted, oldest first, without their descendants.
func (a *Admin) deletableRuns(ctx context.Context, in wire.CollectInput) ([]store.Run, error) {
	var runs []store.Run
	err := a.eachKeptRun(ctx, func(tx *store.Tx, record store.Run) {
		if deletable(tx, record, in) {
			record.Result = agent.Result{} // there may be very many
			runs = append(runs, record)
		}
	})
	// Temporal may be about to try a failed run again.
	runs = slices.DeleteFunc(runs, func(record store.Run) bool {
		open, failure := a.Cluster.IsOpen(ctx, record)
		err = errors.Join(err, failure)
		return open || failure != nil
	})
	slices.SortFunc(runs, func(x, y store.Run) int { return x.Started.Compare(y.Started) })
	return runs, err
}

// eachKeptRun visits the runs whose records are kept, a page to a transaction.
func (a *Admin) eachKeptRun(ctx context.Context, visit func(*store.Tx, store.Run)) error {
	after := ""
	for {
		var page []store.Run
		err := a.Store.Read(ctx, func(tx *store.Tx) error {
			page = tx.KeptRuns(after, pageItems)
			for _, record := range page {
				visit(tx, record)
			}
			return nil
		})
		if err != nil || len(page) < pageItems {
			return err
		}
		after = page[pageItems-1].Key
	}
}

// deletable reports whether a run can be deleted, with its descendants.
func deletable(tx *store.Tx, record store.Run, in wire.CollectInput) bool {
	if record.Parent != "" || record.Live() || record.Ended.After(in.Before) {
		return false
	}
	last := endsSession(tx, record)
	if last && record.Scope.Session != "" && !in.Sessions {
		return false
	}
	if box, made := tx.FindSandbox(record.Session); made && box.Phase != wire.PhaseClosed && (last || box.RunKey == record.Key) {
		return false
	}
	// The session's next push builds on its earlier ones.
	ownPush := func(push store.Effect) bool { return push.RunKey == record.Key }
	if !last && !in.Sessions && slices.ContainsFunc(tx.Pushes(record.Session), ownPush) {
		return false
	}
	// A live run of the session may be settling what this one left open.
	if holder, held := tx.FindHolder(record.Session); held && holder.Live() {
		return false
	}
	return !slices.ContainsFunc(tx.WithDescendants(record), func(member store.Run) bool { return unsettled(tx, member) })
}

// endsSession reports whether a run is its session's last, so that the two go together.
func endsSession(tx *store.Tx, record store.Run) bool {
	session, kept := tx.FindSession(record.Session)
	return kept && session.Owner == record.Key
}

func unsettled(tx *store.Tx, record store.Run) bool {
	return record.Live() || len(tx.OpenEffectsUnder(record.Session)) > 0 || len(tx.RunningJobs(record.Session)) > 0
}
