package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// Inspect fences a call's attempts so far, and finds out what became of them. It never acts.
func (e *Engine) Inspect(ctx context.Context, task Task, in wire.InspectInput) (wire.InspectOutput, error) {
	r, err := e.enter(ctx, task, in.Ref)
	if err != nil {
		return wire.InspectOutput{}, err
	}
	if err := r.leaveMark(ctx); err != nil {
		return wire.InspectOutput{}, err
	}
	began := task.Position.Latest()
	effects, next, err := e.journal.Fence(ctx, r.key, in.CallID, in.Attempt)
	if err != nil {
		return wire.InspectOutput{}, err
	}
	if in.Silent != nil {
		if host, err := r.accountFor(ctx, *in.Silent, in.HostAway); err != nil || host != "" {
			return wire.InspectOutput{Elsewhere: host}, err
		}
		effects, err = store.Get(ctx, e.Store, func(tx *store.Tx) []store.Effect { return tx.CallEffects(in.CallID) })
		if err != nil {
			return wire.InspectOutput{}, err
		}
	}
	found, err := r.findOut(ctx, effects, in.HostAway)
	if err != nil || found.Elsewhere != "" {
		return found, err
	}
	found.Next = next
	// The mark vouches for the fence and for what was found, unless the store lost them meanwhile.
	return found, r.change(ctx, func(s *state) error {
		if !s.UpSince([]string{began}) {
			return fmt.Errorf("%w: it started again during an inspection", store.ErrUnavailable)
		}
		return nil
	})
}

// findOut settles what it can of a call's effects, and returns the first thing in the way.
func (r *run) findOut(ctx context.Context, effects []store.Effect, hostAway bool) (_ wire.InspectOutput, err error) {
	for _, claimed := range effects {
		if claimed.Open() {
			if host, err := r.witness(ctx, claimed); err != nil || host != "" && !hostAway {
				return wire.InspectOutput{Elsewhere: host}, err
			}
			if claimed, err = r.journal.Inspect(ctx, claimed, r.probe(claimed, false), claimed.Deadline.Add(effect.Grace)); err != nil {
				return wire.InspectOutput{}, err
			}
		}
		if claimed.Open() {
			return wire.InspectOutput{Pending: r.present(claimed)}, nil
		}
		if claimed.Decision != nil && claimed.Decision.Verdict == agent.VerdictAbandon {
			return wire.InspectOutput{Abandoned: true}, nil
		}
	}
	return wire.InspectOutput{}, nil
}

func (e *Engine) present(open store.Effect) *agent.Pending {
	pending := open.Pending()
	pending.Arguments = e.Redact(pending.Arguments)
	return &pending
}

// witness returns the host that has an effect's lock, if that is another one that may answer.
func (e *Engine) witness(ctx context.Context, claimed store.Effect) (string, error) {
	if claimed.Host == e.Host || claimed.Host == "" {
		return "", nil
	}
	return store.Get(ctx, e.Store, func(tx *store.Tx) string {
		if host, _ := tx.Host(claimed.Host); host.Lost != nil {
			return ""
		}
		return claimed.Host
	})
}

// probe returns the way to look for an effect's evidence from this worker. With stop it ends
// what is still running first.
func (e *Engine) probe(claimed store.Effect, stop bool) effect.Probe {
	return func(ctx context.Context) (found tools.Finding, err error) {
		if claimed.Tool != claimed.Call.Tool {
			return found, nil // a hook leaves no evidence
		}
		r, err := e.about(ctx, claimed.RunKey)
		if err != nil {
			return found, err
		}
		r.task.WorkflowID = claimed.RunID
		tool, err := r.chore(claimed.Call)
		if claimed.Call.Kind == wire.KindTool {
			tool, err = r.lookUp(ctx, claimed.Tool)
		}
		look := tool.Probe
		if stop && tool.Stop != nil {
			look = tool.Stop
		}
		if err != nil || look == nil {
			return found, err
		}
		ask := func(at site) (err error) {
			found, err = look(ctx, r.toolCall(claimed.ID, claimed.Attempt, claimed.Arguments, at), claimed.Intent)
			return err
		}
		if tool.InWorkspace || claimed.Call.Kind == wire.KindJob {
			err = r.atSite(ctx, ask)
		} else {
			err = ask(site{})
		}
		if errors.Is(err, ErrHandBack) {
			err = nil // the evidence is on a host that is away
		}
		return found, err
	}
}
