package workflows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

const threeDays = 72 * time.Hour

// toolsWait has each of the model's calls wait for up to four days, until a completion has come for it.
func (w *world) toolsWait(calls ...wire.Call) {
	w.modelCalls(calls...)
	completed := map[string]bool{}
	stub(w, wire.Decide, func(in wire.DecideInput) (wire.DecideOutput, error) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		id := readChecked[agent.Completion](in.Payload).ID
		completed[id] = true
		return wire.DecideOutput{ID: id, Ack: agent.Ack{Accepted: true}}, nil
	})
	stub(w, wire.CallTool, func(in wire.CallToolInput) (wire.CallToolOutput, error) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		id := fmt.Sprint(in.Call.Index)
		if completed[id] || in.Overdue == "digest" || in.Call.Step > 1 {
			return wire.CallToolOutput{}, nil
		}
		pending := agent.Pending{ID: id, Kind: agent.PendingTool, Digest: "digest"}
		return wire.CallToolOutput{Wait: &wire.Wait{Pending: pending, Left: 96 * time.Hour}}, nil
	})
}

func TestSeveralCallsWaitAtOnceOnNoWorkingTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.toolsWait(effect(0), effect(1))
	both := w.statusAt(time.Hour)
	w.signalAt(2*time.Hour, wire.SignalComplete, agent.Completion{ID: "1"})
	one := w.statusAt(3 * time.Hour)
	w.signalAt(threeDays, wire.SignalComplete, agent.Completion{ID: "0"})
	w.run("")

	equal(t, "the state", both.State, agent.StateWaitingForTool)
	equal(t, "pending at first", len(both.Pending), 2)
	equal(t, "pending later", one.Pending, both.Pending[:1])
	equal(t, "the dispatches", timesOf(w, wire.CallTool), []time.Duration{0, 0, 2 * time.Hour, threeDays})
}

func TestWaitIsOverdueAtItsFirstDeadlineHoweverOftenItIsLookedAt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.toolsWait(effect(0))
	w.signalAt(threeDays, wire.SignalWake, wire.None{})
	w.run("")
	equal(t, "the dispatches", timesOf(w, wire.CallTool), []time.Duration{0, threeDays, 96 * time.Hour})
}

func TestWaitGoesOnInTheNextExecution(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.toolsWait(effect(0), effect(1))
	w.signalAt(time.Hour, wire.SignalComplete, agent.Completion{ID: "0"})
	w.at(2*time.Hour, func() {
		w.env.SetContinueAsNewSuggested(true)
		w.env.SignalWorkflow(wire.SignalWake, wire.None{})
	})
	from := w.runUntilContinued()

	next := newWorld(t)
	next.toolsWait()
	script(next, wire.AskModel, answer)
	next.env.SetContinuedExecutionRunID("earlier")
	waiting := next.statusAt(time.Hour)
	next.signalAt(threeDays, wire.SignalComplete, agent.Completion{ID: "1"})
	next.env.ExecuteWorkflow(agent.WorkflowType, nil, &from)
	next.ended("")
	equal(t, "the state", waiting.State, agent.StateWaitingForTool)
	equal(t, "the story", next.story(), "CallTool Decide CallTool AskModel Conclude Finish")
}

func TestMessageDuringAWaitIsAnsweredOnlyByARunThatConverses(t *testing.T) {
	t.Parallel()
	look := read(0)
	look.Step = 2
	for converses, want := range map[bool][]time.Duration{true: {0, time.Hour, time.Hour, threeDays}, false: {0, threeDays}} {
		w := newWorld(t)
		w.toolsWait()
		replies := []wire.AskModelOutput{{Calls: []wire.Call{effect(0)}, Converses: converses}, answer}
		if converses {
			replies = slices.Insert(replies, 1, wire.AskModelOutput{Aside: true, Calls: []wire.Call{look}}, wire.AskModelOutput{Aside: true, Final: true})
		}
		script(w, wire.AskModel, replies...)
		w.signalAt(time.Hour, wire.SignalSteer, agent.Steer{Text: "Any news?"})
		w.signalAt(threeDays, wire.SignalComplete, agent.Completion{ID: "0"})
		w.run("")

		equal(t, "the turns", timesOf(w, wire.AskModel), want)
		for i, in := range inputsOf(w, wire.AskModel) {
			equal(t, "whether the call is unfinished", len(in.Unfinished) == 1, want[i] == time.Hour)
		}
	}
}

