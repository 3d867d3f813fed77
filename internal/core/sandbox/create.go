package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// probePatience leaves a probe that has asked under the key the time to list candidates.
const probePatience = 20 * time.Second

// Chore is the effect that gives a session its sandbox. As an effect it happens once, and one whose
// outcome cannot be learned parks this run and every later one until a person decides.
func (m *Manager) Chore() catalog.Chore {
	return catalog.Chore{
		Kind: wire.KindSandbox,
		Tool: func(r *run.Run, _ wire.Call) tools.Tool {
			c := creator{manager: m, run: r}
			return tools.Tool{Spec: tools.Spec{Class: agent.ClassEffect, Timeout: 2 * time.Minute}, Prepare: c.prepare, Probe: c.probe}
		},
		WithClaim: recordCreation,
		Failure:   agent.CodeSandboxFailed,
	}
}

// creator makes one run's sandbox.
type creator struct {
	manager *Manager
	run     *run.Run
}

var alreadyThere = tools.Result{Text: "The session has a sandbox already.", Harmless: proof.NothingHappened(proof.NothingToChange)}

func (c creator) prepare(ctx context.Context, call tools.Call) (tools.Action, error) {
	session := c.run.Plan.Sandbox
	name := c.run.Plan.Request.Workspace.Sandbox
	service, err := c.manager.Providers.need(name)
	if err != nil {
		return tools.Action{}, err
	}
	last, err := c.retireLast(ctx)
	if err != nil {
		return tools.Action{}, err
	}
	if last.Phase == wire.PhaseReady {
		keep := func(ctx context.Context) (tools.Result, error) {
			c.manager.nudgeOwner(ctx, session)
			return alreadyThere, nil
		}
		return tools.Action{Do: keep}, checkBinding(last, name, service)
	}
	generation := last.Generation + 1
	_, takesKeys := service.(keyed)
	next := store.Sandbox{
		Session:    session,
		Generation: generation,
		Phase:      wire.PhaseCreating,
		Provider:   name,
		Binding:    service.Binding(),
		Keyed:      takesKeys,
		Effect:     call.Key,
		RunKey:     c.run.Key,
		Charged:    time.Now(),
		Metadata: map[string]string{
			labelStore:      c.run.Store.ID,
			labelSession:    session,
			labelGeneration: strconv.Itoa(generation),
			labelCreation:   text.Digest(fmt.Sprint(call.Key, call.Attempt))[:24],
		},
	}
	c.manager.noteLease(&next)
	create := func(ctx context.Context) (tools.Result, error) { return c.create(ctx, service, next) }
	return tools.Action{Intent: plainjson.Must(next), Do: create}, nil
}

// create goes on when the run is canceled: only its answer lets the owner close what it made.
func (c creator) create(ctx context.Context, service agent.SandboxProvider, box store.Sandbox) (tools.Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 90*time.Second)
	defer cancel()
	if err := c.manager.startOwner(ctx, box.Session); err != nil {
		return effect.Failure(agent.Errorf(agent.CodeSandboxBusy, "the sandbox's owner could not be started: %v", err), proof.Rejected), nil
	}
	id, err := c.manager.send(ctx, service, box)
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

// probe asks under the create's key. Failing that it only gives a person candidates, since a listing proves nothing either way.
func (c creator) probe(ctx context.Context, _ tools.Call, intent json.RawMessage) (tools.Finding, error) {
	if intent == nil {
		return tools.Finding{Applied: true, Result: alreadyThere}, nil
	}
	var box store.Sandbox
	if err := json.Unmarshal(intent, &box); err != nil {
		return tools.Finding{}, err
	}
	service, err := c.manager.Providers.need(box.Provider)
	if err != nil {
		return tools.Finding{}, err
	}
	asking, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	if id, found := c.manager.askAgain(asking, service, box); found {
		c.manager.nudgeOwner(ctx, box.Session)
		return tools.Finding{Applied: true, Result: tools.Result{Text: id}}, nil
	}
	candidates, err := c.manager.candidates(ctx, box)
	return tools.Finding{Candidates: candidates}, errors.Join(err, c.manager.startOwner(ctx, box.Session))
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
	if last, made := tx.FindSandbox(next.Session); made {
		if last.Generation >= next.Generation {
			return effect.ErrLost
		}
		last.Phase = wire.PhaseClosed // until now it followed its effect, whose id the new one may share
		tx.PutSandbox(last)
	}
	tx.PutSandbox(next)
	return nil
}

// retireLast returns the session's latest sandbox, which is then ready or closed. A run is
// never handed a blank one in its place without hearing of it.
func (c creator) retireLast(ctx context.Context) (store.Sandbox, error) {
	var last store.Sandbox
	var made, worked bool
	err := c.run.Store.Read(ctx, func(tx *store.Tx) error {
		last, made = tx.FindSandbox(c.run.Plan.Sandbox)
		worked = slices.ContainsFunc(tx.RunEffects(c.run.Key), effect.MayHaveApplied)
		return nil
	})
	if err != nil || !made || last.Phase == wire.PhaseReady {
		return last, err
	}
	if last.Phase == wire.PhaseClosing {
		err := c.manager.Kill(ctx, &last)
		if errors.Is(err, store.ErrUnavailable) || errors.Is(err, task.ErrHandBack) && !errors.Is(err, ErrOtherEndpoint) {
			return last, err
		}
		if err != nil {
			return last, agent.Errorf(agent.CodeSandboxBusy, "the session's last sandbox is not yet confirmed closed: %v", err)
		}
	}
	switch {
	case last.Phase != wire.PhaseClosed:
		return last, agent.Errorf(agent.CodeSandboxFailed, "the session's last sandbox is still %s", last.Phase)
	case last.ID == "":
		return last, nil
	case last.Vanished && !last.LossReported:
		return last, c.manager.reportLost(ctx, last)
	case worked: // this run has been reset
		return last, errLost(last)
	}
	return last, c.run.Tell(ctx, "new sandbox", "The sandbox of this session's earlier runs is gone, with its files. This run has a new one.")
}
