package workflows

import (
	"errors"
	"testing"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

func TestOrdinaryTurnsAddNothingToTheMemo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	turn := wire.AskModelOutput{Calls: []wire.Call{effect(0)}}
	script(w, wire.AskModel, turn, turn, turn, answer)
	script(w, wire.Finish, agent.Result{Outcome: agent.Succeeded, Text: "a long answer"})
	w.run("")

	equal(t, "memos", len(w.memos), 2)
	equal(t, "the answer in the memo", w.memos[1].Result.Text, "")
	equal(t, "the last step", inputsOf(w, wire.AskModel)[3].Step, 4)
}

func TestRefusedRunHasDoneNothingAndMayBeRetried(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened = wire.PreflightOutput{Refusal: agent.Errorf(agent.CodeTenantBusy, "full"), Metadata: map[string]string{"ticket": "7"}}
	result := w.run(agent.CodeTenantBusy)
	equal(t, "activities", w.story(), "Preflight Notify")
	equal(t, "side effects", result.SideEffects, agent.EffectsNone)
	equal(t, "retryable", result.Retryable, true)
	equal(t, "metadata", inputsOf(w, wire.Notify)[0].Event.Data.Metadata, w.opened.Metadata)
}

func TestCancelDuringPreflightReleasesASessionThatWasTaken(t *testing.T) {
	t.Parallel()
	for story, opened := range map[string]wire.PreflightOutput{
		"Preflight Preflight Halt Finish": {Ref: ref},
		"Preflight Preflight Notify":      {},
	} {
		w := newWorld(t)
		w.opened = opened
		w.takes[string(wire.Preflight)] = time.Minute
		w.at(time.Second, w.env.CancelWorkflow)
		w.run(agent.CodeCanceled)
		equal(t, "activities", w.story(), story)
		equal(t, "the second only looks", inputsOf(w, wire.Preflight)[1].Canceled, true)
	}
}

func TestRunWhoseResultCannotBeRecordedEndsUnknown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	failFirst(w, wire.Finish, 1, activityError(wire.ErrorFailed, agent.CodeInternal, ""))
	equal(t, "outcome", w.run(agent.CodeEffectUnknown).Outcome, agent.Unknown)
}

func TestAnswerThatFailsItsChecksGoesBackToTheModel(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	checks := wire.ConcludeOutput{Calls: []wire.Call{{Kind: wire.KindCheck}}, Stage: 2}
	script(w, wire.Conclude, checks, wire.ConcludeOutput{Resume: true}, wire.ConcludeOutput{})
	w.run("")
	equal(t, "activities", w.story(), "Preflight AskModel Conclude CallTool Conclude AskModel Conclude Finish")
	equal(t, "reviews", inputsOf(w, wire.Conclude), []wire.ConcludeInput{
		{Ref: ref, Step: 1},
		{Ref: ref, Step: 1, Stage: 2},
		{Ref: ref, Step: 2},
	})
}

func TestHooksOfEachCompactionAreCallsOfTheirOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.BeforeCompact = []wire.Call{{Kind: wire.KindHook, Index: 10}}
	w.opened.AfterCompact = []wire.Call{{Kind: wire.KindHook, Index: 20}}
	script(w, wire.AskModel, wire.AskModelOutput{Full: true}, wire.AskModelOutput{Full: true, Forced: true}, answer)
	w.run("")

	var ids []string
	for _, in := range inputsOf(w, wire.CallTool) {
		ids = append(ids, in.Call.ID("key"))
	}
	equal(t, "hooks", ids, []string{"key.1.hook.10", "key.1.hook.20", "key.1.hook.11", "key.1.hook.21"})
	equal(t, "the second is forced", inputsOf(w, wire.Compact)[1].Forced, true)
	equal(t, "compactions", inputsOf(w, wire.AskModel)[2].Compactions, 2)
}

func pauseFor(wait time.Duration) wire.AskModelOutput {
	return wire.AskModelOutput{Pause: &wire.Pause{For: wait, Outage: agent.Outage{Reason: "overloaded"}}}
}

