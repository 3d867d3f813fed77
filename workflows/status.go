package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/wire/details"
)

func (r *run) allPending() []agent.Pending {
	all := append([]agent.Pending{}, r.pending...)
	for _, w := range r.waits {
		// One whose look has put it in doubt is shown as that.
		if !slices.ContainsFunc(r.pending, func(p agent.Pending) bool { return p.ID == w.pending.ID }) {
			all = append(all, w.pending)
		}
	}
	for _, child := range r.Children {
		all = append(all, child.Pending...)
	}
	return all
}

// awaitedOutage returns the run's own outage, or that of a child while the run waits for children.
func (r *run) awaitedOutage() *agent.Outage {
	outage := r.outage
	for _, child := range r.Children {
		if outage == nil && r.awaiting > 0 {
			outage = child.Outage
		}
	}
	return outage
}

func (r *run) status(ctx workflow.Context) agent.Status {
	s := agent.Status{
		RunID:    runID(ctx),
		State:    r.state(),
		Turn:     r.Step,
		Usage:    r.Usage,
		Result:   r.result,
		Refusals: append([]agent.Refusal{}, r.Refusals...),
		Pending:  r.allPending(),
		Scope:    r.Opened.Scope,
		Metadata: r.Opened.Metadata,
		Host:     r.Opened.Host,
		Started:  r.Started,
		Warnings: r.Opened.Warnings,
		Outage:   r.awaitedOutage(),

		Guarantees: r.Opened.Guarantees,
	}
	if r.result != nil {
		s.Pending = []agent.Pending{}
	}
	return s
}

func (r *run) state() agent.State {
	pending := r.allPending()
	waitsFor := func(kinds ...agent.PendingKind) bool {
		return slices.ContainsFunc(pending, func(p agent.Pending) bool { return slices.Contains(kinds, p.Kind) })
	}
	switch {
	case r.result != nil:
		return agent.StateDone
	case waitsFor(agent.PendingEffect, agent.PendingSandbox):
		return agent.StateNeedsReconciliation
	case waitsFor(agent.PendingApproval, agent.PendingQuestion):
		return agent.StateNeedsApproval
	case r.awayFrom > 0:
		return agent.StateWaitingForHost
	case r.awaitedOutage() != nil:
		return agent.StateWaitingForModel
	case r.round.waitsForTools(), r.awaiting > 0 && waitsFor(agent.PendingTool):
		return agent.StateWaitingForTool
	}
	return agent.StateRunning
}

// warn adds to the warnings of the status. It schedules nothing, so any release can replay it.
func (r *run) warn(_ workflow.Context, warning string) {
	const most = 20
	if len(r.Opened.Warnings) < most && !slices.Contains(r.Opened.Warnings, warning) {
		r.Opened.Warnings = append(r.Opened.Warnings, warning)
	}
}

// showDetails schedules nothing.
func (r *run) showDetails(ctx workflow.Context) {
	s := r.status(ctx)
	if !r.JustRefused {
		s.Refusals = nil
	}
	workflow.SetCurrentDetails(ctx, details.Page{Task: r.Opened.Summary, URL: r.Opened.URL, Status: s, Decisions: r.Decisions}.Markdown())
}

// publish shows a change of state to Temporal's UI and lists, and to the run's parent. It adds
// nothing to the history on an ordinary turn.
func (r *run) publish(ctx workflow.Context) {
	s := r.status(ctx)
	r.showDetails(ctx)
	state := fmt.Sprint(s.State, s.Host, r.Opened.Ref)
	for _, p := range s.Pending {
		state += fmt.Sprint(p.ID, p.Digest, p.Candidates)
	}
	if state == r.published && s.State != agent.StateDone {
		return
	}
	r.published = state
	if r.Parent != "" && r.result == nil {
		ctx, _ := workflow.NewDisconnectedContext(ctx)
		r.tellParent(ctx, wire.ChildNews{ID: s.RunID, Pending: s.Pending, Outage: s.Outage})
	}
	if s.Result != nil {
		s.Result = &agent.Result{
			RunID:       s.RunID,
			Outcome:     s.Result.Outcome,
			SideEffects: s.Result.SideEffects,
			Retryable:   s.Result.Retryable,
			Error:       s.Result.Error,
			Truncated:   true,
		}
	}
	// A memo is for lists, and must stay small.
	s.Pending = slices.Clone(s.Pending[:min(len(s.Pending), 8)])
	for i, p := range s.Pending {
		if p.Kind == agent.PendingTool {
			s.Pending[i].Arguments = text.Ends(p.Arguments, 1<<10)
		}
	}
	logFailure(ctx, "the status was not put in the memo", workflow.UpsertMemo(ctx, map[string]any{wire.MemoStatus: s}))
	if r.Opened.Indexed {
		logFailure(ctx, "the search attributes were not set", workflow.UpsertTypedSearchAttributes(ctx, attributes(s)...))
	}
}

func attributes(s agent.Status) (updates []temporal.SearchAttributeUpdate) {
	set := func(name, value string) {
		if value != "" {
			updates = append(updates, temporal.NewSearchAttributeKeyKeyword(name).ValueSet(value))
		}
	}
	set(wire.AttributeState, string(s.State))
	set(wire.AttributeTenant, s.Scope.Tenant)
	set(wire.AttributeSession, s.Scope.Session)
	set(wire.AttributeHost, s.Host)
	if s.Result != nil {
		set(wire.AttributeOutcome, string(s.Result.Outcome))
	}
	return updates
}
