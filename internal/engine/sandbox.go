package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/crashpoint"
	"github.com/reckon/reckon/internal/e2b"
	"github.com/reckon/reckon/internal/effect"
	"github.com/reckon/reckon/internal/remote"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
)

// Keys of the metadata that ties a sandbox to its deployment, its session and its creation.
const (
	labelStore      = "reckon_store"
	labelSession    = "reckon_session"
	labelGeneration = "reckon_generation"
	labelCreation   = "reckon_creation"
)

func (e *Engine) provider(name string) (agent.SandboxProvider, error) {
	if provider, added := e.Sandboxes[name]; added {
		return provider, nil
	}
	if name != "e2b" {
		return nil, fmt.Errorf("there is no sandbox provider %q", name)
	}
	return e.e2b()
}

func (e *Engine) lease() time.Duration {
	return time.Duration(cmp.Or(e.Config.E2B.Lease, e2b.DefaultLease))
}

func (r *run) planSandbox() (err error) {
	p, w := r.plan, r.plan.Request.Workspace
	if _, err := r.provider(w.Sandbox); err != nil {
		return invalid("workspace.sandbox: %v", err)
	}
	if w.Root != "" || w.Host != "" || w.Exact {
		return agent.Errorf(agent.CodeUnenforceable, "workspace.root, host and exact do not apply to a remote sandbox")
	}
	p.Sandbox, p.Writable.Writable = p.Session, slices.Clone(w.Writable)
	for i, name := range w.Writable {
		if p.Writable.Writable[i], err = workspace.Clean("/", name); err != nil || path.IsAbs(name) {
			return invalid("workspace.writable: %q must be a relative path inside the workspace", name)
		} else if strings.HasSuffix(name, "/") {
			p.Writable.Writable[i] += "/"
		}
	}
	for i, name := range p.Request.Targets {
		if p.Request.Targets[i], err = workspace.Clean("/", name); err != nil || path.IsAbs(name) || !p.Writable.Allows(p.Request.Targets[i]) {
			return invalid("target %q must be a writable, relative path inside the workspace", name)
		}
	}
	return nil
}

func (r *run) tend(ctx context.Context) error {
	return r.Cluster.Tend(ctx, wire.Tending{Session: r.plan.Sandbox, Store: r.Store.ID})
}

func (e *Engine) sandbox(ctx context.Context, session string) (store.Sandbox, error) {
	return store.Get(ctx, e.Store, func(tx *store.Tx) store.Sandbox {
		s, _ := tx.Sandbox(session)
		return s
	})
}

// changeSandbox changes a sandbox's record, unless a later generation has replaced it.
func (e *Engine) changeSandbox(ctx context.Context, s *store.Sandbox, change func(*store.Tx)) error {
	return e.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(s.Session)
		if now, _ := tx.Sandbox(s.Session); now.Generation == s.Generation {
			*s = now
			change(tx)
			tx.PutSandbox(*s)
		}
		return nil
	})
}

// createSandbox is the effect that gives a session its sandbox. As an effect it is sent once,
// and one whose outcome is lost parks this run and every later one until a person decides.
func (r *run) createSandbox() tools.Tool {
	name := r.plan.Request.Workspace.Sandbox
	return tools.Tool{
		Spec: tools.Spec{Class: agent.ClassEffect, Timeout: 2 * time.Minute},
		Prepare: func(ctx context.Context, call tools.Call) (tools.Action, error) {
			provider, err := r.provider(name)
			if err != nil {
				return tools.Action{}, fmt.Errorf("%w: %w", ErrHandBack, err)
			}
			last, err := r.retireLast(ctx, provider)
			if err != nil {
				return tools.Action{}, err
			}
			next := store.Sandbox{
				Session: r.plan.Sandbox, Generation: last.Generation + 1, Phase: wire.PhaseCreating,
				Provider: name, Binding: provider.Binding(), Effect: call.Key, RunKey: r.key, Charged: time.Now(),
			}
			if last.Phase == wire.PhaseReady {
				if last.Provider != name || last.Binding != next.Binding {
					return tools.Action{}, agent.Errorf(agent.CodeSandboxFailed, "the session's sandbox was made as %q, and the worker would now make %q; `reckon sandbox close` it first", last.Binding, next.Binding)
				}
				return tools.Action{Do: func(ctx context.Context) (tools.Result, error) {
					_ = r.tend(ctx) // entering the sandbox does so again
					return tools.Result{Text: last.ID, Harmless: true}, nil
				}}, nil
			}
			next.Metadata = map[string]string{
				labelStore: r.Store.ID, labelSession: next.Session, labelGeneration: strconv.Itoa(next.Generation),
				labelCreation: text.Digest(fmt.Sprint(call.Key, call.Attempt))[:24],
			}
			return tools.Action{Intent: mustJSON(next), Do: func(ctx context.Context) (tools.Result, error) { return r.create(ctx, provider, next) }}, nil
		},
		// A listing proves nothing either way, so it only gives a person candidates.
		Probe: func(ctx context.Context, _ tools.Call, intent json.RawMessage) (tools.Finding, error) {
			var s store.Sandbox
			if intent == nil {
				return tools.Finding{Proof: agent.ProofNotApplied}, nil
			} else if err := json.Unmarshal(intent, &s); err != nil {
				return tools.Finding{}, err
			}
			candidates, err := r.candidates(ctx, s)
			return tools.Finding{Candidates: candidates}, errors.Join(err, r.tend(ctx))
		},
	}
}

