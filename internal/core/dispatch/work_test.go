package dispatch_test

import (
	"slices"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// shipping starts a run whose model calls a Temporal tool, and returns once the work has been started.
func shipping(t *testing.T, tool agent.Tool) (*coretest.Worker, *coretest.Run, wire.Work) {
	t.Helper()
	w := calltest.Scripted(t, engine.Options{Tools: []agent.Tool{tool}}, testsuite.Use("ship", calltest.Payment{Dollars: 5}))
	r := w.Start(agent.Request{Prompt: "ship", Scope: agent.Scope{Session: "s"}})
	r.Await(agent.PendingTool)
	started := w.Cluster.Started()
	if len(started) != 1 || string(started[0].Input) != `{"dollars":5}` {
		t.Fatalf("started: %+v", started)
	}
	return w, r, started[0]
}

func shipWorkflow(class agent.Class) agent.Tool {
	return agent.WorkflowTool[calltest.Payment]("ship", "Ship.", "Ship", agent.WithClass(class))
}

func shipActivity(class agent.Class) agent.Tool {
	return agent.ActivityTool[calltest.Payment]("ship", "Ship.", "Ship", agent.WithClass(class))
}

func TestTemporalsRecordSaysWhatCameOfACall(t *testing.T) {
	t.Parallel()
	failed := func(kind string) wire.WorkOutcome {
		return wire.WorkOutcome{State: wire.WorkFailed, Text: "no van", ErrorType: kind}
	}
	timedOut := wire.WorkOutcome{State: wire.WorkCutShort, Text: "it timed out"}
	const none, possible = agent.EffectsNone, agent.EffectsPossible
	for name, c := range map[string]struct {
		tool    agent.Tool
		outcome wire.WorkOutcome
		// told is empty where the outcome is unknown.
		told    string
		effects agent.SideEffects
	}{
		"a workflow's result":         {shipWorkflow(agent.ClassEffect), wire.WorkOutcome{State: wire.WorkCompleted, Text: "shipped"}, "shipped", possible},
		"a workflow's failure":        {shipWorkflow(agent.ClassEffect), failed("Other"), "do not assume that nothing happened", possible},
		"a workflow's timeout":        {shipWorkflow(agent.ClassEffect), timedOut, "it timed out", possible},
		"a workflow's rejection":      {shipWorkflow(agent.ClassEffect), failed(agent.RejectedErrorType), "no van", none},
		"a later attempt's rejection": {shipWorkflow(agent.ClassIdempotent), failed(agent.RejectedErrorType), "do not assume", possible},
		"a workflow that is gone":     {shipWorkflow(agent.ClassEffect), wire.WorkOutcome{}, "", possible},
		"an activity's rejection":     {shipActivity(agent.ClassEffect), failed(agent.RejectedErrorType), "no van", none},
		"an activity's failure":       {shipActivity(agent.ClassEffect), failed(wire.ErrorFailed), "no van", possible},
		"an activity's timeout":       {shipActivity(agent.ClassEffect), failed(wire.ErrorUnknown), "", possible},
		"an activity's termination":   {shipActivity(agent.ClassEffect), timedOut, "", possible},
		"a read's timeout":            {shipActivity(agent.ClassRead), failed(wire.ErrorUnknown), "no van", none},
		"a read that is gone":         {shipActivity(agent.ClassRead), wire.WorkOutcome{}, "no result came", none},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, r, work := shipping(t, c.tool)
			w.Cluster.SetOutcome(work.ID, c.outcome)
			w.Restart()
			if c.told == "" {
				calltest.Contains(t, "the reason", calltest.Reconcile(t, r, agent.VerdictApplied).Reason, work.ID)
				c.told = "A person checked"
			}
			if got := r.End(agent.Succeeded).SideEffects; got != c.effects {
				t.Errorf("side effects are %s", got)
			}
			calltest.Told(t, w, c.told)
			if started := w.Cluster.Started(); len(started) != 1 {
				t.Errorf("started: %+v", started)
			}
		})
	}
}

func TestWorkflowTakesNoCompletionAndNoVerdictWhileItRuns(t *testing.T) {
	t.Parallel()
	_, r, _ := shipping(t, shipWorkflow(agent.ClassEffect))
	calltest.Refused(t, complete(r, r.Pending.ID, "made up"), agent.CodeNotPending)
	calltest.Refused(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(*r.Pending, agent.VerdictNotApplied)), agent.CodeOwnerAlive)
}

func TestWorkflowThatOutlastsItsRunIsSettledWithNoPerson(t *testing.T) {
	t.Parallel()
	w, r, work := shipping(t, shipWorkflow(agent.ClassEffect))
	r.Terminate()
	next := w.Start(agent.Request{Prompt: "and?", Scope: agent.Scope{Session: "s"}})
	next.Await(agent.PendingEffect)
	w.Sweep()
	if !slices.Contains(w.Cluster.Signals(), "cancel "+work.ID) {
		t.Errorf("the workflow was not canceled: %q", w.Cluster.Signals())
	}
	w.Cluster.SetOutcome(work.ID, wire.WorkOutcome{State: wire.WorkCompleted, Text: "shipped after all"})
	w.Sweep()
	next.End(agent.Succeeded)
	calltest.Contains(t, "the conversation", string(w.LastRequest().Body), "shipped after all")
}

func TestWorkThatWasNeverStartedIsNotLeftOpen(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{Tools: []agent.Tool{shipWorkflow(agent.ClassEffect)}}, testsuite.Use("ship", calltest.Payment{}))
	r := w.Start(calltest.Plain)
	call := calltest.Calls(t, w, r)[0]
	first, err := calltest.Dispatch(w, r, call, 1)
	calltest.Check(t, err)
	again, err := calltest.Dispatch(w, r, call, 2)
	calltest.Check(t, err)
	if first.Wait.Start.ID != again.Wait.Start.ID {
		t.Errorf("the work is %s, and then %s", first.Wait.Start.ID, again.Wait.Start.ID)
	}
	r.Stop(agent.Errorf(agent.CodeBudgetExceeded, "out of time"))
	if result := r.End(agent.Failed); result.SideEffects != agent.EffectsNone {
		t.Errorf("the result is %+v", result)
	}
}
