package dispatch

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/core/jobs"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// stopPatience is how long a stopping run waits for its actions to report.
	stopPatience = 5 * time.Second
	reportPoll   = 100 * time.Millisecond
)

// Halt stops what a run has under way and records how each thing ended. What it cannot prove
// stays open.
func (d *Dispatcher) Halt(ctx context.Context, t task.Task, in wire.HaltInput) (wire.Marked, error) {
	r, err := d.Runs.EnterToEnd(ctx, t, in.Ref, in.Silent)
	if r == nil {
		return wire.Marked{}, err
	}
	if err == nil {
		err = d.halt(ctx, r)
	}
	return wire.Marked{}, run.AuditAgain(err)
}

func (d *Dispatcher) halt(ctx context.Context, r *run.Run) error {
	var open []store.Effect
	var calls []wire.Call
	err := r.Update(ctx, func(s *run.State) {
		s.Run.Stopping = true
		calls = slices.Concat(s.Run.Postponed, s.Tx.LastStep(s.Run).Reply.Calls)
		open = slices.DeleteFunc(s.Tx.OpenEffects(s.Session.ID), func(e store.Effect) bool { return e.RunKey != r.Key })
	})
	if err != nil {
		return err
	}
	d.cancelAwaitedWork(ctx, open)
	until := time.Now().Add(stopPatience)
	for _, e := range open {
		latest, err := d.awaitOtherHost(ctx, e, until)
		if err != nil {
			return err
		}
		if _, err := d.Journal.Inspect(ctx, latest, d.probe(latest, true), until); err != nil {
			return err
		}
	}
	d.cancelFollowedWork(ctx, r, calls)
	return d.closeWorkspace(ctx, r)
}

// cancelAwaitedWork asks all of it to stop at once, so that each has the whole of the patience to do so.
func (d *Dispatcher) cancelAwaitedWork(ctx context.Context, open []store.Effect) {
	for _, e := range open {
		if e.Awaited() {
			_, _ = effect.Guard(ctx, d.probe(e, true)) // its inspection asks again, and records any failure
		}
	}
}

// awaitOtherHost gives a worker on another host the time to notice the stop and report.
func (d *Dispatcher) awaitOtherHost(ctx context.Context, e store.Effect, until time.Time) (store.Effect, error) {
	for e.Host != d.Host && e.State == store.Claimed && time.Now().Before(until) {
		time.Sleep(reportPoll)
		var err error
		if e, err = d.Journal.Reload(ctx, e.ID); err != nil {
			return e, err
		}
	}
	return e, nil
}

// cancelFollowedWork forwards the end of the run to the remote agents that it was waiting for.
func (d *Dispatcher) cancelFollowedWork(ctx context.Context, r *run.Run, calls []wire.Call) {
	for _, call := range calls {
		awaiter, err := d.Catalog.AwaiterOf(r, call.Tool)
		if err != nil {
			continue // its calls begin no work
		}
		handle, err := store.Get(ctx, d.Store, func(tx *store.Tx) tools.Handle { return followHandle(tx, r.Key, call) })
		if err == nil && handle.State != nil {
			_, err = awaiter.Cancel(ctx, r.ToolCall(call.ID(r.Key), 1, nil, nil), handle)
		}
		if err != nil {
			d.Log.Warn("a remote agent's task could not be canceled", zap.String("tool", call.Tool), d.Secrets.LogField(err))
		}
	}
}

// closeWorkspace stops the run's jobs and records its files. A workspace that is out of reach does not
// keep the run from ending.
func (d *Dispatcher) closeWorkspace(ctx context.Context, r *run.Run) error {
	if !r.Plan.HasWorkspace() {
		return nil
	}
	err := r.AtSite(ctx, func(at site.Site) error {
		return errors.Join(jobs.Stop(ctx, r, at), r.RecordFinalState(ctx, at))
	})
	if err == nil || errors.Is(err, store.ErrUnavailable) {
		return err
	}
	d.Log.Info("a run ends without its workspace's final state", zap.String("run", r.Task.WorkflowID), d.Secrets.LogField(err))
	return nil
}
