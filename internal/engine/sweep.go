package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/wire"
)

// Sweep looks after what no activity is waiting for, until ctx ends: receipts that were left
// in the spool, background jobs, and runs whose workflow was terminated.
func (e *Engine) Sweep(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		err := errors.Join(e.journal.Sweep(ctx), e.sweepJobs(ctx))
		if tick%10 == 0 {
			err = errors.Join(err, e.sweepRuns(ctx), e.announceHost(ctx))
			if err != nil && ctx.Err() == nil {
				e.Log.Warn("the sweep failed, and will be tried again", zap.String("error", e.Redact(err.Error())))
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// reachable lists the runs that have background jobs which this worker can see.
func (e *Engine) reachable(tx *store.Tx) (runs []store.Run) {
	for _, j := range tx.RunningJobs("") {
		listed := slices.ContainsFunc(runs, func(run store.Run) bool { return run.Key == j.RunKey })
		sandbox, _ := tx.Sandbox(j.Session)
		if !listed && (j.Host == e.Host || j.Host == "" && sandbox.Phase == wire.PhaseReady && !sandbox.Paused) {
			run, _ := tx.Run(j.RunKey)
			runs = append(runs, run)
		}
	}
	return runs
}

func (e *Engine) sweepJobs(ctx context.Context) error {
	runs, err := store.Get(ctx, e.Store, e.reachable)
	for _, record := range runs {
		r, failure := e.about(ctx, record.Key)
		if failure == nil {
			failure = r.atSite(ctx, func(at site) error { return r.collectJobs(ctx, at, !record.Live()) })
		}
		err = errors.Join(err, failure)
	}
	return err
}

// sweepRuns notices the terminated runs that others wait for or that have left jobs running.
// The rest cost nothing until a new run wants their session or workspace.
func (e *Engine) sweepRuns(ctx context.Context) error {
	runs, err := store.Get(ctx, e.Store, func(tx *store.Tx) []store.Run {
		children := slices.DeleteFunc(tx.LiveRuns(), func(run store.Run) bool { return run.Parent == "" })
		return append(children, e.reachable(tx)...)
	})
	if err == nil {
		_, err = e.evictClosed(ctx, runs)
	}
	open, failure := store.Get(ctx, e.Store, func(tx *store.Tx) []store.Effect { return tx.OpenEffects("") })
	for _, left := range open {
		if left.Call.Kind == wire.KindJob && left.State == store.Claimed && (left.Host == e.Host || left.Host == "") {
			_, failure := e.journal.Inspect(ctx, left, e.probe(left, true), time.Now())
			err = errors.Join(err, failure)
		}
	}
	return errors.Join(err, failure)
}

// waitingSince returns when a run began to wait for a person, or zero if it does not.
func waitingSince(tx *store.Tx, run store.Run) (since time.Time) {
	note := func(t time.Time) {
		if since.IsZero() || t.Before(since) {
			since = t
		}
	}
	for _, q := range tx.Unanswered(run.Key) {
		note(q.Pending.Since)
	}
	for _, e := range tx.OpenEffects(run.Session) {
		if e.State == store.InDoubt {
			note(e.History[len(e.History)-1].Time)
		}
	}
	return since
}

func (e *Engine) oldestWait() time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	oldest, _ := store.Get(ctx, e.Store, func(tx *store.Tx) (oldest time.Duration) {
		for _, run := range tx.LiveRuns() {
			if since := waitingSince(tx, run); !since.IsZero() {
				oldest = max(oldest, time.Since(since))
			}
		}
		return oldest
	})
	return oldest
}
