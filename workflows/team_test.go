package workflows

import (
	"slices"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// worldWithChild has a run whose one call gives an order to start a child. The child's model
// gives the replies.
func worldWithChild(t *testing.T, await bool, replies ...wire.AskModelOutput) *world {
	w := newWorld(t)
	stub(w, wire.Preflight, func(in wire.PreflightInput) (wire.PreflightOutput, error) {
		opened := w.opened
		if in.Delegated {
			opened.Ref.Key = in.Key
		}
		return opened, nil
	})
	stub(w, wire.AskModel, func(in wire.AskModelInput) (wire.AskModelOutput, error) {
		switch {
		case in.Ref == ref && in.Step == 1:
			return wire.AskModelOutput{Calls: []wire.Call{effect(0)}}, nil
		case in.Ref == ref || len(replies) == 0:
			return answer, nil
		}
		reply := replies[0]
		replies = replies[1:]
		return reply, nil
	})
	asked := false
	stub(w, wire.CallTool, func(in wire.CallToolInput) (out wire.CallToolOutput, err error) {
		if in.Ref == ref {
			out.Order = &wire.TeamOrder{ID: "child", Start: "child-key", Await: await}
		} else if !asked {
			asked = true
			out.Pending = &approval
		}
		return out, nil
	})
	return w
}

// parentsTurns returns when the parent asked its model, and with what.
func parentsTurns(w *world) (times []time.Duration, inputs []wire.AskModelInput) {
	for i, in := range inputsOf(w, wire.AskModel) {
		if in.Ref == ref {
			times = append(times, timesOf(w, wire.AskModel)[i])
			inputs = append(inputs, in)
		}
	}
	return times, inputs
}

func TestParentGoesOnOnceItsChildHasReported(t *testing.T) {
	t.Parallel()
	w := worldWithChild(t, true, pauseFor(5*time.Hour))
	waiting := w.statusAt(4 * time.Hour)
	w.run("")

	times, _ := parentsTurns(w)
	equal(t, "the parent's turns", times, []time.Duration{0, 5 * time.Hour})
	equal(t, "the parent's state in the child's outage", waiting.State, agent.StateWaitingForModel)
	equal(t, "who reported", inputsOf(w, wire.Report)[0].Ref, wire.Ref{Key: "child-key", Store: ref.Store})
}

func TestAnswerWaitsForAChildInTheBackground(t *testing.T) {
	t.Parallel()
	w := worldWithChild(t, false, pauseFor(20*time.Minute))
	w.run("")

	times, inputs := parentsTurns(w)
	equal(t, "the parent's turns", times, []time.Duration{0, 0})
	equal(t, "the child has a part of the budget", inputs[1].Lending, true)
	equal(t, "reviews", timesOf(w, wire.Conclude), []time.Duration{20 * time.Minute, 20 * time.Minute})
}

func TestParentShowsWhatItsChildWaitsFor(t *testing.T) {
	t.Parallel()
	w := worldWithChild(t, true, wire.AskModelOutput{Calls: []wire.Call{effect(0)}})
	waiting := w.statusAt(9 * time.Hour)
	w.at(10*time.Hour, func() {
		if err := w.env.SignalWorkflowByID("child", wire.SignalWake, wire.None{}); err != nil {
			t.Error(err)
		}
	})
	w.run("")
	equal(t, "state", waiting.State, agent.StateNeedsApproval)
	equal(t, "pending", waiting.Pending, []agent.Pending{approval})
}

func TestCanceledRunGivesItsChildrenAMinuteToEnd(t *testing.T) {
	t.Parallel()
	for needs, waited := range map[time.Duration]time.Duration{20 * time.Second: 20 * time.Second, forever: time.Minute} {
		w := newWorld(t)
		w.signalAt(time.Second, wire.SignalChild, wire.ChildNews{ID: "ended", Done: true})
		w.signalAt(time.Second, wire.SignalChild, wire.ChildNews{ID: "busy"})
		w.takes[string(wire.AskModel)] = 30 * time.Minute
		w.at(time.Minute, w.env.CancelWorkflow)
		w.signalAt(time.Minute+needs, wire.SignalChild, wire.ChildNews{ID: "busy", Done: true})
		w.run(agent.CodeCanceled)
		equal(t, "canceled", w.canceled, []string{"busy"})
		equal(t, "the end", timesOf(w, wire.Finish), []time.Duration{time.Minute + waited})
	}
}

func TestChildWhoseSignalIsLostIsFoundInTheStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	script(w, wire.CallTool, wire.CallToolOutput{Order: &wire.TeamOrder{ID: "child", Await: true}})
	script(w, wire.EndedChildren, nil, nil, []string{"child"})
	w.run("")
	equal(t, "looks", timesOf(w, wire.EndedChildren), []time.Duration{time.Minute, 3 * time.Minute, 7 * time.Minute})
}

func TestLateNewsDoesNotReviveAChild(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.AskModel)] = time.Minute
	w.signalAt(time.Second, wire.SignalChild, wire.ChildNews{ID: "child", Done: true})
	w.signalAt(2*time.Second, wire.SignalChild, wire.ChildNews{ID: "child", Pending: []agent.Pending{approval}})
	status := w.statusAt(3 * time.Second)
	w.run("")
	equal(t, "state", status.State, agent.StateRunning)
}

func TestTurnThatLacksBudgetWaitsForTheChildren(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.AskModel)] = time.Minute
	script(w, wire.AskModel, wire.AskModelOutput{AwaitsBudget: true}, answer)
	w.signalAt(time.Second, wire.SignalChild, wire.ChildNews{ID: "child"})
	w.signalAt(10*time.Minute, wire.SignalChild, wire.ChildNews{ID: "child", Done: true})
	w.run("")
	equal(t, "tries", timesOf(w, wire.AskModel), []time.Duration{0, 10 * time.Minute})
	equal(t, "step", inputsOf(w, wire.AskModel)[1].Step, 1)
}

func TestMemoStaysSmallHoweverMuchIsPending(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.AskModel)] = time.Minute
	w.signalAt(time.Second, wire.SignalChild, wire.ChildNews{ID: "child", Pending: append(slices.Repeat([]agent.Pending{approval}, 11), inDoubt)})
	status := w.statusAt(2 * time.Second)
	w.signalAt(3*time.Second, wire.SignalChild, wire.ChildNews{ID: "child", Done: true})
	w.run("")
	equal(t, "in the status", len(status.Pending), 12)
	equal(t, "in the memo", len(w.memos[1].Pending), 8)
	equal(t, "state in the memo", w.memos[1].State, agent.StateNeedsReconciliation)
}