func TestModelIsNotAskedWhileAnOutcomeIsUnknown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.callWaits(agent.Pending{ID: "lost", Kind: agent.PendingEffect})
	script(w, wire.AskModel, wire.AskModelOutput{Calls: []wire.Call{effect(0)}, Converses: true}, answer)
	w.signalAt(time.Hour, wire.SignalSteer, agent.Steer{Text: "Any news?"})
	w.signalAt(threeDays, wire.SignalWake, wire.None{})
	w.run("")
	equal(t, "the turns", timesOf(w, wire.AskModel), []time.Duration{0, threeDays})
}

func TestStoredAnswerToAMessageEndsNoRunAfterAReset(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, wire.AskModel, wire.AskModelOutput{Calls: []wire.Call{effect(0)}}, wire.AskModelOutput{Aside: true, Final: true}, answer)
	w.run("")
	equal(t, "the story", w.story(), "Preflight AskModel CallTool AskModel AskModel Conclude Finish")
}

func TestWorkStartsOnlyForTheExecutionThatWasToldTo(t *testing.T) {
	t.Parallel()
	for execution, want := range map[string][]string{"default-test-run-id": {"order 7"}, "the one before a reset": nil} {
		w := newWorld(t)
		var shipped []string
		w.env.RegisterWorkflowWithOptions(func(ctx workflow.Context, order string) error {
			shipped = append(shipped, order)
			return workflow.Sleep(ctx, 3*time.Minute)
		}, workflow.RegisterOptions{Name: "Ship"})
		w.modelCalls(effect(0))
		running := wire.Wait{Pending: agent.Pending{ID: "ship", Kind: agent.PendingTool, Since: epoch}, Recheck: time.Second}
		start := running
		start.Start = &wire.Work{ID: "ship-1", Workflow: "Ship", Input: []byte(`"order 7"`)}
		start.Execution = execution
		script(w, wire.CallTool, wire.CallToolOutput{Wait: &start}, wire.CallToolOutput{Wait: &running}, wire.CallToolOutput{})
		w.run("")

		equal(t, "shipped", shipped, want)
		if want != nil {
			equal(t, "the looks", timesOf(w, wire.CallTool), []time.Duration{0, time.Second, 3 * time.Minute})
		}
	}
}

func TestActivitysClassSetsItsAttemptsAndWhatItsFailureProves(t *testing.T) {
	t.Parallel()
	unclear := errors.New("the connection was reset")
	rejected := temporal.NewApplicationError("closed", agent.RejectedErrorType)
	declined := temporal.NewNonRetryableApplicationError("declined", "Declined", nil)
	for name, c := range map[string]struct {
		class    agent.Class
		attempts []error
		want     string
	}{
		"an effect that works":             {agent.ClassEffect, []error{nil}, ""},
		"an unclear effect":                {agent.ClassEffect, []error{unclear}, wire.ErrorUnknown},
		"a rejected effect":                {agent.ClassEffect, []error{rejected}, agent.RejectedErrorType},
		"a declined effect":                {agent.ClassEffect, []error{declined}, wire.ErrorFailed},
		"a read that works at last":        {agent.ClassRead, []error{unclear, unclear, nil}, ""},
		"a keyed call that is rejected":    {agent.ClassIdempotent, []error{rejected}, agent.RejectedErrorType},
		"a keyed call that stays unclear":  {agent.ClassIdempotent, []error{unclear, unclear, unclear}, wire.ErrorUnknown},
		"a rejection after an unclear one": {agent.ClassIdempotent, []error{unclear, rejected}, wire.ErrorUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			var keys []string
			w.env.RegisterActivityWithOptions(func(ctx context.Context, order int) (int, error) {
				keys = append(keys, activity.GetInfo(ctx).ActivityID)
				return order + 1, c.attempts[min(len(keys), len(c.attempts))-1]
			}, activity.RegisterOptions{Name: "Pay"})
			w.env.ExecuteWorkflow(wire.WorkflowToolActivity, wire.Work{Key: "k", Activity: "Pay", Class: c.class, Timeout: time.Minute, Input: []byte("6")})

			var result string
			equal(t, "the error's type", errorType(w.env.GetWorkflowResult(&result)), c.want)
			equal(t, "the attempts", keys, slices.Repeat([]string{"k"}, len(c.attempts)))
			if c.want == "" {
				equal(t, "the result", result, "7")
			}
		})
	}
}
