package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// Preflight refuses a request that cannot be served as it asks, and otherwise pins its plan and
// takes its session. A run that has a plan already keeps it.
func (e *Engine) Preflight(ctx context.Context, task Task, in wire.PreflightInput) (_ wire.PreflightOutput, err error) {
	defer func() {
		// A run that is refused here never reaches Finish, which counts the others.
		if _, refused := errors.AsType[*agent.Error](err); refused {
			e.Metrics.RunEnded(agent.Failed)
		}
	}()
	if in.Cron {
		// Every firing has the first one's key, so the store would take it for a retry of that.
		return wire.PreflightOutput{}, invalid("a run cannot have a cron schedule; use a Temporal Schedule, which starts a new workflow each time")
	}
	if in.Key, err = e.rejoin(ctx, task, in); err != nil {
		return wire.PreflightOutput{}, err
	}
	p, err := e.loadPlan(ctx, in.Key)
	if err != nil {
		return wire.PreflightOutput{}, err
	}
	r := &run{e, task, in.Key, p}
	if p == nil && in.Delegated {
		return wire.PreflightOutput{}, fmt.Errorf("%w: its store has no such child", ErrOtherStore)
	}
	if p == nil {
		request, err := e.applyPreset(in.Request)
		if err != nil {
			return wire.PreflightOutput{}, err
		}
		if string(request.OutputSchema) == "null" {
			request.OutputSchema = nil
		}
		r.plan = &plan{Request: request, Session: store.SessionID(request.Scope, in.Key)}
		if sent, err := agent.ParseRequest(in.Request); err == nil {
			r.plan.Digest = wire.RequestDigest(sent)
		}
		if host, err := r.homeHost(ctx); err != nil || host != e.Host {
			return wire.PreflightOutput{Elsewhere: host}, err
		}
		r.plan.Limits, r.plan.Timeout = policy.Limits(request.Budget)
		for _, step := range []func(context.Context) error{r.planModel, r.planOutput, r.planWorkspace, r.planSkills, r.planTools, r.planAuthority, r.planCost} {
			if err := step(ctx); err != nil {
				return wire.PreflightOutput{}, err
			}
		}
		r.plan.writeSystemPrompt()
		r.planWindow(ctx)
	}
	inherited, err := r.admit(ctx)
	// A run that is over, or has a gap, is opened all the same: its next step then finds its end.
	if err != nil && !errors.Is(err, store.ErrEnded) && !errors.Is(err, store.ErrBehind) {
		return wire.PreflightOutput{}, err
	}
	return r.opened(ctx, inherited)
}

func invalid(format string, args ...any) error {
	return agent.Errorf(agent.CodeInvalidRequest, format, args...)
}

func choices[V any](named map[string]V) string {
	return cmp.Or(strings.Join(slices.Sorted(maps.Keys(named)), ", "), "none")
}

// applyPreset lays a request over the preset that it names. The preset's rules stay in force.
func (e *Engine) applyPreset(raw json.RawMessage) (agent.Request, error) {
	request, err := agent.ParseRequest(raw)
	if err != nil || request.Agent == "" {
		return request, err
	}
	preset, known := e.Config.Agents[request.Agent]
	if !known {
		return request, invalid("there is no agent %q; the worker has: %s", request.Agent, choices(e.Config.Agents))
	}
	var merged agent.Request
	_ = json.Unmarshal(mustJSON(preset), &merged)
	// Decoding into a list of structs would blend the elements.
	if request.Checks != nil {
		merged.Checks = nil
	}
	if request.Attachments != nil {
		merged.Attachments = nil
	}
	if request.Roles != nil {
		merged.Roles = nil
	}
	_ = json.Unmarshal(mustJSON(request), &merged)
	merged.Agent = ""
	merged.Tools.Ask, merged.Tools.Deny = slices.Concat(preset.Tools.Ask, request.Tools.Ask), slices.Concat(preset.Tools.Deny, request.Tools.Deny)
	return recheck(merged)
}

func (r *run) planOutput(context.Context) error {
	if wanted := r.plan.Request.OutputSchema; len(wanted) > 0 {
		if _, err := schema.Compile(wanted); err != nil {
			return invalid("output_schema is not a usable JSON Schema: %v", err)
		}
	}
	return nil
}

func (p *plan) writeSystemPrompt() {
	shown := slices.DeleteFunc(slices.Clone(p.Tools), func(s tools.Spec) bool { return slices.Contains(p.Deferred, s.Name) })
	root := p.Root
	if p.Sandbox != "" {
		root = "~/workspace"
	}
	p.System = prompt.System(prompt.Sections{
		Instructions: p.Request.Instructions, Root: root, Tools: shown, Skills: p.Skills, Roles: p.Roles,
		Targets: p.Request.Targets, Checks: p.Request.Checks, Writable: p.Writable.Writable,
		Plan: p.Request.Tools.Plan, Fills: p.fillsTargets(), Schema: string(p.Request.OutputSchema), Deferred: len(p.Deferred),
	})
}

func (r *run) opened(ctx context.Context, inherited []string) (wire.PreflightOutput, error) {
	p, request := r.plan, r.plan.Request
	o := wire.PreflightOutput{
		Ref: wire.Ref{Key: r.key, Store: r.Store.ID}, Scope: request.Scope, Metadata: request.Metadata,
		Summary: text.Line(r.Redact(request.Prompt), 200), Timeout: p.Timeout, Deadline: request.Budget.Deadline,
		OnUnknown: request.OnUnknown, Host: p.Host, Webhook: r.Config.Webhook.URL != "",
		Warnings: slices.Clone(p.Warnings[:min(len(p.Warnings), 10)]), Inherited: inherited,
		BeforeCompact: r.hookCalls(0, agent.HookPreCompact), AfterCompact: r.hookCalls(0, agent.HookPostCompact),
	}
	if warning := r.Cluster.Unindexed(ctx); warning != "" {
		o.Warnings = append(o.Warnings, warning)
	} else {
		o.Indexed = true
	}
	if p.Parent != "" {
		return o, nil
	}
	setup, err := r.workspaceCalls(ctx)
	o.Calls = append(r.hookCalls(0, agent.HookUserPromptSubmit), setup...)
	return o, err
}
