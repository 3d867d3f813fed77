package decide_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

const (
	lowered     agent.Arguments = `{"dollars":5}`
	toldLowered                 = "A person changed the call's arguments to: " + string(lowered)
)

func approveWith(r *coretest.Run, arguments agent.Arguments) agent.Ack {
	return coretest.Decide(r, wire.SignalApprove, agent.Approval{Approved: true, By: "ann", Arguments: arguments})
}

// askedToPay returns a run that waits for approval to pay $500.
func askedToPay(t *testing.T, options engine.Options) (*coretest.Worker, *coretest.Run, agent.Pending) {
	t.Helper()
	w := calltest.Scripted(t, options, calltest.Pay(500))
	request := calltest.Asking("pay")
	request.Tools.Deny = []string{"pay(dollars=13)"}
	r := w.Start(request)
	return w, r, r.Await(agent.PendingApproval)
}

func journalled(w *coretest.Worker, key string) (e store.Effect) {
	w.Read(func(tx *store.Tx) { e = tx.Effect(key) })
	return e
}

func onPayment(event agent.HookEvent, readOnly bool, answer func(calltest.Payment) agent.HookOutput) agent.Hook {
	return agent.Hook{Event: event, ReadOnly: readOnly, Run: func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) {
		var payment calltest.Payment
		err := json.Unmarshal(in.Arguments, &payment)
		return answer(payment), err
	}}
}

func TestEditIsRunJournalledAndTold(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	var authorized calltest.List[agent.Arguments]
	authorize := func(_ context.Context, d agent.Decision) error {
		authorized.Add(d.Approval.Arguments)
		return nil
	}
	w, r, p := askedToPay(t, engine.Options{Tools: tools, Authorize: authorize})
	calltest.Accepted(t, approveWith(r, `{"dollars": 500, "dollars": 5}`))
	w.Restart()
	r.End(agent.Succeeded)

	calltest.Told(t, w, "paid $5\n\n"+toldLowered)
	if call := calls.Has(t, 1)[0]; call.Key != p.Key || call.ApprovedBy != "ann" || authorized.Has(t, 1)[0] != lowered {
		t.Errorf("the call is %+v, and the authorizer saw %v", call, authorized.All())
	}
	if e := journalled(w, p.Key); string(e.Arguments) != string(lowered) || e.Proposed != `{"dollars":500}` || e.ApprovedBy != "ann" {
		t.Errorf("the journal has %s for %s, approved by %q", e.Arguments, e.Proposed, e.ApprovedBy)
	}
	for _, event := range calltest.Events(w, r, agent.EventDecided, agent.EventToolStarted) {
		calltest.Contains(t, string(event.Type), event.Data.Text, string(lowered))
	}
}

func TestRefusedEditLeavesTheApprovalPending(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	w, r, p := askedToPay(t, engine.Options{Tools: tools})
	for _, malformed := range []agent.Arguments{`[]`, `"{}"`, `{}`, `{"dollars":"five"}`} {
		calltest.Refused(t, approveWith(r, malformed), agent.CodeMalformed)
	}
	calltest.Refused(t, coretest.Decide(r, wire.SignalApprove, agent.Approval{Arguments: lowered}), agent.CodeMalformed)
	calltest.Refused(t, approveWith(r, `{"dollars":13}`), agent.CodeUnauthorized)
	r.Await(agent.PendingApproval)
	calls.Has(t, 0)

	calltest.Accepted(t, approveWith(r, `{ "dollars": 500 }`))
	r.End(agent.Succeeded)
	if told := calltest.Told(t, w, "paid $500")[0]; strings.Contains(told, "changed") {
		t.Errorf("an edit that changes nothing is told: %s", told)
	}
	if e := journalled(w, p.Key); e.Proposed != "" || e.ApprovedBy != "ann" {
		t.Errorf("the journal has %q, approved by %q", e.Proposed, e.ApprovedBy)
	}
}

func TestHookCanVetoAnEditAndCannotReplaceIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		event  agent.HookEvent
		answer agent.HookOutput
		want   string
	}{
		"veto":    {agent.HookPreToolUse, agent.HookOutput{Block: true, Reason: "too little"}, "too little"},
		"rewrite": {agent.HookPreToolUse, agent.HookOutput{UpdatedInput: []byte(`{"dollars":6}`)}, "a hook would change"},
		"screen":  {agent.HookPermissionRequest, agent.HookOutput{Block: true, Reason: "too little"}, "too little"},
	} {
		objects := func(payment calltest.Payment) (out agent.HookOutput) {
			if payment.Dollars == 5 {
				return c.answer
			}
			return out
		}
		t.Run(name+" at the decision", func(t *testing.T) {
			t.Parallel()
			tools, _ := calltest.Payer(calltest.Succeeds)
			_, r, _ := askedToPay(t, engine.Options{Tools: tools, Hooks: []agent.Hook{onPayment(c.event, true, objects)}})
			ack := approveWith(r, lowered)
			calltest.Refused(t, ack, agent.CodeUnauthorized)
			calltest.Contains(t, "the reason", ack.Reason, c.want)
		})
		t.Run(name+" by a hook that acts", func(t *testing.T) {
			t.Parallel()
			tools, calls := calltest.Payer(calltest.Succeeds)
			w, r, _ := askedToPay(t, engine.Options{Tools: tools, Hooks: []agent.Hook{onPayment(c.event, false, objects)}})
			calltest.Accepted(t, approveWith(r, lowered))
			r.End(agent.Succeeded)
			calltest.Contains(t, "the result", calltest.Told(t, w, c.want)[0], toldLowered)
			calls.Has(t, 0)
		})
	}
}

