package workflows

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// worldOnHost has a run whose one call needs the workspace on host "a".
func worldOnHost(t *testing.T) *world {
	w := newWorld(t)
	w.opened.Host = "a"
	call := effect(0)
	call.InWorkspace = true
	w.modelCalls(call)
	return w
}

func TestOnlyWhatNeedsTheWorkspaceGoesToItsHost(t *testing.T) {
	t.Parallel()
	w := worldOnHost(t)
	w.run("")
	equal(t, "activities", w.story(), "Preflight AskModel CallTool@a AskModel Conclude@a Finish")
}

func TestRunWaitsForItsHostWithOneTaskAndNoWorkingTime(t *testing.T) {
	t.Parallel()
	w := worldOnHost(t)
	w.away["a"] = 48 * time.Hour
	waiting := w.statusAt(24 * time.Hour)
	w.run("")
	equal(t, "state", waiting.State, agent.StateWaitingForHost)
	equal(t, "activities", w.story(), "Preflight AskModel CallTool@a PingHost@a Inspect CallTool@a AskModel Conclude@a Finish")
	equal(t, "silence of a call that reached no worker", inputsOf(w, wire.Inspect)[0].Silent, nil)
}

func TestRetiredHostEndsTheRunOnceItsCallIsSettled(t *testing.T) {
	t.Parallel()
	w := worldOnHost(t)
	w.away["a"] = forever
	w.signalAt(time.Hour, wire.SignalHostLost, agent.HostLoss{Host: "a"})
	w.run(agent.CodeHostLost)
	equal(t, "activities", w.story(), "Preflight AskModel CallTool@a PingHost@a Decide Inspect Halt Finish")
}

func TestLossOfAnotherHostIsRefused(t *testing.T) {
	t.Parallel()
	w := worldOnHost(t)
	w.away["a"] = 2 * time.Hour
	ack := updateAt[agent.Ack](w, time.Hour, wire.SignalHostLost, agent.HostLoss{Host: "b"})
	w.run("")
	equal(t, "refusal", ack.Code, agent.CodeNotPending)
	equal(t, "decisions stored", len(tasksOf(w, wire.Decide)), 0)
}

func TestRetiredHostEndsAWaitForApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Host = "a"
	w.modelCalls(effect(0))
	script(w, wire.CallTool, wire.CallToolOutput{Pending: &approval})
	w.signalAt(time.Hour, wire.SignalHostLost, agent.HostLoss{Host: "a"})
	w.run(agent.CodeHostLost)
	equal(t, "time", w.elapsed(), time.Hour)
}

func TestCancelDoesNotWaitForAHostThatIsAway(t *testing.T) {
	t.Parallel()
	w := worldOnHost(t)
	w.away["a"] = forever
	w.at(time.Hour, w.env.CancelWorkflow)
	w.run(agent.CodeCanceled)
	equal(t, "activities", w.story(), "Preflight AskModel CallTool@a PingHost@a Halt@a Halt Finish")
	equal(t, "time", w.elapsed(), time.Hour+3*time.Second)
}

func TestPreflightMovesToTheHostOfTheWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, wire.Preflight, wire.PreflightOutput{Elsewhere: "a"}, w.opened)
	w.run("")
	equal(t, "activities", w.story(), "Preflight Preflight@a AskModel Conclude Finish")
}

func TestDeadlineEndsARunWhoseHostNeverAdmitsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, wire.Preflight, wire.PreflightOutput{Elsewhere: "a", Deadline: epoch.Add(10 * time.Minute)})
	w.away["a"] = forever
	result := w.run(agent.CodeBudgetExceeded)
	equal(t, "side effects", result.SideEffects, agent.EffectsNone)
	equal(t, "time", w.elapsed(), 10*time.Minute+hostPatience)
}

func TestDecisionDoesWithoutAClaimantsHostThatIsAway(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.callWaits(approval)
	w.away["b"] = forever
	script(w, wire.Decide, wire.DecideOutput{Elsewhere: "b"}, accepted)
	w.signalAt(time.Hour, wire.SignalReconcile, agent.Reconciliation{})
	w.run("")
	equal(t, "second host", tasksOf(w, wire.Decide)[1].host, "b")
	equal(t, "told that the host is away", inputsOf(w, wire.Decide)[2].HostAway, true)
}

func TestPingSucceedsOnlyIfTheHostTakesIt(t *testing.T) {
	t.Parallel()
	for host, answers := range map[string]bool{"here": true, "gone": false} {
		w := newWorld(t)
		w.away["gone"] = forever
		w.env.ExecuteWorkflow(wire.WorkflowPingHost, host)
		equal(t, host+" answers", w.env.GetWorkflowError() == nil, answers)
	}
}
