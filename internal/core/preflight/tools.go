package preflight

import (
	"context"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/policy"
)

// planTools pins the run's tools and roles.
func (pl *Planner) planTools(ctx context.Context, r *run.Run) error {
	p := r.Plan
	served, err := pl.servedTools(ctx, p)
	if err != nil {
		return err
	}
	all, err := pl.Catalog.External(p)
	if err != nil {
		return err
	}
	pl.warnOfIdleGuards(p, slices.Concat(served, all))
	if !p.WantsNoTools() {
		all = slices.Concat(all, pl.Catalog.Own(r), served)
	}
	if err := p.ChooseTools(all, pl.Catalog.SpecFor(p, plan.ToolSearch), pl.Config.MaxTools); err != nil {
		return err
	}
	if !p.Offers(plan.LoadSkill) {
		p.Skills = nil
	}
	if p.InheritsWork, err = inheritsWork(ctx, r); err != nil {
		return err
	}
	return p.ChooseRoles(ctx, pl.Config)
}

// inheritsWork reports whether the run's session has children that it could merge.
func inheritsWork(ctx context.Context, r *run.Run) (bool, error) {
	if r.Plan.Request.Scope.Session == "" || !r.Plan.HasWorkspace() {
		return false, nil
	}
	return store.Get(ctx, r.Store, func(tx *store.Tx) bool {
		return slices.ContainsFunc(tx.SessionChildren(r.Plan.Session), store.Child.Unmerged)
	})
}

// servedTools asks the MCP servers for their tools, unless the run can have none of them. A server
// that is down fails the run only if it is required, or if the request names one of its tools.
func (pl *Planner) servedTools(ctx context.Context, p *plan.Plan) ([]tools.Tool, error) {
	if p.WantsNoTools() || p.Request.Hermetic {
		return nil, nil
	}
	need := mcp.Need{Named: p.Request.Tools.Only, Only: p.Request.Tools.Only != nil}
	if !need.Only {
		for _, role := range p.Request.Roles {
			need.Named = append(need.Named, role.Tools...)
		}
	}
	listed, err := pl.Catalog.Served(ctx, p.Request.Scope, need)
	if err != nil {
		return nil, agent.Errorf(agent.CodeToolUnavailable, "%v", err)
	}
	for _, cause := range listed.Missing {
		p.Warn("the run lacks the tools of %s", pl.Secrets.Redact(cause.Error()))
	}
	return p.WithUsableSchemas(listed.Tools), nil
}

// planAuthority refuses limits that could not be enforced, rather than pretend.
func (pl *Planner) planAuthority(_ context.Context, r *run.Run) error {
	p := r.Plan
	if err := policy.CheckRules(policy.Rules{Ask: p.Request.Tools.Ask, Deny: p.Request.Tools.Deny}); err != nil {
		return plan.Invalid("tools: %v", err)
	}
	confinement := r.Confinement()
	limitsWrites := p.Writable.Writable != nil
	if p.RunsCommands() && (confinement.Lacking == "" || !limitsWrites) {
		if err := pl.Sites.For(p).CheckCommands(p); err != nil {
			return agent.Errorf(agent.CodeUnenforceable, "%v", err)
		}
	}
	if p.RunsCommands() {
		noteConfinement(p, confinement)
	}
	if err := p.CheckDelivery(r.Rules()); err != nil {
		return err
	}
	if limitsWrites {
		return checkWritableBinds(p, confinement)
	}
	return nil
}

func noteConfinement(p *plan.Plan, confinement site.Confinement) {
	p.Guarantees = confinement.Guarantees
	switch {
	case confinement.Exposure == "":
	case confinement.Lacking != "":
		p.Warn("commands cannot be confined here (%s), so each needs approval unless commands.confine is false", confinement.Lacking)
	default:
		p.Warn("each command needs approval unless commands.accept_open_ports is set: %s", confinement.Exposure)
	}
}

// checkWritableBinds refuses a run with a tool that workspace.writable could not hold back.
func checkWritableBinds(p *plan.Plan, confinement site.Confinement) error {
	if confinement.Lacking != "" && !confinement.HoldsToWriteSet && p.RunsCommands() {
		return agent.Errorf(agent.CodeUnenforceable, "workspace.writable cannot bind commands: %s; leave them out with tools.only", confinement.Lacking)
	}
	for _, spec := range p.Tools {
		if spec.Traits.Ambient && spec.Class != agent.ClassRead {
			return agent.Errorf(agent.CodeUnenforceable, "workspace.writable cannot bind the tool %s; leave it out with tools.only, or set hermetic", spec.Name)
		}
	}
	return nil
}
