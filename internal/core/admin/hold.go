package admin

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
)

// mustBeAtRest refuses unless nothing is under way or in doubt in a session and its children's.
func (c Caller) mustBeAtRest(tx *store.Tx, session store.Session) error {
	runs := tx.WithDescendants(tx.SessionRuns(session.ID)...)
	if owner, known := tx.FindRun(session.Owner); known && owner.Key != c.Task.Execution {
		runs = append(runs, owner)
	}
	for _, record := range runs {
		if record.Live() {
			reason := agent.Errorf(agent.CodeSessionBusy, "run %s is live; wait for it, or cancel it", record.ID)
			return &run.Busy{Reason: reason, Holders: []store.Run{record}}
		}
	}
	checked := map[string]bool{}
	for _, record := range runs {
		if checked[record.Session] {
			continue
		}
		checked[record.Session] = true
		if open := tx.OpenEffectsUnder(record.Session); len(open) > 0 {
			return agent.Errorf(agent.CodeEffectUnknown, "the outcome of %s in run %s is unknown; settle it first with `reckon reconcile`", open[0].Tool, open[0].RunID)
		}
		if running := tx.RunningJobs(record.Session); len(running) > 0 {
			return agent.Errorf(agent.CodeSessionBusy, "background job %s is still running", running[0].ID)
		}
	}
	return nil
}

// refuseIfBehind refuses a session of which this host knows work that the store has lost. Only a
// run of the session puts that on record, and it must not be left behind by a fork or a deletion.
func (a *Admin) refuseIfBehind(ctx context.Context, session string) error {
	found, err := a.Journal.Compare(ctx, session)
	if err == nil && len(found.Forgotten) > 0 {
		return agent.Errorf(agent.CodeEffectUnknown, "the store has lost what run %s did in this session; start a run in it, and reconcile that first", found.Forgotten[0].RunID)
	}
	return err
}

// writeUnhindered runs a transaction, and again after ending the terminated runs that were in its way.
func (a *Admin) writeUnhindered(ctx context.Context, do func(*store.Tx) error) error {
	return a.Runs.Unhindered(ctx, func() error { return a.Store.Write(ctx, do) })
}

// hold is work that goes on outside any transaction, while runs are kept out of a session at rest.
type hold struct {
	session string
	// lease, if set, is a directory on this host that they are kept out of too.
	lease string
	work  func() error
	// commit shares the transaction that ends the hold. It is given the session as it was before,
	// and stores or deletes it.
	commit func(*store.Tx, store.Session)
}

// whileHolding holds the session as a live run under the console's own workflow id: a retry takes it
// over, and once the console has closed it is evicted like any terminated run.
func (a *Admin) whileHolding(ctx context.Context, c Caller, h hold) error {
	if err := a.refuseIfBehind(ctx, h.session); err != nil {
		return err
	}
	if err := a.writeUnhindered(ctx, func(tx *store.Tx) error { return a.takeHold(tx, c, h) }); err != nil {
		return err
	}
	failure := h.work()
	err := a.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		tx.Lock(h.session)
		session, found := tx.FindSession(h.session)
		if !found || session.Owner != c.Task.Execution {
			return agent.Errorf(agent.CodeSessionMoved, "another run took the session meanwhile")
		}
		tx.DeleteHold(session.Owner)
		session.Owner = ""
		if runs := tx.SessionRuns(session.ID); len(runs) > 0 {
			session.Owner = runs[len(runs)-1].Key
		}
		if failure != nil {
			tx.PutSession(session)
		} else {
			h.commit(tx, session)
		}
		return nil
	})
	return errors.Join(failure, err)
}

func (a *Admin) takeHold(tx *store.Tx, c Caller, h hold) error {
	tx.Lock(h.session)
	session, found := tx.FindSession(h.session)
	if !found {
		return agent.Errorf(agent.CodeNotFound, "the session has been deleted")
	}
	if err := c.mustBeAtRest(tx, session); err != nil {
		return err
	}
	standIn := store.Run{
		Key:     c.Task.Execution,
		ID:      c.Task.WorkflowID,
		Session: h.session,
		Scope:   session.Scope,
		Host:    a.Host.ID,
		Lease:   h.lease,
		Started: time.Now(),
	}
	if holder, held := tx.TakeLease(standIn); held {
		reason := agent.Errorf(agent.CodeWorkspaceBusy, "run %s is working in %s", holder.ID, holder.Lease)
		return &run.Busy{Reason: reason, Holders: []store.Run{holder}}
	}
	session.Owner = standIn.Key
	tx.PutRun(standIn)
	tx.PutSession(session)
	return nil
}
