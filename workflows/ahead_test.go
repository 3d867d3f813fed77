package workflows

import (
	"slices"
	"testing"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// quickRound has the model make one quick call, and gives the outputs of the turns after that.
func (w *world) quickRound(call wire.Call, next ...wire.AskModelOutput) {
	script(w, wire.AskModel, append([]wire.AskModelOutput{{Calls: []wire.Call{call}, Quick: true}}, next...)...)
}

func TestNextTurnGoesOutWithAQuickCallAndToItsHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Host = "a"
	w.takes[string(wire.CallTool)] = time.Second
	write := effect(0)
	write.InWorkspace = true
	w.quickRound(write, wire.AskModelOutput{Final: true, Concluded: true})
	w.run("")
	equal(t, "the story", w.story(), "Preflight AskModel CallTool@a AskModel@a Finish")
	equal(t, "the turns", timesOf(w, wire.AskModel), []time.Duration{0, 0})
	equal(t, "whether the call knows", inputsOf(w, wire.CallTool)[0].Awaited, true)
}

func TestTurnThatWasNotReadyIsSentAgainWithTheMessagesThatCameMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.CallTool)] = time.Minute
	w.quickRound(effect(0), wire.AskModelOutput{NotReady: true}, answer)
	w.signalAt(time.Second, wire.SignalSteer, agent.Steer{Text: "stop"})
	w.run("")
	equal(t, "the turns", timesOf(w, wire.AskModel), []time.Duration{0, 0, time.Minute})
	last := inputsOf(w, wire.AskModel)[2]
	equal(t, "its step, and its messages", []int{last.Step, len(last.Inbox)}, []int{2, 1})
}

func TestActivityThatAnotherWorkerHasFailedCountsAsSilent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.modelCalls(effect(0))
	failFirst(w, wire.CallTool, 1, temporal.NewApplicationError("its worker is gone", wire.ErrorWorkerGone))
	w.run("")
	if inputsOf(w, wire.Inspect)[0].Silent == nil {
		t.Error("the inspection takes the failure for the worker's own word")
	}
}

func TestTimeInAQueueIsNotWorkingTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Timeout = 35 * time.Minute
	w.takes[string(wire.CallTool)] = 10 * time.Minute
	w.takes[string(wire.AskModel)] = 10 * time.Minute
	queued := wire.AskModelOutput{Pause: &wire.Pause{Queued: true, Outage: agent.Outage{Since: epoch}}}
	script(w, wire.AskModel, queued, wire.AskModelOutput{Calls: []wire.Call{effect(0)}}, answer)
	script(w, wire.CallTool, append(slices.Repeat([]wire.CallToolOutput{{QueuedSince: epoch}}, 5), wire.CallToolOutput{})...)
	w.run("")
	equal(t, "the turn's place", inputsOf(w, wire.AskModel)[1].QueuedSince, epoch)
	equal(t, "the call's place", inputsOf(w, wire.CallTool)[5].QueuedSince, epoch)
	equal(t, "the call's attempt", inputsOf(w, wire.CallTool)[5].Attempt, 1)
}

func TestEndIsOfferedToTheWebhookForADay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var last time.Duration
	stub(w, wire.Notify, func(wire.NotifyInput) (wire.None, error) {
		last = w.elapsed()
		if last < 23*time.Hour {
			return wire.None{}, temporal.NewApplicationErrorWithOptions("busy", "Retry", temporal.ApplicationErrorOptions{NextRetryDelay: 4 * time.Hour})
		}
		return wire.None{}, nil
	})
	w.execute(wire.WorkflowWebhook, wire.NotifyInput{After: 3 * time.Hour})
	equal(t, "the delivery", last, 23*time.Hour)
}

func TestShortWaitsInAQueueAreTakenOffTheClock(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Timeout = time.Minute
	w.takes[string(wire.AskModel)] = 25 * time.Second
	stub(w, wire.AskModel, func(in wire.AskModelInput) (wire.AskModelOutput, error) {
		return wire.AskModelOutput{Calls: []wire.Call{read(0)}, QueuedFor: 20 * time.Second}, nil
	})
	w.run(agent.CodeBudgetExceeded)
	if turns := len(tasksOf(w, wire.AskModel)); turns != 8 { // the last has less than 25 s left
		t.Errorf("a minute was enough for %d turns of five seconds' work", turns)
	}
}

func TestEachBatchGetsItsLongestWaitInAQueueBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		calls []wire.Call
		// longest is the sum of each batch's longest wait.
		longest time.Duration
	}{
		"one after another": {[]wire.Call{effect(0), effect(1), effect(2)}, (20 + 15 + 10) * time.Second},
		"side by side":      {[]wire.Call{read(0), read(1), read(2)}, 20 * time.Second},
		"both":              {[]wire.Call{read(0), read(1), effect(2)}, (20 + 10) * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.opened.Timeout = 5 * time.Minute
			w.takes[string(wire.CallTool)] = 25 * time.Second
			w.takes[string(wire.Conclude)] = forever
			w.modelCalls(c.calls...)
			stub(w, wire.CallTool, func(in wire.CallToolInput) (wire.CallToolOutput, error) {
				return wire.CallToolOutput{QueuedFor: time.Duration(20-5*in.Call.Index) * time.Second}, nil
			})
			w.run(agent.CodeBudgetExceeded)
			equal(t, "the end", w.elapsed(), w.opened.Timeout+c.longest)
		})
	}
}

func TestCompactionsWaitInAQueueIsTakenOffTheClock(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Timeout = time.Minute
	w.takes[string(wire.Compact)] = 25 * time.Second
	full := wire.AskModelOutput{Full: true}
	script(w, wire.AskModel, full, full, full, answer)
	script(w, wire.Compact, wire.AskModelOutput{QueuedFor: 20 * time.Second})
	w.run("")
}
