package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

const (
	maxDescriptionBytes = 1 << 10
	// handoffTimeout allows for the MCP servers that must list the next agent's tools.
	handoffTimeout = 2 * time.Minute
)

// resumeHandoff checks a draft's handoffs. If the session has been handed to one of the agents that
// they lead to, it returns the draft for that agent instead.
func (pl *Planner) resumeHandoff(ctx context.Context, t task.Task, key string, p *plan.Plan) (*plan.Plan, error) {
	reachable := p.ReachableAgents(pl.Config.Agents)
	if len(reachable) == 0 {
		return p, nil
	}
	for _, name := range reachable {
		if err := p.CheckHandoff(name, pl.Config.Agents); err != nil {
			return nil, err
		}
	}
	last, err := store.Get(ctx, pl.Runs.Handle(t, key, p).Store, func(tx *store.Tx) string {
		session, _ := tx.FindSession(p.Session)
		return session.Agent
	})
	if err != nil || !slices.Contains(reachable, last) {
		return p, err
	}
	next, err := p.ForHandoff(last, pl.Config.Agents)
	if err != nil {
		return nil, err
	}
	next.Warnings = p.Warnings
	return next, nil
}

// planHandoffs gives the tool to an agent that has no others, too.
func (pl *Planner) planHandoffs(_ context.Context, r *run.Run) error {
	p := r.Plan
	switch {
	case len(p.HandoffTargets()) == 0:
	case !pl.Catalog.Traits(wire.Call{Kind: wire.KindTool, Tool: plan.Handoff}).Handoff:
		return plan.Invalid("handoffs needs the tool name %q, which one of the worker's own tools has; rename that", plan.Handoff)
	case !p.Offers(plan.Handoff):
		p.Tools = append(p.Tools, pl.Catalog.SpecFor(p, plan.Handoff))
	}
	return nil
}

type handoffInput struct {
	Agent string `json:"agent"`
}

// HandoffTool passes a run's conversation to another preset, whose plan it makes as preflight would.
func (pl *Planner) HandoffTool(r *run.Run) tools.Tool {
	targets := r.Plan.HandoffTargets()
	return tools.Tool{
		Spec: tools.Spec{
			Definition: pl.defineHandoff(targets),
			Class:      agent.ClassRead,
			Timeout:    handoffTimeout,
			// Skills, and whether commands can be confined, are known only on the workspace's host.
			InWorkspace: r.Plan.Root != "",
			Traits:      tools.Traits{Own: true, Exact: true, Steers: true, Handoff: true},
		},
		Unfit: len(targets) == 0,
		Prepare: tools.Direct(func(ctx context.Context, call tools.Call, in handoffInput) (tools.Result, error) {
			next, err := pl.planNext(ctx, r, in.Agent)
			if err != nil {
				return tools.Result{}, err
			}
			said := fmt.Sprintf("The conversation is handed to the agent %q, which writes the next reply.", in.Agent)
			return tools.Result{Text: said}, r.HandOff(ctx, call.Key, next)
		}),
	}
}

func (pl *Planner) planNext(ctx context.Context, r *run.Run, name string) (*plan.Plan, error) {
	next, err := r.Plan.ForHandoff(name, pl.Config.Agents)
	if err == nil {
		err = pl.complete(ctx, pl.Runs.Handle(r.Task, r.Key, next))
	}
	if err == nil && next.AwaitsSkills {
		next, err = pl.Skills.Complete(ctx, pl.Runs.Handle(r.Task, r.Key, next))
	}
	// What would refuse a request must not end a run that can go on as it is.
	if refusal, refused := errors.AsType[*agent.Error](err); refused {
		return nil, fmt.Errorf("agent %q cannot take over, so the conversation stays with you: %s", name, refusal.Reason)
	}
	return next, err
}

func (pl *Planner) defineHandoff(targets []string) chat.Definition {
	description := "Pass the conversation to another agent, which sees all of it and answers in your place. The agents:"
	for _, name := range targets {
		description += "\n- " + name
		if about := pl.Config.Agents[name].Description; about != "" {
			description += ": " + text.Line(about, maxDescriptionBytes)
		}
	}
	const schema = `{"type":"object","properties":{"agent":{"type":"string","enum":%s}},"required":["agent"]}`
	names := plainjson.Must(append([]string{}, targets...))
	return chat.Definition{Name: plan.Handoff, Description: description, Schema: fmt.Appendf(nil, schema, names)}
}
