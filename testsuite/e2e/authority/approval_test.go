package authority_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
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
	check(t, run.Approve(t.Context(), agent.Approval{Approved: true, By: "approver", Message: "within budget"}))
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

func TestCallThatReusesAnApprovedProviderIDIsAskedAboutAgain(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	same := pay(5)
	same.Calls[0].ID = "call_1"
	h := scripted(t, worker.Options{Tools: tools}, same, same)
	run := h.Start(asking("pay"))
	first := approve(t, run, "")
	asked(t, run)
	refused(t, run.Approve(t.Context(), agent.Approval{ID: first.ID, Approved: true}), agent.CodeNotPending)
	deny(t, run, "once is enough")
	rig.Result(t, run, agent.Succeeded)
	told(t, h.Model, "paid $5", "once is enough")
	calls.has(t, 1)
}

func TestGrantsLiftAsksAndNeverADenial(t *testing.T) {
	t.Parallel()
	h := scripted(t, worker.Options{}, shell("git init -q a", "git init -q b", "mkdir c", "touch d", "touch denied"))
	request := in(h.Workspace)
	request.Tools = agent.ToolSet{Ask: []string{"run_command"}, Deny: []string{"run_command(touch denied)"}}
	run := h.Start(request)
	contains(t, "the pattern", approve(t, run, agent.GrantPattern).Pattern, "git init")
	contains(t, "the next ask", approve(t, run, agent.GrantAll).Arguments, "mkdir c")
	rig.Result(t, run, agent.Succeeded)
	told(t, h.Model, "exit status 0", "exit status 0", "exit status 0", "exit status 0", "denies this call")

	// A grant ends with its run.
	contains(t, "the next run's ask", asked(t, h.Start(request)).Arguments, "git init -q a")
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

func TestDenialStandsAlthoughNothingAsksAnyMore(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	var fired list[bool]
	askOnce := agent.Hook{Event: agent.HookPreToolUse, ReadOnly: true, Run: func(context.Context, agent.HookInput) (out agent.HookOutput, _ error) {
		if fired.add(true) == 1 {
			out.Permission = agent.HookAsk
		}
		return out, nil
	}}
	h := scripted(t, worker.Options{Tools: tools, Hooks: []agent.Hook{askOnce}}, pay(5))
	run := h.Start(plain)
	deny(t, run, "not today")
	rig.Result(t, run, agent.Succeeded)
	told(t, h.Model, "not today")
	calls.has(t, 0)
}

func TestApprovalThatNobodyGivesIsDenied(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	h := scripted(t, worker.Options{Tools: tools, Config: worker.Config{ApprovalTimeout: agent.Duration(time.Second)}}, pay(5))
	rig.Result(t, h.Start(asking("pay")), agent.Succeeded)
	told(t, h.Model, "nobody approved it in time")
	calls.has(t, 0)
}

func TestHostToolsRuleAsksAboveItsLimitWhateverWasGranted(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds, agent.WithApproval(func(_ agent.Call, in payment) (string, bool) {
		return fmt.Sprintf("pay out $%d", in.Dollars), in.Dollars > 100
	}))
	authorize := func(_ context.Context, d agent.Decision) error {
		if d.Approval.By != d.Metadata["owner"] || d.Pending.Tool != "pay" {
			return errors.New("only the owner decides")
		}
		return nil
	}
	h := scripted(t, worker.Options{Tools: tools, Authorize: authorize}, pay(100), pay(101), pay(500))
	run := h.Start(agent.Request{Prompt: "work", Metadata: map[string]string{"owner": "approver"}})
	asked(t, run)
	refused(t, run.Approve(t.Context(), agent.Approval{Approved: true, By: "intern"}), agent.CodeUnauthorized)
	calls.has(t, 1)
	contains(t, "the reason", approve(t, run, agent.GrantAll).Reason, "pay out $101")
	contains(t, "the reason", approve(t, run, "").Reason, "pay out $500")
	rig.Result(t, run, agent.Succeeded)
	if made := calls.has(t, 3); made[0].ApprovedBy != "" || made[2].ApprovedBy != "approver" {
		t.Errorf("calls: %+v", made)
	}
}

func TestArgumentsTooLongToShowCannotBeApproved(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	h := scripted(t, worker.Options{Tools: tools}, testsuite.Use("pay", payment{Note: strings.Repeat("x", 65<<10)}))
	rig.Result(t, h.Start(asking("pay")), agent.Succeeded)
	told(t, h.Model, "over the 64 KiB")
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
	check(t, run.Cancel(t.Context()))
	rig.Result(t, run, agent.Canceled)

	next := h.Start(request)
	rig.Result(t, next, agent.Succeeded)
	refused(t, run.Approve(t.Context(), agent.Approval{ID: p.ID, Approved: true}), agent.CodeRunClosed)
	told(t, h.Model, "Not run")
	calls.has(t, 0)
}

func TestQuestionWaitsForItsAnswer(t *testing.T) {
	t.Parallel()
	h := scripted(t, worker.Options{}, testsuite.Use("ask_user", object{"question": "Which region?"}))
	run := h.Start(plain)
	p := asked(t, run)
	if p.Kind != agent.PendingQuestion || p.Reason != "Which region?" {
		t.Errorf("pending: %+v", p)
	}
	refused(t, run.Answer(t.Context(), agent.Answer{Text: " "}), agent.CodeMalformed)
	refused(t, run.Approve(t.Context(), agent.Approval{Approved: true}), agent.CodeNotPending)
	check(t, run.Answer(t.Context(), agent.Answer{ID: p.ID, Text: "eu-west"}))
	rig.Result(t, run, agent.Succeeded)
	told(t, h.Model, "eu-west")
}

func TestPlanModeOnlyReadsUntilThePlanIsApproved(t *testing.T) {
	t.Parallel()
	plan := func(text string) testsuite.Reply { return testsuite.Use("exit_plan", object{"plan": text}) }
	h := scripted(t, worker.Options{},
		shell("cat notes", "echo x > early", "LD_PRELOAD=x cat notes").And("write_file", write("early")),
		plan("first"), testsuite.Use("write_file", write("early")),
		plan("second"), testsuite.Use("write_file", write("late")))
	rig.WriteFile(t, h.Workspace+"/notes", "some notes")
	request := in(h.Workspace)
	request.Tools.Plan = true
	run := h.Start(request)
	contains(t, "the plan", deny(t, run, "add tests").Arguments, "first")
	approve(t, run, "")
	rig.Result(t, run, agent.Succeeded)
	told(t, h.Model, "some notes", "plan mode", "plan mode", "plan mode", "add tests", "plan mode", "approved", "late")
	holds(t, h.Workspace+"/early", "")
	holds(t, h.Workspace+"/late", "written\n")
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
	check(t, reconciling.Reconcile(t.Context(), verdict(p, agent.VerdictApplied)))
	rig.Result(t, approving, agent.Succeeded)
	rig.Result(t, reconciling, agent.Succeeded)
}

func TestDeadlineEndsARunThatWaits(t *testing.T) {
	t.Parallel()
	h := scripted(t, worker.Options{}, testsuite.Use("ask_user", object{"question": "Well?"}))
	run := h.Start(agent.Request{Prompt: "work", Budget: agent.Budget{Deadline: time.Now().Add(3 * time.Second)}})
	contains(t, "the error", rig.Result(t, run, agent.Failed).Error.Error(), "budget_exceeded", "budget.deadline")
}
