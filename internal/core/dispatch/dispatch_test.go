package dispatch_test

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// paying is a run whose model has asked for one payment, which has not been dispatched.
type paying struct {
	t        *testing.T
	worker   *coretest.Worker
	run      *coretest.Run
	call     wire.Call
	payments *calltest.List[agent.Call]
}

func startPaying(t *testing.T, outcome func() error, options ...agent.ToolOption) *paying {
	t.Helper()
	tools, payments := calltest.Payer(outcome, options...)
	w := calltest.Scripted(t, engine.Options{Tools: tools}, calltest.Pay(5))
	r := w.Start(calltest.Plain)
	return &paying{t: t, worker: w, run: r, call: calltest.Calls(t, w, r)[0], payments: payments}
}

func (p *paying) id() string { return p.call.ID(p.run.Key) }

func (p *paying) dispatch(attempt int) wire.CallToolOutput {
	p.t.Helper()
	out, err := calltest.Dispatch(p.worker, p.run, p.call, attempt)
	calltest.Check(p.t, err)
	return out
}

func (p *paying) inspect(attempt int) wire.InspectOutput {
	p.t.Helper()
	in := wire.InspectInput{Ref: p.run.Opened.Ref, CallID: p.id(), Attempt: attempt}
	found, err := coretest.Do(p.run, p.worker.Engine.Dispatcher.Inspect, in)
	calltest.Check(p.t, err)
	return found
}

func (p *paying) giveUp(attempt int) wire.CallToolOutput {
	p.t.Helper()
	in := wire.CallToolInput{Ref: p.run.Opened.Ref, Call: p.call, Attempt: attempt, GiveUp: "no worker has the tool"}
	out, err := coretest.Do(p.run, p.worker.Engine.Dispatcher.CallTool, in)
	calltest.Check(p.t, err)
	return out
}

func (p *paying) wantNoResult() {
	p.t.Helper()
	p.worker.Read(func(tx *store.Tx) {
		if result := tx.Call(p.id()).Result; result != nil {
			p.t.Errorf("the call has the result %+v", *result)
		}
	})
}

func TestCallThatHasItsResultIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	for _, class := range []agent.Class{agent.ClassEffect, agent.ClassIdempotent, agent.ClassRead} {
		t.Run(string(class), func(t *testing.T) {
			t.Parallel()
			p := startPaying(t, calltest.Succeeds, agent.WithClass(class))
			p.dispatch(1)
			p.dispatch(1)
			p.worker.Restart()
			p.dispatch(2)
			p.run.End(agent.Succeeded)
			p.payments.Has(t, 1)
			calltest.Told(t, p.worker, "paid $5")
			if events := calltest.Events(p.worker, p.run, agent.EventToolStarted, agent.EventToolFinished); len(events) != 2 {
				t.Errorf("watchers saw %+v", events)
			}
		})
	}
}

func TestAttemptThatArrivesAfterItsInspectionDoesNotAct(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	found := p.inspect(1)
	if found.Pending != nil || found.Next != 2 {
		t.Fatalf("the inspection found %+v", found)
	}
	if out := p.dispatch(1); !out.Lost {
		t.Errorf("the fenced attempt gave %+v", out)
	}
	p.payments.Has(t, 0)
	p.dispatch(found.Next)
	p.payments.Has(t, 1)
}

func TestFencedAttemptCannotAnswerTheCall(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	p.inspect(1)
	if out := p.giveUp(1); !out.Lost {
		t.Errorf("the fenced attempt gave %+v", out)
	}
	p.wantNoResult()
}

func TestCallThatIsGivenUpIsAnsweredWithoutActing(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	p.giveUp(1)
	if result := p.run.End(agent.Succeeded); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	p.payments.Has(t, 0)
	calltest.Told(t, p.worker, "no worker has the tool")
}

func TestGivingUpDoesNotReplaceAResult(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	p.dispatch(1)
	p.giveUp(2)
	p.run.End(agent.Succeeded)
	calltest.Told(t, p.worker, "paid $5")
}

