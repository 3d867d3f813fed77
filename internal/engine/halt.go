package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// stopPatience is how long a stopping run waits for its actions to report.
const stopPatience = 5 * time.Second

// Halt stops what a run has under way and records how each thing ended. What it cannot prove
// stays open.
func (e *Engine) Halt(ctx context.Context, task Task, in wire.HaltInput) (wire.Marked, error) {
	r, err := e.enterToEnd(ctx, task, in.Ref, in.Silent)
	if r == nil {
		return wire.Marked{}, err
	}
	if err == nil {
		err = r.halt(ctx)
	}
	return wire.Marked{}, auditAgain(err)
}

func (r *run) halt(ctx context.Context) error {
	var open []store.Effect
	var step store.Step
	err := r.change(ctx, func(s *state) error {
		s.run.Stopping = true
		step, _ = s.Step(r.key, s.run.Step)
		open = slices.DeleteFunc(s.OpenEffects(s.session.ID), func(e store.Effect) bool { return e.RunKey != r.key })
		return nil
	})
	if err != nil {
		return err
	}
	until := time.Now().Add(stopPatience)
	for _, claimed := range open {
		if claimed, err = r.awaitRemoteOwner(ctx, claimed, until); err == nil {
			_, err = r.journal.Inspect(ctx, claimed, r.probe(claimed, true), until)
		}
		if err != nil {
			return err
		}
	}
	r.cancelRemoteTasks(ctx, step)
	if !r.plan.hasWorkspace() {
		return nil
	}
	err = r.atSite(ctx, func(at site) error {
		return errors.Join(r.collectJobs(ctx, at, true), r.recordFinalState(ctx, at))
	})
	if errors.Is(err, store.ErrUnavailable) {
		return err
	}
	return nil // a workspace that is out of reach does not keep the run from ending
}

// awaitRemoteOwner gives a worker on another host the time to notice the stop and report.
func (e *Engine) awaitRemoteOwner(ctx context.Context, claimed store.Effect, until time.Time) (_ store.Effect, err error) {
	for err == nil && claimed.Host != e.Host && claimed.State == store.Claimed && time.Now().Before(until) {
		time.Sleep(100 * time.Millisecond)
		claimed, err = store.Get(ctx, e.Store, func(tx *store.Tx) store.Effect {
			now, _ := tx.Effect(claimed.ID)
			return now
		})
	}
	return claimed, err
}

// cancelRemoteTasks forwards the end of the run to the remote agents that it was waiting for.
func (r *run) cancelRemoteTasks(ctx context.Context, step store.Step) {
	for _, call := range step.Reply.Calls {
		follow := r.catalog[call.Tool].follow
		if follow == nil {
			continue
		}
		task, err := store.Get(ctx, r.Store, func(tx *store.Tx) json.RawMessage { return followArguments(tx, r.key, call) })
		if err == nil && task != nil {
			_, err = follow.Stop(ctx, r.toolCall(call.ID(r.key), 1, task, site{}), task)
		}
		if err != nil {
			r.Log.Warn("a remote agent's task could not be canceled", zap.String("tool", call.Tool), zap.String("error", r.Redact(err.Error())))
		}
	}
}
