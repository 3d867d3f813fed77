package dispatch

import (
	"context"
	"errors"
	"fmt"

	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// Inspect fences a call's attempts so far, and finds out what became of them. It never acts.
func (d *Dispatcher) Inspect(ctx context.Context, t task.Task, in wire.InspectInput) (wire.InspectOutput, error) {
	r, err := d.Runs.Enter(ctx, t, in.Ref)
	if err != nil {
		return wire.InspectOutput{}, err
	}
	if err := r.LeaveMark(ctx); err != nil {
		return wire.InspectOutput{}, err
	}
	began := t.Position.Latest()
	effects, next, err := d.Journal.Fence(ctx, r.Key, in.CallID, in.Attempt)
	if err != nil {
		return wire.InspectOutput{}, err
	}
	if in.Silent != nil {
		elsewhere, err := r.AccountFor(ctx, *in.Silent, in.HostAway)
		if err != nil || elsewhere != "" {
			return wire.InspectOutput{Elsewhere: elsewhere}, err
		}
		effects, err = store.Get(ctx, d.Store, func(tx *store.Tx) []store.Effect { return tx.CallEffects(in.CallID) })
		if err != nil {
			return wire.InspectOutput{}, err
		}
	}
	found, err := d.findOut(ctx, effects, in.HostAway)
	if err != nil || found.Elsewhere != "" {
		return found, err
	}
	found.Next = next
	// The mark vouches for the fence and for what was found, unless the store lost them meanwhile.
	return found, r.Change(ctx, func(s *run.State) error {
		if !s.Tx.UpSince([]string{began}) {
			return fmt.Errorf("%w: it started again during an inspection", store.ErrUnavailable)
		}
		return nil
	})
}

// findOut settles what it can of a call's effects, and returns the first thing in the way.
func (d *Dispatcher) findOut(ctx context.Context, effects []store.Effect, hostAway bool) (wire.InspectOutput, error) {
	for _, e := range effects {
		if needsInspection(e) {
			witness, err := d.Witness(ctx, e)
			if err != nil || witness != "" && !hostAway {
				return wire.InspectOutput{Elsewhere: witness}, err
			}
			e, err = d.Journal.Inspect(ctx, e, d.probe(e, false), e.Deadline.Add(effect.Grace))
			if err != nil {
				return wire.InspectOutput{}, err
			}
		}
		if needsInspection(e) {
			return wire.InspectOutput{Pending: d.Journal.Present(e)}, nil
		}
		if e.Abandoned() {
			return wire.InspectOutput{Abandoned: true}, nil
		}
	}
	return wire.InspectOutput{}, nil
}

// needsInspection leaves out an effect that waits for its tool, of which nothing is in doubt.
func needsInspection(e store.Effect) bool { return e.Open() && e.State != store.Waiting }

// Witness returns the host that has an effect's lock, if that is another one that may answer.
func (d *Dispatcher) Witness(ctx context.Context, e store.Effect) (string, error) {
	if e.Host == d.Host || e.Host == "" || e.Handover != nil {
		return "", nil
	}
	retired, err := store.Get(ctx, d.Store, func(tx *store.Tx) bool { return tx.HostRetired(e.Host) })
	if err != nil || retired {
		return "", err
	}
	return e.Host, nil
}

// Alive reports whether an open effect's work is provably still under way.
func (d *Dispatcher) Alive(ctx context.Context, e store.Effect) (bool, error) {
	return d.Journal.Alive(ctx, e, d.probe(e, false))
}

// probe returns the way to look for an effect's evidence from this worker. With stop it ends
// what is still running first.
func (d *Dispatcher) probe(e store.Effect, stop bool) effect.Probe {
	return func(ctx context.Context) (tools.Finding, error) {
		if e.ByHook() {
			return tools.Finding{}, nil // a hook leaves no evidence
		}
		r, err := d.Runs.Visit(ctx, e.RunKey)
		if err == nil {
			err = r.UsePlanAt(ctx, e.Call.Step)
		}
		if err != nil {
			return tools.Finding{}, err
		}
		r.Task.WorkflowID = e.RunID
		tool, err := d.Catalog.Find(ctx, r, e.Call)
		if err != nil {
			return tools.Finding{}, err
		}
		return lookForEvidence(ctx, r, tool, e, stop)
	}
}

func lookForEvidence(ctx context.Context, r *run.Run, tool tools.Tool, e store.Effect, stop bool) (found tools.Finding, err error) {
	if e.Handover != nil && tool.Awaiter != nil {
		call := r.ToolCall(e.ID, e.Attempt, e.Arguments, nil)
		if stop {
			return tool.Awaiter.Cancel(ctx, call, handleOf(e))
		}
		return tool.Awaiter.Check(ctx, call, handleOf(e))
	}
	look := tool.Probe
	if stop && tool.Stop != nil {
		look = tool.Stop
	}
	if look == nil {
		return found, nil
	}
	lookAt := func(at site.Site) (err error) {
		found, err = look(ctx, r.ToolCall(e.ID, e.Attempt, e.Arguments, at), e.Intent)
		return err
	}
	if tool.InWorkspace {
		err = r.AtSite(ctx, lookAt)
	} else {
		err = lookAt(nil)
	}
	if errors.Is(err, task.ErrHandBack) {
		return found, nil // the evidence is on a host that is away
	}
	return found, err
}
