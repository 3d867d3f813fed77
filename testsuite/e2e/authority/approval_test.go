package authority_test

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestApprovedCallRunsOnceAndStaysOneCallInTheSession(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	h := scripted(t, worker.Options{Tools: tools}, pay(5))
	request := asking("pay")
	request.Scope.Session = "s"
	run := h.Start(request)
	p := asked(t, run)
	calls.has(t, 0)
	if p.Kind != agent.PendingApproval || p.Tool != "pay" || p.Arguments != `{"dollars":5}` {
		t.Errorf("pending: %+v", p)
	}

	refused(t, run.Approve(t.Context(), agent.Approval{ID: p.ID, Digest: "other", Approved: true}), agent.CodeStaleDigest)
	refused(t, run.Approve(t.Context(), agent.Approval{ID: p.ID, Approved: true, Grant: "for ever"}), agent.CodeMalformed)
	refused(t, run.Answer(t.Context(), agent.Answer{ID: p.ID, Text: "yes"}), agent.CodeNotPending)
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{Approved: true, By: "approver", Message: "within budget"}))
	rig.Result(t, run, agent.Succeeded)
	refused(t, run.Approve(t.Context(), agent.Approval{ID: p.ID, Approved: true}), agent.CodeRunClosed)
	if decided := events(t, run, agent.EventDecided); len(decided) != 1 || decided[0].Data.By != "approver" || decided[0].Data.Text != "approved: within budget" {
		t.Errorf("recorded: %+v", decided)
	}

	rig.Result(t, h.Start(request), agent.Succeeded)
	told(t, h.Model, "paid $5")
	if by := calls.has(t, 1)[0].ApprovedBy; by != "approver" {
		t.Errorf("the tool was told that %q approved", by)
	}
}

func TestGrantReleasesTheOtherCallsThatWait(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds, agent.WithClass(agent.ClassRead))
	h := scripted(t, worker.Options{Tools: tools}, pay(1).And("pay", payment{Dollars: 2}))
	run := h.Start(asking("pay"))
	rig.Eventually(t, "both calls wait", func() bool { return len(rig.State(t, run, agent.StateNeedsApproval).Pending) == 2 })
	refused(t, run.Approve(t.Context(), agent.Approval{Approved: true}), agent.CodeNotPending)
	approve(t, run, agent.GrantAll)
	rig.Result(t, run, agent.Succeeded)
	calls.has(t, 2)
	if decided := events(t, run, agent.EventDecided); len(decided) != 2 {
		t.Errorf("an approval was left open: %+v", decided)
	}
}

func TestApprovalThatNobodyGivesIsDenied(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	h := scripted(t, worker.Options{Tools: tools, Config: worker.Config{ApprovalTimeout: agent.Duration(time.Second)}}, pay(5))
	rig.Result(t, h.Start(asking("pay")), agent.Succeeded)
	told(t, h.Model, "nobody approved it in time")
	calls.has(t, 0)
}

func TestCancelingAWaitingRunAnswersItsCall(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	h := scripted(t, worker.Options{Tools: tools}, pay(5))
	request := asking("pay")
	request.Scope.Session = "s"
	run := h.Start(request)
	p := asked(t, run)
	expect.NoError(t, run.Cancel(t.Context()))
	rig.Result(t, run, agent.Canceled)

	next := h.Start(request)
	rig.Result(t, next, agent.Succeeded)
	refused(t, run.Approve(t.Context(), agent.Approval{ID: p.ID, Approved: true}), agent.CodeRunClosed)
	told(t, h.Model, "Not run")
	calls.has(t, 0)
}

func TestWaitingForAPersonIsNotWorkingTime(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	const timeout = 12 * time.Second
	tools, _ := payer(unclear)
	h := scripted(t, worker.Options{Tools: tools}, pay(5))
	request := asking("pay")
	request.Budget.Timeout = new(agent.Duration(timeout))
	approving, reconciling := h.Start(request), h.Start(request)
	approve(t, reconciling, "")
	p := parked(t, reconciling)
	asked(t, approving)
	time.Sleep(timeout) // the wait is what is under test
	deny(t, approving, "")
	expect.NoError(t, reconciling.Reconcile(t.Context(), verdict(p, agent.VerdictApplied)))
	rig.Result(t, approving, agent.Succeeded)
	rig.Result(t, reconciling, agent.Succeeded)
}

func TestDeadlineEndsARunThatWaits(t *testing.T) {
	t.Parallel()
	h := scripted(t, worker.Options{}, testsuite.Use("ask_user", object{"question": "Well?"}))
	run := h.Start(agent.Request{Prompt: "work", Budget: agent.Budget{Deadline: time.Now().Add(3 * time.Second)}})
	contains(t, "the error", rig.Result(t, run, agent.Failed).Error.Error(), "budget_exceeded", "budget.deadline")
}
