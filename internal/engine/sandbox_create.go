package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// createSandbox is the effect that gives a session its sandbox. As an effect it is sent once,
// and one whose outcome is lost parks this run and every later one until a person decides.
func (r *run) createSandbox() tools.Tool {
	return tools.Tool{Spec: tools.Spec{Class: agent.ClassEffect, Timeout: 2 * time.Minute}, Prepare: r.prepareCreate, Probe: r.probeCreate}
}

var sandboxKept = tools.Result{Text: "The session has a sandbox already.", Harmless: proof.NothingHappened(proof.NothingToChange)}

func (r *run) prepareCreate(ctx context.Context, call tools.Call) (tools.Action, error) {
	name := r.plan.Request.Workspace.Sandbox
	provider, err := r.provider(name)
	if err != nil {
		return tools.Action{}, fmt.Errorf("%w: %w", ErrHandBack, err)
	}
	last, err := r.retireLast(ctx)
	if err != nil {
		return tools.Action{}, err
	}
	if last.Phase == wire.PhaseReady {
		return tools.Action{Do: func(ctx context.Context) (tools.Result, error) {
			_ = r.tend(ctx) // the worker's sweep stands in for an owner that is missing
			return sandboxKept, nil
		}}, sameBinding(last, name, provider)
	}
	next := store.Sandbox{
		Session: r.plan.Sandbox, Generation: last.Generation + 1, Phase: wire.PhaseCreating,
		Provider: name, Binding: provider.Binding(), Effect: call.Key, RunKey: r.key, Charged: time.Now(),
	}
	next.Metadata = map[string]string{
		labelStore: r.Store.ID, labelSession: next.Session, labelGeneration: strconv.Itoa(next.Generation),
		labelCreation: text.Digest(fmt.Sprint(call.Key, call.Attempt))[:24],
	}
	return tools.Action{Intent: mustJSON(next), Do: func(ctx context.Context) (tools.Result, error) { return r.create(ctx, provider, next) }}, nil
}

// create goes on when the run is canceled: only its answer lets the owner close what it made.
func (r *run) create(ctx context.Context, provider agent.SandboxProvider, s store.Sandbox) (tools.Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 90*time.Second)
	defer cancel()
	if err := r.tend(ctx); err != nil {
		return effect.Failure(agent.Errorf(agent.CodeSandboxBusy, "the sandbox's owner could not be started: %v", err), proof.Rejected), nil
	}
	id, err := provider.Create(ctx, maps.Clone(s.Metadata), r.lease())
	crashpoint.At("mid-act")
	switch {
	case err == nil && id == "":
		return tools.Result{}, errors.New("the provider named no sandbox")
	case err == nil:
		return tools.Result{Text: id}, nil
	case !errors.Is(err, agent.ErrRejected):
		return tools.Result{}, errors.New(err.Error()) // even a definite failure may have left a sandbox
	case errors.Is(err, agent.ErrSandboxBusy):
		return effect.Failure(agent.Errorf(agent.CodeSandboxBusy, "%v", err), proof.Rejected), nil
	}
	return effect.Failure(agent.Errorf(agent.CodeSandboxFailed, "%v", err), proof.Rejected), nil
}

// probeCreate only gives a person candidates, since a listing proves nothing either way.
func (r *run) probeCreate(ctx context.Context, _ tools.Call, intent json.RawMessage) (tools.Finding, error) {
	if intent == nil {
		return tools.Finding{Applied: true, Result: sandboxKept}, nil
	}
	var s store.Sandbox
	if err := json.Unmarshal(intent, &s); err != nil {
		return tools.Finding{}, err
	}
	candidates, err := r.candidates(ctx, s)
	return tools.Finding{Candidates: candidates}, errors.Join(err, r.tend(ctx))
}

// recordCreation commits a new generation together with the claim of its create.
func recordCreation(tx *store.Tx, intent json.RawMessage) error {
	if intent == nil {
		return nil
	}
	var next store.Sandbox
	if err := json.Unmarshal(intent, &next); err != nil {
		return err
	}
	if last, made := tx.Sandbox(next.Session); made && last.Generation >= next.Generation {
		return effect.ErrLost
	} else if made {
		last.Phase = wire.PhaseClosed // until now it followed its effect, whose id the new one may share
		tx.PutSandbox(last)
	}
	tx.PutSandbox(next)
	return nil
}

// retireLast returns the session's latest sandbox, which is then ready or closed. A run is
// never handed a blank one in its place without hearing of it.
func (r *run) retireLast(ctx context.Context) (last store.Sandbox, err error) {
	var worked bool
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		last, _ = tx.Sandbox(r.plan.Sandbox)
		worked = slices.ContainsFunc(tx.RunEffects(r.key), mayHaveApplied)
		return nil
	})
	if err != nil || last.Phase == wire.PhaseReady || last.Generation == 0 {
		return last, err
	}
	if last.Phase == wire.PhaseClosing {
		if err := r.kill(ctx, &last); errors.Is(err, store.ErrUnavailable) || errors.Is(err, ErrHandBack) {
			return last, err
		} else if err != nil {
			return last, agent.Errorf(agent.CodeSandboxBusy, "the session's last sandbox is not yet confirmed closed: %v", err)
		}
	}
	switch {
	case last.Phase != wire.PhaseClosed:
		return last, agent.Errorf(agent.CodeSandboxFailed, "the session's last sandbox is still %s", last.Phase)
	case last.ID == "":
		return last, nil
	case last.Vanished && !last.Mourned:
		return last, r.mourn(ctx, last)
	case worked: // this run has been reset
		return last, sandboxLost(last)
	}
	return last, r.change(ctx, func(s *state) error {
		s.tell("new sandbox", "The sandbox of this session's earlier runs is gone, with its files. This run has a new one.")
		return nil
	})
}
