package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// copyLifetime is the age at which a copy that was never merged goes, once its parent has ended.
const copyLifetime = 7 * 24 * time.Hour

// sweepTeams does for a tree of runs what a terminated workflow in it no longer can: a parent
// hears of the child that it waits for, and a child that nobody waits for is canceled.
func (e *Engine) sweepTeams(ctx context.Context) error {
	var parents, forsaken, silent []store.Run
	err := e.Store.Read(ctx, func(tx *store.Tx) error {
		parents, forsaken, silent = nil, nil, nil
		for _, run := range tx.LiveRuns() {
			if parent, child := tx.Run(run.Parent); child && !parent.Live() {
				forsaken = append(forsaken, run)
			} else if !child && len(run.Reserved) > 0 {
				parents = append(parents, run)
			}
			silent = append(silent, unreported(tx, run)...)
		}
		return nil
	})
	_, failure := e.evictClosed(ctx, parents)
	err = errors.Join(err, failure)
	for _, run := range forsaken {
		err = errors.Join(err, e.Cluster.Cancel(ctx, run.ID))
	}
	return errors.Join(err, e.reportClosed(ctx, silent), e.expireCopies(ctx))
}

// settleClosedChildren comes before a run's end. A store that was restored may take for live, or
// know nothing of, a child that has long told its parent's workflow that it is done.
func (r *run) settleClosedChildren(ctx context.Context) error {
	var live, silent []store.Run
	err := r.Store.Read(ctx, func(tx *store.Tx) error {
		parent, _ := tx.Run(r.key)
		silent = unreported(tx, parent)
		for key := range parent.Reserved {
			if child, began := tx.Run(key); began && child.Live() {
				live = append(live, child)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := r.evictClosed(ctx, live); err != nil {
		return err
	}
	return r.reportClosed(ctx, silent)
}

// reportClosed reports for those of the [unreported] children whose workflows have closed.
func (e *Engine) reportClosed(ctx context.Context, children []store.Run) (err error) {
	for _, child := range children {
		closed, failure := e.Cluster.Closed(ctx, child.ID)
		if closed && child.Started.IsZero() {
			child.Result, failure = e.resultOfAbsent(ctx, child)
		}
		if closed && failure == nil {
			failure = e.reportOrphan(ctx, child, child.Result)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// resultOfAbsent tells a closed child that never reached the store from one that the store has lost.
func (e *Engine) resultOfAbsent(ctx context.Context, child store.Run) (agent.Result, error) {
	known, err := e.Cluster.Position(ctx, child)
	if err != nil && !errors.Is(err, ErrNoHistory) {
		return agent.Result{}, err
	}
	if len(known.Marks) == 0 {
		return child.Result, nil
	}
	return e.endLostRun(ctx, Task{WorkflowID: child.ID}, wire.FinishInput{Ref: wire.Ref{Key: child.Key}})
}

// unreported returns a run's children that have yet to begin, or have ended and yet to say so,
// each with the result that stands if its workflow has closed.
func unreported(tx *store.Tx, parent store.Run) (children []store.Run) {
	for key := range parent.Reserved {
		if record, began := tx.Run(key); !began {
			child, _ := tx.Child(key)
			result := agent.Result{RunID: child.ID, Error: agent.Errorf(agent.CodeTerminated, "the run's workflow was terminated before it began")}
			children = append(children, store.Run{Key: key, ID: child.ID, Parent: parent.Key, Result: policy.Judge(result)})
		} else if !record.Live() {
			children = append(children, record)
		}
	}
	return children
}

// expireCopies leaves alone a copy of which the store has no trace: it may be another store's.
func (e *Engine) expireCopies(ctx context.Context) (err error) {
	for _, dir := range olderEntries(e.dir("copies"), time.Now().Add(-copyLifetime)) {
		expired, failure := store.Get(ctx, e.Store, func(tx *store.Tx) bool {
			child, known := tx.ChildWithCopy(filepath.Base(dir))
			parent, _ := tx.Run(child.Parent)
			return known && !parent.Live()
		})
		if expired && failure == nil {
			failure = os.RemoveAll(dir)
		}
		err = errors.Join(err, failure)
	}
	return err
}
