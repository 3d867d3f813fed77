package preflight

import (
	"cmp"
	"context"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/models/prompt"
)

func (pl *Planner) planModel(ctx context.Context, r *run.Run) error {
	p := r.Plan
	p.Model = cmp.Or(p.Request.Model, llm.DefaultProfile)
	m, known := pl.Models.ByName[p.Model]
	if !known {
		return plan.Invalid("there is no model profile %q; the worker has: %s. Name one, add it under models, or set RECKON_MODEL on the worker",
			p.Model, plan.Choices(pl.Models.ByName))
	}
	if err := m.CheckFiles(p.Request); err != nil {
		return plan.Invalid("%v", err)
	}
	if _, err := pl.Models.Key(ctx, p.Request.Scope, m); err != nil {
		return agent.Errorf(agent.CodeModelAuth, "%v", err)
	}
	for _, name := range m.Fallback {
		fallback := pl.Models.ByName[name]
		err := fallback.CheckFiles(p.Request)
		if err == nil && !pl.Secrets.HasCredentials() { // That function is asked only for what is used.
			_, err = fallback.Key()
		}
		if err != nil {
			p.Warn("the fallback %s cannot answer: %v", name, err)
		}
	}
	return nil
}

// planWindow warns of a window that is only assumed. It needs the plan's system prompt.
func (pl *Planner) planWindow(ctx context.Context, p *plan.Plan) {
	m := pl.Models.ByName[p.Model]
	if m.NeedsLimits(prompt.Measure(p.Preamble(nil), prompt.Anchor{})) {
		pl.Models.AskLimits(ctx, p.Request.Scope, m)
	}
	if warning := m.Warning(); warning != "" {
		p.Warnings = slices.Insert(p.Warnings, 0, warning)
	}
}

// checkPrices refuses a run under a limit in dollars that one of its models could spend past.
func (pl *Planner) checkPrices(_ context.Context, r *run.Run) error {
	for _, m := range pl.Models.Reachable(r.Plan) {
		if refusal := pl.Models.RequirePrice(r.Plan, m); refusal != nil {
			return refusal
		}
	}
	return nil
}
