package workflows

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

func attempts(w *world) (numbers []int) {
	for _, in := range inputsOf(w, wire.CallTool) {
		numbers = append(numbers, in.Attempt)
	}
	return numbers
}

func TestLostEffectIsInspectedBeforeItGoesOutAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	failFirst(w, wire.CallTool, 1, workerDied)
	w.run("")

	equal(t, "activities", w.story(), "Preflight AskModel CallTool Inspect CallTool AskModel Conclude Finish")
	equal(t, "attempts", attempts(w), []int{1, 2})
	equal(t, "inspection", inputsOf(w, wire.Inspect)[0], wire.InspectInput{
		Ref:     ref,
		CallID:  "key.1.tool.0",
		Attempt: 1,
		Silent:  &wire.SilentCall{Call: effect(0), Attempt: 1},
	})
	calls := tasksOf(w, wire.CallTool)
	equal(t, "the first is kept from this worker", calls[0].options.DisableEagerExecution, false)
	equal(t, "the second is kept from this worker", calls[1].options.DisableEagerExecution, true)
	equal(t, "silent at the end", inputsOf(w, wire.Finish)[0].Silent, nil)
}

func TestTemporalRetriesAReadWithNoInspection(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(read(0))
	failFirst(w, wire.CallTool, 2, errors.New("it broke"))
	w.run("")
	equal(t, "activities", w.story(), "Preflight AskModel CallTool AskModel Conclude Finish")
}

func TestCallThatIsLostThreeTimesIsAnsweredWithoutActing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	stub(w, wire.CallTool, func(in wire.CallToolInput) (wire.CallToolOutput, error) {
		return wire.CallToolOutput{Lost: in.GiveUp == ""}, nil
	})
	w.run("")
	equal(t, "attempts", attempts(w), []int{1, 2, 3, 4})
	equal(t, "the reason", inputsOf(w, wire.CallTool)[3].GiveUp, "the call was lost 3 times before it could take effect")
	equal(t, "silence of an attempt that was answered", inputsOf(w, wire.Inspect)[0].Silent, nil)
}

func TestStoreOutageUsesUpNoTriesAndIsNotHammered(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	failFirst(w, wire.CallTool, 4, activityError(wire.ErrorStalled, "", ""))
	w.run("")
	equal(t, "times", timesOf(w, wire.CallTool), []time.Duration{0, time.Second, 2 * time.Second, 3 * time.Second, 4 * time.Second})
	equal(t, "inspections", len(tasksOf(w, wire.Inspect)), 4)
	equal(t, "reason to give up", inputsOf(w, wire.CallTool)[4].GiveUp, "")
}

func TestCallThatIsHandedBackGoesToAnotherWorkerUninspected(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	failFirst(w, wire.CallTool, 1, activityError(wire.ErrorHandedBack, agent.CodeToolUnavailable, ""))
	w.run("")
	equal(t, "attempts", attempts(w), []int{1, 1})
	equal(t, "inspections", len(tasksOf(w, wire.Inspect)), 0)
	equal(t, "kept from this worker", tasksOf(w, wire.CallTool)[1].options.DisableEagerExecution, true)
}

func TestCallThatNoWorkerCanServeEndsTheRunAfterAMinute(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	failFirst(w, wire.CallTool, 1000, activityError(wire.ErrorHandedBack, agent.CodeToolUnavailable, ""))
	w.run(agent.CodeToolUnavailable)
	equal(t, "time", w.elapsed(), time.Minute)
}

func TestStaleAttemptGoesOutAgainWithTheNewMark(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	script(w, wire.CallTool, wire.CallToolOutput{Lost: true, Stale: true, Marked: wire.Marked{Mark: "new"}}, wire.CallToolOutput{})
	w.run("")
	equal(t, "attempts", attempts(w), []int{1, 1})
	equal(t, "marks", tasksOf(w, wire.CallTool)[1].marks, []string{"new"})
}

func TestOlderHistoryInspectsAStaleAttempt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	script(w, wire.CallTool, wire.CallToolOutput{Lost: true, Stale: true}, wire.CallToolOutput{})
	w.env.OnGetVersion(changeResendStale, workflow.DefaultVersion, 1).Return(workflow.DefaultVersion)
	w.run("")
	equal(t, "attempts", attempts(w), []int{1, 2})
}

func TestFatalErrorStopsTheRestOfTheReply(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0), effect(1))
	failFirst(w, wire.CallTool, 1, activityError(wire.ErrorFailed, agent.CodeHookBlocked, "last"))
	w.run(agent.CodeHookBlocked)
	equal(t, "activities", w.story(), "Preflight AskModel CallTool Halt Finish")
	equal(t, "the error's mark", tasksOf(w, wire.Halt)[0].marks, []string{"last"})
}

func TestReadsRunTogetherAndEffectsAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(read(0), read(1), effect(2), effect(3))
	w.takes[string(wire.CallTool)] = time.Minute
	w.run("")
	equal(t, "times", timesOf(w, wire.CallTool), []time.Duration{0, 0, time.Minute, 2 * time.Minute})
}

func TestMarksOfCallsSideBySideAreAllKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Mark = "opened"
	w.modelCalls(read(0), read(1))
	stub(w, wire.CallTool, func(in wire.CallToolInput) (wire.CallToolOutput, error) {
		return wire.CallToolOutput{Marked: wire.Marked{Mark: fmt.Sprint("read", in.Call.Index)}}, nil
	})
	script(w, wire.Conclude, wire.ConcludeOutput{Marked: wire.Marked{Mark: "concluded"}})
	w.run("")

	turns := tasksOf(w, wire.AskModel)
	equal(t, "before the reads", turns[0].marks, []string{"opened"})
	equal(t, "after the reads", slices.Sorted(slices.Values(turns[1].marks)), []string{"read0", "read1"})
	equal(t, "at the end", query[wire.RunPosition](w, wire.QueryPosition).Marks, []string{"concluded"})
}