func TestOutageIsWaitedOutOnATimerAndIsNoWorkingTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, wire.AskModel, pauseFor(3*time.Hour), answer)
	w.takes[string(wire.Conclude)] = 10 * time.Minute
	during := w.statusAt(2 * time.Hour)
	after := w.statusAt(3*time.Hour + time.Minute)
	w.run("")
	equal(t, "tries", timesOf(w, wire.AskModel), []time.Duration{0, 3 * time.Hour})
	equal(t, "during", during.State, agent.StateWaitingForModel)
	equal(t, "outage", during.Outage, &agent.Outage{Reason: "overloaded"})
	equal(t, "after", after.State, agent.StateRunning)
}

func TestOutageDuringACompactionRepeatsNoHook(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.BeforeCompact = []wire.Call{{Kind: wire.KindHook}}
	script(w, wire.AskModel, wire.AskModelOutput{Full: true}, answer)
	script(w, wire.Compact, pauseFor(time.Minute), wire.AskModelOutput{})
	w.run("")
	equal(t, "activities", w.story(), "Preflight AskModel CallTool Compact Compact AskModel Conclude Finish")
}

func TestWorkingTimeAddsUpAcrossAWaitForAPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.callWaits(approval)
	w.takes[string(wire.AskModel)] = 40 * time.Minute
	w.signalAt(10*time.Hour, wire.SignalApprove, agent.Approval{})
	result := w.run(agent.CodeBudgetExceeded)
	equal(t, "reason", result.Error.Reason, "the run has reached budget.timeout")
	equal(t, "time", w.elapsed(), 10*time.Hour+20*time.Minute)
}

func TestDeadlinePassesEvenWhileAPersonIsAwaited(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Deadline = epoch.Add(5 * time.Hour)
	w.callWaits(approval)
	result := w.run(agent.CodeBudgetExceeded)
	equal(t, "reason", result.Error.Reason, "the run has reached budget.deadline")
	equal(t, "time", w.elapsed(), 5*time.Hour)
	equal(t, "pending at the end", query[agent.Status](w, wire.QueryStatus).Pending, []agent.Pending{})
}

func TestNextExecutionGoesOnWithTheStepMarksMessagesAndTime(t *testing.T) {
	t.Parallel()
	first := newWorld(t)
	message := agent.Steer{Text: "hurry", Key: "k"}
	first.opened.Calls = []wire.Call{{Kind: wire.KindSetup}}
	script(first, wire.AskModel, wire.AskModelOutput{Marked: wire.Marked{Mark: "m"}})
	first.takes[string(wire.AskModel)] = 45 * time.Minute
	first.signalAt(time.Minute, wire.SignalSteer, message)
	first.env.SetContinueAsNewSuggested(true)
	first.env.ExecuteWorkflow(agent.WorkflowType, agent.Request{Prompt: "Go."}, nil)
	next, ok := errors.AsType[*workflow.ContinueAsNewError](first.env.GetWorkflowError())
	if !ok {
		t.Fatalf("the first execution ended with %v", first.env.GetWorkflowError())
	}

	second := newWorld(t)
	second.takes[string(wire.AskModel)] = 45 * time.Minute
	second.env.SetContinuedExecutionRunID("first")
	second.env.ExecuteWorkflow(agent.WorkflowType, nil, converter.NewRawValue(next.Input.Payloads[1]))
	second.ended(agent.CodeBudgetExceeded)

	equal(t, "activities", second.story(), "AskModel Halt Finish")
	equal(t, "step", inputsOf(second, wire.AskModel)[0].Step, 2)
	equal(t, "inbox", inputsOf(second, wire.AskModel)[0].Inbox, []agent.Steer{message})
	equal(t, "marks", second.tasks[0].marks, []string{"m"})
	equal(t, "time that was left", second.elapsed(), 15*time.Minute)
}

func TestStarterCannotSkipPreflightByPassingState(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	state := carried{Step: 5, Opened: wire.PreflightOutput{Ref: wire.Ref{Key: "another"}, Timeout: time.Hour}}
	w.env.ExecuteWorkflow(agent.WorkflowType, agent.Request{Prompt: "Go."}, &state)
	w.ended("")
	equal(t, "first turn", inputsOf(w, wire.AskModel)[0], wire.AskModelInput{Ref: ref, Step: 1, CanPause: true})
}
