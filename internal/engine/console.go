package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// Console is the engine at work for a client that watches, reads or operates. Each of its
// operations can be repeated.
type Console struct {
	*Engine
	Task   Task
	Caller wire.Caller
}

// Elsewhere means that only this other host can serve the operation. Nothing was done.
type Elsewhere struct{ Host string }

func (e *Elsewhere) Error() string { return "the files are on host " + e.Host }

// at returns nil on the given host, and for none.
func (c Console) at(ctx context.Context, id string) error {
	if id == "" || id == c.Host {
		return nil
	}
	return c.Store.Read(ctx, func(tx *store.Tx) error {
		if host, _ := tx.Host(id); host.Lost != nil {
			return agent.Errorf(agent.CodeHostLost, "host %s had the files, and has been retired", id)
		}
		return &Elsewhere{id}
	})
}

// asOperator refuses a client that is bound to a tenant what concerns all tenants.
func (c Console) asOperator() error {
	if c.Caller.Tenant != nil {
		return agent.Errorf(agent.CodeUnauthorized, "a client that is bound to a tenant cannot operate the deployment")
	}
	return nil
}

func noSuchRun(id string) error {
	return agent.Errorf(agent.CodeNotFound, "the store has no run %q", id)
}

// lookUp finds a run, if it has been admitted. Another tenant's is refused as if there were none.
func (c Console) lookUp(tx *store.Tx, name wire.RunName) (run store.Run, admitted bool, err error) {
	if run, admitted = tx.Run(text.Printable(name.First)); !admitted || run.ID != name.ID {
		// A child's key is not its first execution's id, but no other run has a child's id.
		run, admitted = tx.LatestRun(text.Printable(name.ID))
		admitted = admitted && (name.First == "" || run.Parent != "")
	}
	switch {
	case admitted && !c.Caller.Sees(run.Scope.Tenant):
		err = noSuchRun(name.ID)
	case admitted && !tx.Kept(run.Key):
		err = agent.Errorf(agent.CodeNotFound, "the records of run %q have been deleted", name.ID)
	}
	return run, admitted, err
}

func (c Console) findRun(ctx context.Context, name wire.RunName) (run store.Run, err error) {
	err = c.Store.Read(ctx, func(tx *store.Tx) (err error) {
		var admitted bool
		if run, admitted, err = c.lookUp(tx, name); err == nil && !admitted {
			return noSuchRun(name.ID)
		}
		return err
	})
	return run, err
}

// lineOf returns runs together with all their descendants, parents first.
func lineOf(tx *store.Tx, runs ...store.Run) []store.Run {
	runs = slices.Clone(runs)
	for i := 0; i < len(runs); i++ {
		for _, child := range tx.Children(runs[i].Key) {
			if run, admitted := tx.Run(child.Key); admitted {
				runs = append(runs, run)
			}
		}
	}
	return runs
}

// atRest refuses unless nothing is under way or in doubt in a session and its children's.
func (c Console) atRest(tx *store.Tx, session store.Session) error {
	runs := lineOf(tx, tx.SessionRuns(session.ID)...)
	if owner, known := tx.Run(session.Owner); known && owner.Key != c.Task.Execution {
		runs = append(runs, owner)
	}
	for _, run := range runs {
		if run.Live() {
			return &busy{agent.Errorf(agent.CodeSessionBusy, "run %s is live; wait for it, or cancel it", run.ID), []store.Run{run}}
		}
	}
	checked := map[string]bool{}
	for _, run := range runs {
		if checked[run.Session] {
			continue
		}
		checked[run.Session] = true
		if open := tx.OpenEffectsUnder(run.Session); len(open) > 0 {
			return agent.Errorf(agent.CodeEffectUnknown, "the outcome of %s in run %s is unknown; settle it first with `reckon reconcile`", open[0].Tool, open[0].RunID)
		}
		if jobs := tx.RunningJobs(run.Session); len(jobs) > 0 {
			return agent.Errorf(agent.CodeSessionBusy, "background job %s is still running", jobs[0].ID)
		}
	}
	return nil
}

// refuseIfBehind refuses a session of which this host knows work that the store has lost. Only a
// run of the session puts that on record, and it must not be left behind by a fork or a deletion.
func (c Console) refuseIfBehind(ctx context.Context, session string) error {
	found, err := c.journal.Compare(ctx, session)
	if err == nil && len(found.Forgotten) > 0 {
		return agent.Errorf(agent.CodeEffectUnknown, "the store has lost what run %s did in this session; start a run in it, and reconcile that first", found.Forgotten[0].RunID)
	}
	return err
}

// unhindered runs a transaction, and again after ending the terminated runs that were in its way.
func (c Console) unhindered(ctx context.Context, do func(*store.Tx) error) error {
	for {
		err := c.Store.Write(ctx, do)
		held, blocked := errors.AsType[*busy](err)
		if !blocked {
			return err
		}
		if freed, err := c.evictClosed(ctx, held.holders); err != nil {
			return err
		} else if !freed {
			return held.reason
		}
	}
}

// hold keeps runs out of a session at rest, and out of a directory on this host, while work goes
// on outside any transaction. It does so as a live run under the console's own workflow id: a
// retry takes it over, and once the console has closed it is evicted like any terminated run.
//
// commit shares the transaction that ends the hold. It is given the session as it was before,
// and stores or deletes it.
func (c Console) hold(ctx context.Context, id, lease string, work func() error, commit func(*store.Tx, store.Session)) error {
	if err := c.refuseIfBehind(ctx, id); err != nil {
		return err
	}
	key := c.Task.Execution
	err := c.unhindered(ctx, func(tx *store.Tx) error {
		tx.Lock(id)
		session, found := tx.Session(id)
		if !found {
			return agent.Errorf(agent.CodeNotFound, "the session has been deleted")
		}
		if err := c.atRest(tx, session); err != nil {
			return err
		}
		stand := store.Run{Key: key, ID: c.Task.WorkflowID, Session: id, Scope: session.Scope, Host: c.Host, Lease: lease, Started: time.Now()}
		if holder, held := tx.LeaseHolder(stand); held {
			return &busy{agent.Errorf(agent.CodeWorkspaceBusy, "run %s is working in %s", holder.ID, holder.Lease), []store.Run{holder}}
		}
		session.Owner = key
		tx.PutRun(stand)
		tx.PutSession(session)
		return nil
	})
	if err != nil {
		return err
	}
	failure := work()
	err = c.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		tx.Lock(id)
		session, _ := tx.Session(id)
		if session.Owner != key {
			return agent.Errorf(agent.CodeSessionMoved, "another run took the session meanwhile")
		}
		tx.DeleteHold(key)
		session.Owner = lastRun(tx, id).Key
		if failure != nil {
			tx.PutSession(session)
		} else {
			commit(tx, session)
		}
		return nil
	})
	return errors.Join(failure, err)
}

func lastRun(tx *store.Tx, session string) (last store.Run) {
	if runs := tx.SessionRuns(session); len(runs) > 0 {
		last = runs[len(runs)-1]
	}
	return last
}

func isHold(run store.Run) bool { return strings.HasPrefix(run.ID, wire.ConsolePrefix) }
