package workflows

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

func TestBatchHookComesBetweenAReplysCallsAndTheNextTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.AfterBatch = []wire.Call{{Kind: wire.KindHook, Class: agent.ClassEffect}}
	w.takes[string(wire.CallTool)] = time.Second
	script(w, wire.AskModel, wire.AskModelOutput{Calls: []wire.Call{read(0), read(1)}, Quick: true}, answer)
	w.run("")
	equal(t, "the story", w.story(), "Preflight AskModel CallTool CallTool CallTool AskModel Conclude Finish")
	equal(t, "the calls", timesOf(w, wire.CallTool), []time.Duration{0, 0, time.Second})
	equal(t, "the hook's call", inputsOf(w, wire.CallTool)[2].Call.ID("key"), "key.1.hook.0")
}

var asyncHook = wire.Call{Step: 1, Kind: wire.KindHook, Index: 1000, Class: agent.ClassEffect, AsyncOf: "key.1.tool.0"}

func TestModelGoesOnBesideAnAsyncHookAndItsAnswerWaitsForIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.CallTool)] = time.Minute
	w.modelCalls(effect(0))
	script(w, wire.CallTool, wire.CallToolOutput{Async: &asyncHook}, wire.CallToolOutput{})
	w.run("")
	equal(t, "the turns", timesOf(w, wire.AskModel), []time.Duration{0, time.Minute})
	equal(t, "the review", timesOf(w, wire.Conclude), []time.Duration{2 * time.Minute})
}

func TestLostAsyncHookHoldsBackTheModelAndAnAbandonedOneEndsTheRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.AskModel)] = time.Minute
	calling := wire.AskModelOutput{Calls: []wire.Call{effect(0)}}
	script(w, wire.AskModel, calling, calling, answer)
	script(w, wire.CallTool, wire.CallToolOutput{Async: &asyncHook}, wire.CallToolOutput{Lost: true}, wire.CallToolOutput{})
	script(w, wire.Inspect, wire.InspectOutput{Pending: &agent.Pending{ID: "hook", Kind: agent.PendingEffect}}, wire.InspectOutput{Abandoned: true})
	status := w.statusAt(30 * time.Minute)
	w.signalAt(40*time.Minute, wire.SignalWake, nil)
	w.run(agent.CodeEffectUnknown)
	equal(t, "the state", status.State, agent.StateNeedsReconciliation)
	equal(t, "the turns", len(timesOf(w, wire.AskModel)), 2)
}
