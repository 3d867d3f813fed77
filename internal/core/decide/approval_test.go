package decide_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestCallThatReusesAnApprovedProviderIDIsAskedAboutAgain(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	same := calltest.Pay(5)
	same.Calls[0].ID = "call_1"
	w := calltest.Scripted(t, engine.Options{Tools: tools}, same, same)
	r := w.Start(calltest.Asking("pay"))
	first := calltest.Approve(t, r, "")
	r.Await(agent.PendingApproval)
	calltest.Refused(t, coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: first.ID, Approved: true}), agent.CodeNotPending)
	calltest.Deny(t, r, "once is enough")
	r.End(agent.Succeeded)
	calltest.Told(t, w, "paid $5", "once is enough")
	calls.Has(t, 1)
}

func TestGrantsLiftAsksAndNeverADenial(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{}, calltest.Shell("git init -q a", "git init -q b", "mkdir c", "touch d", "touch denied"))
	request := w.InWorkspace("work")
	request.Tools = agent.ToolSet{Ask: []string{"run_command"}, Deny: []string{"run_command(touch denied)"}}
	r := w.Start(request)
	calltest.Contains(t, "the pattern", calltest.Approve(t, r, agent.GrantPattern).Pattern, "git init")
	calltest.Contains(t, "the next ask", calltest.Approve(t, r, agent.GrantAll).Arguments, "mkdir c")
	r.End(agent.Succeeded)
	calltest.Told(t, w, "exit status 0", "exit status 0", "exit status 0", "exit status 0", "denies this call")

	// A grant ends with its run.
	calltest.Contains(t, "the next run's ask", w.Start(request).Await(agent.PendingApproval).Arguments, "git init -q a")
}

func TestHostToolsRuleAsksAboveItsLimitWhateverWasGranted(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds, agent.WithApproval(func(_ agent.Call, in calltest.Payment) (string, bool) {
		return fmt.Sprintf("pay out $%d", in.Dollars), in.Dollars > 100
	}))
	authorize := func(_ context.Context, d agent.Decision) error {
		if d.Approval.By != d.Metadata["owner"] || d.Pending.Tool != "pay" {
			return errors.New("only the owner decides")
		}
		return nil
	}
	w := calltest.Scripted(t, engine.Options{Tools: tools, Authorize: authorize}, calltest.Pay(100), calltest.Pay(101), calltest.Pay(500))
	r := w.Start(agent.Request{Prompt: "work", Metadata: map[string]string{"owner": "approver"}})
	r.Await(agent.PendingApproval)
	calltest.Refused(t, coretest.Decide(r, wire.SignalApprove, agent.Approval{Approved: true, By: "intern"}), agent.CodeUnauthorized)
	calls.Has(t, 1)
	calltest.Contains(t, "the reason", calltest.Approve(t, r, agent.GrantAll).Reason, "pay out $101")
	calltest.Contains(t, "the reason", calltest.Approve(t, r, "").Reason, "pay out $500")
	r.End(agent.Succeeded)
	if made := calls.Has(t, 3); made[0].ApprovedBy != "" || made[2].ApprovedBy != "approver" {
		t.Errorf("calls: %+v", made)
	}
}

func TestQuestionWaitsForItsAnswer(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{}, testsuite.Use("ask_user", calltest.Args{"question": "Which region?"}))
	r := w.Start(calltest.Plain)
	p := r.Await(agent.PendingQuestion)
	if p.Kind != agent.PendingQuestion || p.Reason != "Which region?" {
		t.Errorf("pending: %+v", p)
	}
	calltest.Refused(t, coretest.Decide(r, wire.SignalAnswer, agent.Answer{Text: " "}), agent.CodeMalformed)
	calltest.Refused(t, coretest.Decide(r, wire.SignalApprove, agent.Approval{Approved: true}), agent.CodeNotPending)
	calltest.Accepted(t, coretest.Decide(r, wire.SignalAnswer, agent.Answer{ID: p.ID, Text: "eu-west"}))
	r.End(agent.Succeeded)
	calltest.Told(t, w, "eu-west")
}
