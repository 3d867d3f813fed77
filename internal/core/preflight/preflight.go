// Package preflight checks a request against what this worker can enforce, makes the run's plan, and
// has the run admitted. What cannot be served as it is asked for is refused here, before anything acts.
package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/setup"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/skills"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// Planner plans the runs of one worker.
type Planner struct {
	Config       *config.Config
	Secrets      *config.Secrets
	Host         string
	Runs         *run.Keeper
	Catalog      *catalog.Catalog
	Models       *profile.Set
	Sites        *site.Backends
	Repositories *site.Repositories
	Setup        *setup.Setup
	Skills       skills.Finder
	Hooks        *hook.Set
	Cluster      task.Cluster
	Metrics      *telemetry.Metrics
}

// open pins a run's plan and takes its session. A run that has a plan already keeps it.
func (pl *Planner) open(ctx context.Context, t task.Task, in wire.PreflightInput) (_ wire.PreflightOutput, err error) {
	defer func() {
		// A run that is refused here never reaches Finish, which counts the others.
		if _, refused := errors.AsType[*agent.Error](err); refused {
			pl.Metrics.RunEnded(agent.Failed)
		}
	}()
	if in.Cron {
		// Every firing has the first one's key, so the store would take it for a retry of that.
		return wire.PreflightOutput{}, plan.Invalid("a run cannot have a cron schedule; use a Temporal Schedule, which starts a new workflow each time")
	}
	key, err := pl.Runs.KeyFor(ctx, t, in)
	if err != nil {
		return wire.PreflightOutput{}, err
	}
	pinned, err := pl.Runs.FindPlan(ctx, key)
	switch {
	case err != nil:
		return wire.PreflightOutput{}, err
	case pinned != nil:
		return pl.admit(ctx, pl.Runs.Handle(t, key, pinned))
	case in.Delegated:
		return wire.PreflightOutput{}, fmt.Errorf("%w: its store has no such child", task.ErrOtherStore)
	}

	p, err := pl.draft(key, in.Request)
	if err != nil {
		return wire.PreflightOutput{}, err
	}
	if p.Request.Replay != nil {
		return pl.openReplay(ctx, pl.Runs.Handle(t, key, p))
	}
	if p, err = pl.resumeHandoff(ctx, t, key, p); err != nil {
		return wire.PreflightOutput{}, err
	}
	home, err := pl.Sites.For(p).Home(ctx, p)
	if err != nil || home != "" && home != pl.Host {
		return wire.PreflightOutput{Elsewhere: home}, err
	}
	r := pl.Runs.Handle(t, key, p)
	if err := pl.complete(ctx, r); err != nil {
		return wire.PreflightOutput{}, err
	}
	return pl.admit(ctx, r)
}

// draft returns a plan with what follows from the request alone.
func (pl *Planner) draft(key string, raw json.RawMessage) (*plan.Plan, error) {
	sent, err := agent.ParseRequest(raw)
	if err != nil {
		return nil, err
	}
	request, err := plan.ApplyPreset(raw, pl.Config.Agents)
	if err != nil {
		return nil, err
	}
	if string(request.OutputSchema) == "null" {
		request.OutputSchema = nil
	}
	if request.IdempotencyKey != "" && request.Scope.Session == "" {
		return nil, plan.Invalid("idempotency_key needs scope.session; to start a single run only once, repeat its id")
	}
	p := &plan.Plan{Request: request, Digest: wire.RequestDigest(sent), Session: store.SessionID(request.Scope, key)}
	p.Limits, p.Timeout = policy.Limits(request.Budget)
	p.AllowHandoffs(sent)
	return p, nil
}

// complete fills in the rest. Each step builds on those before it.
func (pl *Planner) complete(ctx context.Context, r *run.Run) error {
	steps := []func(context.Context, *run.Run) error{
		pl.planModel,
		checkOutputSchema,
		pl.planWorkspace,
		pl.Skills.Plan,
		pl.planTools,
		pl.planHandoffs,
		pl.planAuthority,
		pl.checkPrices,
	}
	for _, step := range steps {
		if err := step(ctx, r); err != nil {
			return err
		}
	}
	r.Plan.WriteSystemPrompt()
	pl.planWindow(ctx, r.Plan)
	return nil
}

func checkOutputSchema(_ context.Context, r *run.Run) error {
	if wanted := r.Plan.Request.OutputSchema; len(wanted) > 0 {
		if _, err := schema.Compile(wanted); err != nil {
			return plan.Invalid("output_schema is not a usable JSON Schema: %v", err)
		}
	}
	return nil
}

func (pl *Planner) planWorkspace(ctx context.Context, r *run.Run) error {
	if r.Plan.HasWorkspace() {
		return nil // a handoff's plan comes with the run's
	}
	if git := r.Plan.Git(); git != nil {
		if err := pl.Repositories.Check(*git); err != nil {
			return plan.Invalid("workspace.git: %v", err)
		}
	}
	return pl.Sites.For(r.Plan).Plan(ctx, r.Plan)
}

// admit takes the run's session, and tells the workflow what it needs to know.
func (pl *Planner) admit(ctx context.Context, r *run.Run) (wire.PreflightOutput, error) {
	inherited, err := r.Admit(ctx)
	// A run that is over, or has a gap, is opened all the same: its next step then finds its end.
	if err != nil && !errors.Is(err, store.ErrEnded) && !errors.Is(err, store.ErrBehind) {
		return wire.PreflightOutput{}, err
	}
	const mostWarnings = 10
	p := r.Plan
	out := wire.PreflightOutput{
		Ref:           wire.Ref{Key: r.Key, Store: r.Store.ID},
		Scope:         p.Request.Scope,
		Metadata:      p.Request.Metadata,
		Summary:       text.Line(r.Redact(p.Request.Prompt), 200),
		Timeout:       p.Timeout,
		Deadline:      p.Request.Budget.Deadline,
		OnUnknown:     p.Request.OnUnknown,
		Agent:         p.Request.Agent,
		Heartbeat:     time.Duration(pl.Config.HeartbeatTimeout),
		Host:          p.Host,
		URL:           pl.Config.HTTP.RunURL(r.Task.WorkflowID),
		Webhook:       pl.Config.Webhook.URL != "" && p.Replay == nil,
		Warnings:      slices.Clone(p.Warnings[:min(len(p.Warnings), mostWarnings)]),
		Guarantees:    p.Guarantees,
		Inherited:     inherited,
		BeforeCompact: p.HookCalls(pl.Hooks, 0, agent.HookPreCompact),
		AfterCompact:  p.HookCalls(pl.Hooks, 0, agent.HookPostCompact),
		AfterBatch:    p.HookCalls(pl.Hooks, 0, agent.HookPostToolBatch),
	}
	warning := pl.Cluster.IndexWarning(ctx)
	out.Indexed = warning == ""
	if warning != "" {
		out.Warnings = append(out.Warnings, warning)
	}
	if p.Parent != "" {
		return out, nil
	}
	readying, err := pl.Setup.Calls(ctx, r)
	out.Calls = append(p.HookCalls(pl.Hooks, 0, agent.HookUserPromptSubmit), readying...)
	return out, err
}
