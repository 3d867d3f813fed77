package preflight

import (
	"cmp"
	"context"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/builtin"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/replay"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// openReplay takes the place of all other planning, which would open a workspace and start MCP servers.
func (pl *Planner) openReplay(ctx context.Context, r *run.Run) (wire.PreflightOutput, error) {
	p := r.Plan
	from := cmp.Or(p.Request.Replay.FromTurn, 1)
	var past store.Run
	var start store.TurnStart
	err := pl.Runs.Unhindered(ctx, func() error {
		return r.Store.Read(ctx, func(tx *store.Tx) (err error) {
			if past, err = findPastRun(tx, p.Request); err != nil {
				return err
			}
			if start, err = tx.TurnStart(past, from); err != nil {
				return err
			}
			if p.Replay, err = replay.Pin(tx, past, from); err != nil {
				return err
			}
			p.Replay.Todo = builtin.TodoAfter(tx, past.Session, tx.Lineage(past.Session, start.Head), r.Redact)
			return nil
		})
	})
	if err != nil {
		return wire.PreflightOutput{}, err
	}
	pastPlan, err := pl.Runs.PlanAt(ctx, past.Key, from)
	if err != nil {
		return wire.PreflightOutput{}, err
	}

	if err := pl.pinHandoffs(ctx, r, past, pastPlan); err != nil {
		return wire.PreflightOutput{}, err
	}
	sameModel := p.Request.Model == ""
	if err := pl.inherit(ctx, r, pastPlan); err != nil {
		return wire.PreflightOutput{}, err
	}
	if now := pl.Models.ByName[p.Model].Model; sameModel && start.Asked != nil && start.Asked.Form.Model != now {
		p.Warn("turn %d of run %s went to model %s, and the replay asks %s", from, past.ID, start.Asked.Form.Model, now)
	}
	return pl.admit(ctx, r)
}

// pinHandoffs notes the agents to which the record passes the conversation. The replay's model, if it
// names one, stands in for all of them. Its instructions are for the agent that it begins as.
func (pl *Planner) pinHandoffs(ctx context.Context, r *run.Run, past store.Run, first *plan.Plan) error {
	p := r.Plan
	for i, turn := range p.Replay.Turns {
		handoff, handed := past.HandoffAt(turn.Number + 1)
		if !handed || handoff.From != turn.Number+1 {
			continue
		}
		then, err := pl.Runs.PlanAt(ctx, past.Key, handoff.From)
		if err != nil {
			return err
		}
		next := &plan.Plan{Request: p.Request, Limits: p.Limits, Replay: &plan.Replay{RunID: past.ID}}
		if then.Agent() != first.Agent() {
			next.Request.Instructions = ""
		}
		if err := pl.inherit(ctx, pl.Runs.Handle(r.Task, r.Key, next), then); err != nil {
			return err
		}
		p.Origin = new(plan.Origin)
		p.Replay.Turns[i].HandsTo = &plan.RecordedAgent{Name: handoff.Agent, Model: next.Model, System: next.System, Tools: then.Tools, Deferred: then.Deferred}
	}
	return nil
}

// findPastRun refuses another tenant's run as if there were none.
func findPastRun(tx *store.Tx, request agent.Request) (store.Run, error) {
	id := request.Replay.RunID
	past, found := tx.FindLatestRun(text.Printable(id))
	switch {
	case !found || past.Scope.Tenant != request.Scope.Tenant:
		return past, agent.Errorf(agent.CodeNotFound, "the store has no run %.200q of tenant %q", id, request.Scope.Tenant)
	case !tx.Kept(past.Key):
		return past, agent.Errorf(agent.CodeNotFound, "the records of run %q have been deleted", id)
	case past.Live():
		reason := agent.Errorf(agent.CodeSessionBusy, "run %s is live, so its record is not complete; wait for it, or cancel it", id)
		return past, &run.Busy{Reason: reason, Holders: []store.Run{past}}
	}
	return past, nil
}

// inherit gives a replay's plan what the past run's model was shown. It names each thing that it takes,
// so that nothing which could act comes along: no workspace, check, target, role or parent.
func (pl *Planner) inherit(ctx context.Context, r *run.Run, past *plan.Plan) error {
	p := r.Plan
	request := &p.Request
	p.System = past.System
	if request.Instructions != "" {
		var replaced bool
		p.System, replaced = prompt.ReplaceInstructions(past.System, past.Request.Instructions, request.Instructions)
		if !replaced {
			return plan.Invalid("the instructions of run %s cannot be told from the rest of its system prompt", p.Replay.RunID)
		}
	}
	p.Replay.Tools = past.Tools
	p.Deferred = past.Deferred
	if request.Budget == (agent.Budget{}) {
		p.Limits = past.Limits
		p.Timeout = past.Timeout
	}

	request.Hermetic = true // which turns hooks off
	request.Model = cmp.Or(request.Model, past.Model)
	request.Instructions = cmp.Or(request.Instructions, past.Request.Instructions)
	request.Prompt = past.Request.Prompt
	request.Images = past.Request.Images
	request.Attachments = past.Request.Attachments
	request.OutputSchema = past.Request.OutputSchema
	if err := pl.planModel(ctx, r); err != nil {
		return err
	}
	return pl.checkPrices(ctx, r)
}
