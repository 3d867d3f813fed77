package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/store"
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
	for _, run := range silent {
		closed, failure := e.Cluster.Closed(ctx, run.ID)
		if closed {
			failure = e.reportOrphan(ctx, run, run.Result)
		}
		err = errors.Join(err, failure)
	}
	return errors.Join(err, e.expireCopies(ctx))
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