func TestEditIsToldHoweverTheResultComes(t *testing.T) {
	t.Parallel()
	probe := agent.WithProbe(func(_ context.Context, _ agent.Call, in calltest.Payment) (string, agent.Proof, error) {
		if in.Dollars != 5 {
			return "", agent.ProofNone, errors.New("no such payment")
		}
		return "found", agent.ProofApplied, nil
	})
	for name, options := range map[string][]agent.ToolOption{"probe": {probe}, "verdict": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tools, calls := calltest.Payer(calltest.Unclear, options...)
			var reviewed calltest.List[int]
			replaces := onPayment(agent.HookPostToolUse, false, func(payment calltest.Payment) agent.HookOutput {
				reviewed.Add(payment.Dollars)
				return agent.HookOutput{UpdatedOutput: "replaced"}
			})
			w, r, _ := askedToPay(t, engine.Options{Tools: tools, Hooks: []agent.Hook{replaces}})
			calltest.Accepted(t, approveWith(r, lowered))
			if name == "verdict" {
				p := r.Await(agent.PendingEffect)
				calltest.Contains(t, "the record", p.Arguments, string(lowered))
				verdict := agent.Reconciliation{Digest: p.Digest, Verdict: agent.VerdictApplied, Evidence: "looked", EffectsStopped: true}
				calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, verdict))
			}
			r.End(agent.Succeeded)
			calltest.Told(t, w, "replaced\n\n"+toldLowered)
			calls.Has(t, 1)
			if dollars := reviewed.Has(t, 1)[0]; dollars != 5 {
				t.Errorf("the hook was told of $%d", dollars)
			}
		})
	}
}

func TestNextRunHearsOfAnEditWhoseOutcomeWasLeftOpen(t *testing.T) {
	t.Parallel()
	tools, _ := calltest.Payer(calltest.Unclear)
	w := calltest.Scripted(t, engine.Options{Tools: tools}, calltest.Pay(500))
	request := calltest.Asking("pay")
	request.Scope.Session = "chat"
	r := w.Start(request)
	r.Await(agent.PendingApproval)
	calltest.Accepted(t, approveWith(r, lowered))
	p := r.Await(agent.PendingEffect)
	r.Stop(agent.Errorf(agent.CodeCanceled, "canceled"))
	verdict := agent.Reconciliation{Digest: p.Digest, Verdict: agent.VerdictApplied, Evidence: "looked", EffectsStopped: true}
	calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, verdict))
	w.Run(request, agent.Succeeded)
	calltest.Told(t, w, toldLowered)
}

func TestEditNeitherStoresASecretNorRunsItsMark(t *testing.T) {
	t.Parallel()
	const secret = "key-0f3a9c27d1e84b56"
	tools, _ := calltest.Payer(calltest.Succeeds)
	w := calltest.Scripted(t, engine.Options{
		Tools:       tools,
		Credentials: func(context.Context, agent.Credential) (string, error) { return secret, nil },
	}, testsuite.Use("pay", calltest.Payment{Dollars: 500, Note: secret}))
	r := w.Start(calltest.Asking("pay"))
	shown := r.Await(agent.PendingApproval).Arguments
	calltest.Refused(t, approveWith(r, `{"dollars":5,"note":"`+secret+`"}`), agent.CodeMalformed)
	calltest.Refused(t, approveWith(r, agent.Arguments(strings.Replace(shown, "500", "5", 1))), agent.CodeMalformed)
	calltest.Accepted(t, approveWith(r, lowered))
	r.End(agent.Succeeded)
	calltest.Told(t, w, "paid $5\n\n"+toldLowered)
}

func TestEditedPathIsJudgedByWhereItLeads(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{}, testsuite.Use("write_file", calltest.Write("a")))
	w.Put("locked/keep", "kept")
	calltest.Check(t, os.Symlink("locked", filepath.Join(w.Workspace, "link")))
	request := w.InWorkspace("work")
	request.Tools = agent.ToolSet{Ask: []string{"write_file"}, Deny: []string{"write_file(locked/**)"}}
	r := w.Start(request)
	r.Await(agent.PendingApproval)
	calltest.Refused(t, approveWith(r, `{"path":"link/new","content":"x"}`), agent.CodeUnauthorized)
	calltest.Accepted(t, approveWith(r, `{"path":"b","content":"<&>"}`))
	r.End(agent.Succeeded)
	calltest.Holds(t, w, "a", "")
	calltest.Holds(t, w, "b", "<&>")
}

func TestCallOfTheRunsOwnCannotBeEdited(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{})
	request := w.InWorkspace("work")
	request.Targets = []string{"out.txt"}
	request.Tools = agent.ToolSet{Profile: agent.ProfileReasoning, Ask: []string{"write_file"}}
	r := w.Start(request)
	r.Await(agent.PendingApproval)
	calltest.Refused(t, approveWith(r, `{"path":"other.txt"}`), agent.CodeMalformed)
}