func TestCallInDoubtIsNeitherRepeatedNorGivenUp(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Unclear)
	p.run.Await(agent.PendingEffect)
	if out := p.dispatch(5); !out.Lost {
		t.Errorf("a later attempt gave %+v", out)
	}
	if out := p.giveUp(6); !out.Lost {
		t.Errorf("giving up gave %+v", out)
	}
	p.payments.Has(t, 1)
	p.wantNoResult()
}

func TestWorkerThatLacksAToolHandsItsCallBack(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	tools := p.worker.Options.Tools
	p.worker.Options.Tools = nil
	p.worker.Restart()
	if _, err := calltest.Dispatch(p.worker, p.run, p.call, 1); !errors.Is(err, task.ErrHandBack) {
		t.Errorf("got %v", err)
	}
	p.wantNoResult()

	p.worker.Options.Tools = tools
	p.worker.Restart()
	p.run.End(agent.Succeeded)
	p.payments.Has(t, 1)
}

func TestCallOfAnotherStoresRunIsHandedBack(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	p.run.Opened.Ref.Store = "another"
	if _, err := calltest.Dispatch(p.worker, p.run, p.call, 1); !errors.Is(err, task.ErrOtherStore) {
		t.Errorf("got %v", err)
	}
	p.payments.Has(t, 0)
}

func TestCallThatTheStoredReplyLacksIsNotMade(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	p.call.Index = 1
	if _, err := calltest.Dispatch(p.worker, p.run, p.call, 1); !errors.Is(err, store.ErrBehind) {
		t.Errorf("got %v", err)
	}
	p.payments.Has(t, 0)
}

func TestRunThatHasEndedMakesNoCall(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	calltest.Cancel(p.run)
	_, _ = calltest.Dispatch(p.worker, p.run, p.call, 1) // nothing waits for its answer
	p.payments.Has(t, 0)
}

func TestDrainingWorkerStartsNoEffect(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	p.worker.Engine.Drain()
	if out, err := calltest.Dispatch(p.worker, p.run, p.call, 1); err == nil && !out.Lost {
		t.Errorf("the call counts as answered: %+v", out)
	}
	p.payments.Has(t, 0)
	p.worker.Restart()
	p.run.End(agent.Succeeded)
	p.payments.Has(t, 1)
}

// The workflow retries a call by the class that the run pinned.
func TestToolThatHasBecomeRiskierIsRefused(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds, agent.WithClass(agent.ClassRead))
	p.worker.Options.Tools[0].Class = agent.ClassEffect
	p.worker.Restart()
	p.run.End(agent.Succeeded)
	p.payments.Has(t, 0)
	calltest.Told(t, p.worker, "is now of class effect, and was read")
}

func TestUnclearIdempotentCallIsRepeatedUnderItsKey(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	p := startPaying(t, func() error {
		if tries.Add(1) == 1 {
			return calltest.Unclear()
		}
		return nil
	}, agent.WithClass(agent.ClassIdempotent))
	if _, err := calltest.Dispatch(p.worker, p.run, p.call, 1); err == nil {
		t.Fatal("the first try does not ask for another")
	}
	p.run.End(agent.Succeeded)
	calltest.Told(t, p.worker, "paid $5")
	if made := p.payments.Has(t, 2); made[0].Key != made[1].Key {
		t.Errorf("the keys differ: %+v", made)
	}
}

func TestDefiniteFailureIsToldAndNeedsNoPerson(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		class       agent.Class
		outcome     func() error
		told        string
		sideEffects agent.SideEffects
	}{
		"rejected":           {agent.ClassEffect, func() error { return fmt.Errorf("%w: no funds", agent.ErrRejected) }, "no funds", agent.EffectsNone},
		"failed":             {agent.ClassEffect, func() error { return fmt.Errorf("%w: half paid", agent.ErrFailed) }, "half paid", agent.EffectsPossible},
		"read with an error": {agent.ClassRead, calltest.Unclear, "was reset", agent.EffectsNone},
		"read that panics":   {agent.ClassRead, func() error { panic("no ledger") }, "no ledger", agent.EffectsNone},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPaying(t, c.outcome, agent.WithClass(c.class))
			if result := p.run.End(agent.Succeeded); result.SideEffects != c.sideEffects {
				t.Errorf("side effects are %s", result.SideEffects)
			}
			calltest.Told(t, p.worker, c.told)
			p.payments.Has(t, 1)
		})
	}
}