// create goes on when the run is canceled: only its answer lets the owner close what it made.
func (r *run) create(ctx context.Context, provider agent.SandboxProvider, s store.Sandbox) (tools.Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 90*time.Second)
	defer cancel()
	if err := r.tend(ctx); err != nil {
		return tools.Result{}, fmt.Errorf("%w: the sandbox's owner could not be started: %w", agent.ErrRejected, err)
	}
	id, err := provider.Create(ctx, s.Metadata, r.lease())
	crashpoint.At("mid-act")
	if !errors.Is(err, agent.ErrRejected) && errors.Is(err, agent.ErrFailed) {
		err = errors.New(err.Error()) // a create that failed may still have left a sandbox
	}
	return tools.Result{Text: id}, err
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
func (r *run) retireLast(ctx context.Context, provider agent.SandboxProvider) (store.Sandbox, error) {
	last, err := r.sandbox(ctx, r.plan.Sandbox)
	if err == nil && last.Phase == wire.PhaseClosing {
		if err = provider.Kill(ctx, last.ID); err == nil {
			err = r.changeSandbox(ctx, &last, func(*store.Tx) { last.Phase = wire.PhaseClosed })
		}
	}
	switch {
	case err != nil || last.Phase == wire.PhaseReady || last.Generation == 0:
		return last, err
	case last.Phase != wire.PhaseClosed:
		return last, agent.Errorf(agent.CodeSandboxFailed, "the session's last sandbox is still %s", last.Phase)
	case last.Vanished && !last.Mourned:
		return last, r.mourn(ctx, last)
	case last.ID == "":
		return last, nil
	}
	return last, r.change(ctx, func(s *state) error {
		s.tell("new sandbox", "The sandbox of this session's earlier runs is gone, with its files. This run has a new one.")
		return nil
	})
}

// mourn records that a sandbox has vanished, and returns the error that says so.
func (r *run) mourn(ctx context.Context, s store.Sandbox) error {
	if err := r.changeSandbox(ctx, &s, func(*store.Tx) { s.Phase, s.Vanished, s.Mourned = wire.PhaseClosed, true, true }); err != nil {
		return err
	}
	return agent.Errorf(agent.CodeSandboxLost, "sandbox %s is gone, and its files with it; the session's next run gets a new one", s.ID)
}

// enterSandbox opens the run's remote workspace, and resumes it if it was paused.
func (r *run) enterSandbox(ctx context.Context) (*remote.Workspace, error) {
	s, err := r.sandbox(ctx, r.plan.Sandbox)
	switch {
	case err != nil:
		return nil, err
	case s.Vanished:
		return nil, r.mourn(ctx, s)
	case s.Phase != wire.PhaseReady:
		return nil, agent.Errorf(agent.CodeSandboxLost, "the session's sandbox is %s", cmp.Or(s.Phase, "missing"))
	}
	provider, err := r.provider(s.Provider)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrHandBack, err)
	}
	if s.Paused {
		if err = provider.Resume(ctx, s.ID, r.lease()); err == nil {
			err = errors.Join(r.changeSandbox(ctx, &s, func(*store.Tx) { s.Paused, s.Charged = false, time.Now() }), r.tend(ctx))
		}
	}
	var opened *remote.Workspace
	options := remote.Options{Env: r.Config.Commands.Env, Writable: r.plan.Writable.Writable}
	for try := 0; err == nil && opened == nil; try++ {
		if opened, err = remote.Open(ctx, provider.Open(s.ID), options); err != nil && try == 0 {
			err = provider.Resume(ctx, s.ID, r.lease())
		}
	}
	if errors.Is(err, agent.ErrSandboxNotFound) {
		return nil, r.mourn(ctx, s)
	} else if err != nil && !errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil {
		return nil, agent.Errorf(agent.CodeSandboxFailed, "sandbox %s cannot be reached: %v", s.ID, err)
	}
	return opened, err
}

func (e *Engine) candidates(ctx context.Context, s store.Sandbox) (ids []string, err error) {
	provider, err := e.provider(s.Provider)
	if err != nil {
		return nil, err
	}
	listed, err := provider.List(ctx, s.Metadata)
	for _, info := range listed {
		ids = append(ids, info.ID)
	}
	slices.Sort(ids)
	return ids, err
}

// verifyAdoption takes a person's id as a candidate, which the provider must bear out.
func (e *Engine) verifyAdoption(ctx context.Context, create store.Effect, id string) error {
	var s store.Sandbox
	if err := json.Unmarshal(create.Intent, &s); err != nil {
		return agent.Errorf(agent.CodeConflict, "the record names no creation: %v", err)
	}
	provider, err := e.provider(s.Provider)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrHandBack, err)
	}
	info, err := provider.Get(ctx, id)
	maps.DeleteFunc(info.Metadata, func(key, _ string) bool { return s.Metadata[key] == "" })
	switch {
	case err != nil:
		return agent.Errorf(agent.CodeConflict, "the provider does not show sandbox %q: %v", id, err)
	case !maps.Equal(info.Metadata, s.Metadata):
		return agent.Errorf(agent.CodeConflict, "sandbox %s was not made by this create", id)
	case info.Paused:
		return agent.Errorf(agent.CodeConflict, "sandbox %s is not running", id)
	}
	return nil
}
