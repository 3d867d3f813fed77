package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/core/jobs"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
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
	var step store.Step
	err := r.Update(ctx, func(s *run.State) {
		s.Run.Stopping = true
		step = s.Tx.LastStep(s.Run)
		open = slices.DeleteFunc(s.Tx.OpenEffects(s.Session.ID), func(e store.Effect) bool { return e.RunKey != r.Key })
	})
	if err != nil {
		return err
	}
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
	d.cancelFollowedWork(ctx, r, step)
	return d.closeWorkspace(ctx, r)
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
func (d *Dispatcher) cancelFollowedWork(ctx context.Context, r *run.Run, step store.Step) {
	for _, call := range step.Reply.Calls {
		follow := d.Catalog.FollowOf(r, call.Tool)
		if follow == nil || follow.Stop == nil {
			continue
		}
		work, err := store.Get(ctx, d.Store, func(tx *store.Tx) json.RawMessage { return followArguments(tx, r.Key, call) })
		if err == nil && work != nil {
			_, err = follow.Stop(ctx, r.ToolCall(call.ID(r.Key), 1, work, nil), work)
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
