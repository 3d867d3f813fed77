package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// Sweep looks after what no activity is waiting for, until ctx ends: receipts that were left
// in the spool, background jobs, effects whose owner has died, and runs that were terminated.
// It returns an error only if the host has been retired, and the worker must then stop.
func (e *Engine) Sweep(ctx context.Context) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	revisited := map[string]int{}
	var audited string
	for tick := 0; ; tick++ {
		var err error
		thorough := tick%10 == 0
		if thorough {
			err = e.announceHost(ctx, false)
			if reason, ok := errors.AsType[*agent.Error](err); ok && reason.Code == agent.CodeHostLost {
				return reason
			}
			err = errors.Join(err, e.sweepRuns(ctx), e.sweepTeams(ctx), e.sweepSandboxes(ctx), e.sweepRestored(ctx, &audited))
		}
		err = errors.Join(err, e.journal.Sweep(ctx), e.sweepJobs(ctx), e.sweepEffects(ctx, revisited))
		if thorough && err != nil && ctx.Err() == nil {
			e.Log.Warn("the sweep failed, and will be tried again", zap.String("error", e.Redact(err.Error())))
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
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

// sweepRuns notices the terminated runs that others wait for or that have left work running.
// The rest cost nothing until a new run wants their session or workspace.
func (e *Engine) sweepRuns(ctx context.Context) error {
	runs, err := store.Get(ctx, e.Store, func(tx *store.Tx) []store.Run {
		open, withJobs := tx.OpenEffects(""), e.reachable(tx)
		return slices.DeleteFunc(tx.LiveRuns(), func(run store.Run) bool {
			acting := slices.ContainsFunc(open, func(c store.Effect) bool {
				return c.RunKey == run.Key && c.State == store.Claimed && c.Host == e.Host
			})
			return run.Parent == "" && !acting && !slices.ContainsFunc(withJobs, func(other store.Run) bool { return other.Key == run.Key })
		})
	})
	if err == nil {
		_, err = e.evictClosed(ctx, runs)
	}
	return err
}

// sweepRestored looks, once in each uptime of the store, for the runs that it takes for live though
// their workflows have closed. After a restore, those have gaps that nothing else would come upon.
func (e *Engine) sweepRestored(ctx context.Context, audited *string) error {
	var uptime string
	runs, err := store.Get(ctx, e.Store, func(tx *store.Tx) []store.Run {
		if uptime = tx.Uptime(); uptime == *audited {
			return nil
		}
		return slices.DeleteFunc(tx.LiveRuns(), func(run store.Run) bool { return run.Mark != "" && tx.UpSince([]string{run.Mark}) })
	})
	for _, run := range runs {
		// One that Temporal has lost is left alone, since it may be started again.
		closed, failure := e.Cluster.Closed(ctx, run.ID)
		if closed {
			_, failure = e.evictClosed(ctx, []store.Run{run})
		}
		err = errors.Join(err, failure)
	}
	if err == nil {
		*audited = uptime
	}
	return err
}

// sweepEffects looks once more at this host's open effects that no inspection is coming for.
// Their owner's death, or this host's return, may be the proof that the last one lacked; and
// what an ended run has left running must be stopped. revisited holds the attempts that have had
// their look, so that a probe is not called for as long as a person takes.
func (e *Engine) sweepEffects(ctx context.Context, revisited map[string]int) error {
	ended := map[string]bool{}
	left, err := store.Get(ctx, e.Store, func(tx *store.Tx) []store.Effect {
		return slices.DeleteFunc(tx.OpenEffects(""), func(c store.Effect) bool {
			if c.Host != e.Host && c.Host != "" || c.Call.Kind == wire.KindSandbox || c.Unclaimed {
				return true
			}
			run, _ := tx.Run(c.RunKey)
			ended[c.ID] = !run.Live()
			return run.Live() && c.State == store.Claimed
		})
	})
	if err != nil {
		return err
	}
	maps.DeleteFunc(revisited, func(id string, _ int) bool { _, open := ended[id]; return !open })
	for _, c := range left {
		if attempt, seen := revisited[c.ID]; seen && attempt == c.Attempt || e.journal.Held(c) {
			continue
		}
		unfinished := e.mayYetReport(ctx, c)
		if _, failure := e.journal.Inspect(ctx, c, e.probe(c, ended[c.ID]), time.Now()); failure != nil {
			err = errors.Join(err, failure)
		} else if !unfinished {
			revisited[c.ID] = c.Attempt
		}
	}
	return err
}