func TestWorkThatACallBeganIsAwaitedBeforeTheNextCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	follow := wire.Call{Step: 1, Kind: wire.KindFollow, Class: agent.ClassRead}
	w.modelCalls(effect(0), effect(1))
	script(w, wire.CallTool, wire.CallToolOutput{Follow: &follow}, wire.CallToolOutput{})
	w.run("")

	var calls []wire.Call
	for _, in := range inputsOf(w, wire.CallTool) {
		calls = append(calls, in.Call)
	}
	equal(t, "calls", calls, []wire.Call{effect(0), follow, effect(1)})
}

var inDoubt = agent.Pending{ID: "key.1.tool.0", Kind: agent.PendingEffect, Tool: "deploy", Digest: "d1"}

// worldInDoubt has a call whose worker dies, and of which the inspections find this.
func worldInDoubt(t *testing.T, found ...wire.InspectOutput) *world {
	w := newWorld(t)
	w.modelCalls(effect(0))
	failFirst(w, wire.CallTool, 1, workerDied)
	script(w, wire.Inspect, found...)
	return w
}

func TestEffectInDoubtWaitsForAVerdict(t *testing.T) {
	t.Parallel()
	w := worldInDoubt(t, wire.InspectOutput{Pending: &inDoubt}, wire.InspectOutput{Next: 2})
	parked := w.statusAt(23 * time.Hour)
	w.signalAt(24*time.Hour, wire.SignalReconcile, agent.Reconciliation{Verdict: agent.VerdictApplied})
	w.run("")

	equal(t, "state", parked.State, agent.StateNeedsReconciliation)
	equal(t, "pending", parked.Pending, []agent.Pending{inDoubt})
	equal(t, "dispatches", timesOf(w, wire.CallTool), []time.Duration{0, 24 * time.Hour})
	equal(t, "what the verdict may be about", inputsOf(w, wire.Decide)[0].Waiting, []string{inDoubt.ID})
}

func TestWakingUpDecidesNothing(t *testing.T) {
	t.Parallel()
	w := worldInDoubt(t, wire.InspectOutput{Pending: &inDoubt})
	w.signalAt(time.Hour, wire.SignalWake, wire.None{})
	w.at(2*time.Hour, w.env.CancelWorkflow)
	w.run(agent.CodeCanceled)
	equal(t, "activities", w.story(), "Preflight AskModel CallTool Inspect Inspect Halt Finish")
}

func TestAbandonedEffectEndsTheRunUnknown(t *testing.T) {
	t.Parallel()
	w := worldInDoubt(t, wire.InspectOutput{Abandoned: true})
	w.run(agent.CodeEffectUnknown)
	equal(t, "attempts", attempts(w), []int{1})
	equal(t, "the workflow's error", errorType(w.env.GetWorkflowError()), wire.ErrorUnknown)
}

func TestRunThatMayNotParkEndsAtTheFirstDoubt(t *testing.T) {
	t.Parallel()
	w := worldInDoubt(t, wire.InspectOutput{Pending: &inDoubt})
	w.opened.OnUnknown = agent.Stop
	w.run(agent.CodeEffectUnknown)
	equal(t, "activities", w.story(), "Preflight AskModel CallTool Inspect Halt Finish")
}

func TestInspectionGoesToTheEvidenceAndDoesWithoutAHostThatIsAway(t *testing.T) {
	t.Parallel()
	w := worldInDoubt(t, wire.InspectOutput{Elsewhere: "b"}, wire.InspectOutput{Next: 2})
	w.away["b"] = forever
	w.run("")
	equal(t, "activities", w.story(), "Preflight AskModel CallTool Inspect Inspect@b Inspect CallTool AskModel Conclude Finish")
	equal(t, "told that the host is away", inputsOf(w, wire.Inspect)[2].HostAway, true)
}

func TestEffectsThatEarlierRunsLeftOpenAreSettledFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Inherited = []string{"earlier.3.tool.0"}
	w.opened.Calls = []wire.Call{{Kind: wire.KindSetup, Class: agent.ClassEffect}}
	w.run("")
	equal(t, "activities", w.story(), "Preflight Inspect CallTool AskModel Conclude Finish")
	equal(t, "inspected", inputsOf(w, wire.Inspect)[0].CallID, "earlier.3.tool.0")
}

func TestCanceledRunTellsHaltOfTheCallThatNoWorkerAnswered(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	w.takes[string(wire.CallTool)] = 10 * time.Minute
	w.at(time.Minute, w.env.CancelWorkflow)
	w.run(agent.CodeCanceled)
	equal(t, "for Halt", inputsOf(w, wire.Halt)[0].Silent, []wire.SilentCall{{Call: effect(0), Attempt: 1}})
	equal(t, "for Finish", inputsOf(w, wire.Finish)[0].Silent, nil)
}

func TestCallThatHaltCouldNotCoverIsLeftToFinish(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	w.takes[string(wire.CallTool)] = 10 * time.Minute
	failFirst(w, wire.Halt, 1, activityError(wire.ErrorFailed, agent.CodeInternal, ""))
	w.at(time.Minute, w.env.CancelWorkflow)
	w.run(agent.CodeCanceled)
	equal(t, "for Finish", inputsOf(w, wire.Finish)[0].Silent, []wire.SilentCall{{Call: effect(0), Attempt: 1}})
}