func TestEffectThatPanicsIsUnknown(t *testing.T) {
	t.Parallel()
	p := startPaying(t, func() error { panic("no ledger") })
	calltest.Contains(t, "the reason", p.run.Await(agent.PendingEffect).Reason, "no ledger")
	p.wantNoResult()
}

func TestReadThatIgnoresItsDeadlineIsLeftBehind(t *testing.T) {
	t.Parallel()
	hangs := func() error {
		<-t.Context().Done()
		return nil
	}
	p := startPaying(t, hangs, agent.WithClass(agent.ClassRead), agent.WithTimeout(20*time.Millisecond))
	p.run.End(agent.Succeeded)
	calltest.Told(t, p.worker, "did not finish within 20ms")
}

func TestBadArgumentsNeverReachTheTool(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	mistakes := testsuite.Use("pay", `{"dollars": "five"}`).
		And("pay", `{"dollars": 5`).
		And("pay", `[5]`).
		And("pay", `{}`).
		And("pay", `{"dollars": 5, "euros": 5}`)
	w := calltest.Scripted(t, engine.Options{Tools: tools}, mistakes)
	if result := w.Run(calltest.Asking("pay"), agent.Succeeded); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	calltest.Told(t, w, slices.Repeat([]string{"invalid arguments for pay"}, 5)...)
	calls.Has(t, 0)
}

func TestToolIsToldWhoseCallItServes(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	w := calltest.Scripted(t, engine.Options{Tools: tools}, calltest.Pay(5).And("pay", calltest.Payment{Dollars: 5}), calltest.Pay(5))
	scope := agent.Scope{Tenant: "acme", Project: "shop", Session: "s"}
	r := w.Start(agent.Request{Prompt: "work", Scope: scope, Metadata: map[string]string{"customer": "c1"}})
	r.End(agent.Succeeded)
	keys := map[string]bool{}
	for _, call := range calls.Has(t, 3) {
		if call.RunID != r.ID || call.Scope != scope || call.Metadata["customer"] != "c1" || keys[call.Key] {
			t.Errorf("the tool got %+v", call)
		}
		keys[call.Key] = true
	}
}

func TestStepIsCheckpointedOnceAndOnlyIfItWrites(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{},
		testsuite.Use("list_dir", calltest.Args{"path": "."}),
		testsuite.Use("write_file", calltest.Write("a")).And("write_file", calltest.Write("b")),
		testsuite.Use("write_file", calltest.Write("c")))
	r := w.Start(w.InWorkspace("work"))
	empty := checkpoint(t, w, r)
	r.End(agent.Succeeded)
	w.Read(func(tx *store.Tx) {
		if got := tx.Step(r.Key, 1).Checkpoint; got != "" {
			t.Errorf("a step that only reads has the checkpoint %s", got)
		}
		if got := tx.Step(r.Key, 2).Checkpoint; got != empty || tx.Run(r.Key).First != empty {
			t.Errorf("the first change has the checkpoint %q, and not that of the empty workspace", got)
		}
		if got := tx.Step(r.Key, 3).Checkpoint; got == "" || got == empty {
			t.Errorf("the next step has the checkpoint %q", got)
		}
	})
}

func checkpoint(t *testing.T, w *coretest.Worker, r *coretest.Run) (id string) {
	t.Helper()
	visited, err := w.Engine.Runs.Visit(t.Context(), r.Key)
	calltest.Check(t, err)
	calltest.Check(t, visited.AtSite(t.Context(), func(at site.Site) error {
		id, err = at.Checkpoint(t.Context())
		return err
	}))
	return id
}
