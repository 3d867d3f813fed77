package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/policy"
)

// A person who approves a call may replace its arguments. The edit is judged twice. At the decision
// a refusal leaves the approval pending, so that they can try again. At the dispatch, which has the
// last word, a refusal answers the call.

// VetEdit refuses an edit of a pending approval that the dispatch would refuse, as far as that can
// be told without acting: hooks that act are not asked, and a sandbox is not woken. If another host
// has the workspace it returns that host, unless it is away.
func (d *Dispatcher) VetEdit(ctx context.Context, q store.Question, edited agent.Arguments, hostAway bool) (elsewhere string, err error) {
	r, err := d.Runs.Visit(ctx, q.RunKey)
	if err != nil {
		return "", err
	}
	r.Task.WorkflowID = q.Pending.RunID
	a := &attempt{dispatcher: d, run: r, call: *q.Call, id: q.Call.ID(r.Key), vetting: true}
	defer a.closeSite()
	if a.call.InWorkspace && r.Plan.Host != "" && r.Plan.Host != d.Host && !hostAway {
		return r.Plan.Host, nil
	}
	if a.record, err = store.Get(ctx, d.Store, func(tx *store.Tx) store.Run { return tx.Run(r.Key) }); err != nil {
		return "", err
	}
	a.applyEdit(edited)
	spec, _ := r.Plan.Spec(a.call.Tool) // nobody is asked about a tool that the run lacks
	if err := r.Plan.CheckArguments(spec, a.arguments); err != nil {
		return "", agent.Errorf(agent.CodeMalformed, "invalid arguments for %s: %v", spec.Name, err)
	}
	if r.Plan.Host == d.Host {
		_ = a.openSite(ctx) // the dispatch judges what needs a workspace that cannot be opened now
	}
	// The tool's own rule can only ask, so this worker need not have the tool.
	err = a.judgeEdit(ctx, tools.Tool{Spec: spec})
	if err == nil || ctx.Err() != nil || errors.Is(err, store.ErrUnavailable) {
		return "", cmp.Or(ctx.Err(), err)
	}
	return "", agent.Errorf(agent.CodeUnauthorized, "the edited call is refused, and the approval still waits: %v", err)
}

// heedEdit makes an approval's arguments the call's, if it has any, and judges them.
func (a *attempt) heedEdit(ctx context.Context, tool tools.Tool, approved store.Question) error {
	var edit store.Edit
	if approved.Approval != nil && approved.Approval.Arguments != "" {
		edit = store.Edit{Proposed: approved.Pending.Arguments, Arguments: approved.Approval.Arguments}
	}
	if edit != a.stored.Edit {
		if err := a.run.Update(ctx, func(s *run.State) { s.Tx.RecordEdit(s.Run, a.call, edit) }); err != nil {
			return err
		}
		a.stored.Edit = edit
	}
	if edit.Arguments == "" {
		return nil
	}
	a.applyEdit(edit.Arguments)
	return a.judgeEdit(ctx, tool)
}

// recallEdit restores the arguments of an edited call that has its result from an earlier dispatch.
func (a *attempt) recallEdit() {
	if proposed := a.stored.Edit.Proposed; proposed != a.run.Redact(string(a.arguments)) {
		a.rewrite(json.RawMessage(proposed)) // a hook did, before the person was asked
	}
	a.applyEdit(a.stored.Edit.Arguments)
}

func (a *attempt) applyEdit(edited agent.Arguments) {
	a.arguments = plainjson.Unescape([]byte(edited))
	a.call.Summary = a.run.CallSummary(a.call.Tool, string(a.arguments))
	a.edited = true
}

// judgeEdit puts edited arguments before all that could have denied the model's. What only asks
// has its answer, since the approver wrote them.
func (a *attempt) judgeEdit(ctx context.Context, tool tools.Tool) error {
	judged, err := a.judge(ctx, tool)
	if err != nil {
		return err
	}
	if a.call.Concurrent && !a.run.Plan.DelegatesConcurrently(string(a.arguments)) {
		return errors.New("denied: the call runs beside others, which the edited one may not")
	}
	asks := judged.Permit == policy.Ask
	said := len(a.additions)
	err = a.fire(ctx, agent.HookInput{Event: agent.HookPreToolUse, Tool: tool.Name}, func(out agent.HookOutput, failure error) error {
		asks = asks || out.Permission == agent.HookAsk
		if err := veto(out, failure); err != nil {
			return err
		}
		// Neither version may run: nobody has approved the hook's, and the hook objects to the person's.
		if out.UpdatedInput != nil && !plainjson.Equal(out.UpdatedInput, a.arguments) {
			return fmt.Errorf("denied: a hook would change the approver's arguments to %s", out.UpdatedInput)
		}
		return nil
	})
	if err == nil && asks {
		err = a.screenRequest(ctx)
	}
	repeated := func(addition string) bool { return slices.Contains(a.additions[:said], addition) }
	a.additions = append(a.additions[:said], slices.DeleteFunc(a.additions[said:], repeated)...)
	return err
}

// skipsHook reports whether a hook must be left to the dispatch, which can journal it and has the workspace.
func (a *attempt) skipsHook(readOnly bool) bool {
	return a.vetting && (!readOnly || a.run.Plan.Root != "" && a.site == nil)
}

// hookID names a hook's effect. A hook that has seen the model's arguments is asked anew about an edit.
func (a *attempt) hookID(event agent.HookEvent, name string) string {
	id := fmt.Sprintf("%s.%s.%s", a.id, event, name)
	if a.edited {
		return id + ".edited"
	}
	return id
}
