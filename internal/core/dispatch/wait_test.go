package dispatch_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func deferred() error { return agent.ErrDeferred }

func complete(r *coretest.Run, id, result string) agent.Ack {
	return coretest.Decide(r, wire.SignalComplete, agent.Completion{ID: id, Result: result, By: "bank"})
}

func effectOf(w *coretest.Worker, id string) (e store.Effect) {
	w.Read(func(tx *store.Tx) { e = tx.Effect(id) })
	return e
}

func TestDeferredCallWaitsThroughRestartsAndIsCompletedOnce(t *testing.T) {
	t.Parallel()
	p := startPaying(t, deferred, agent.WithWait(96*time.Hour))
	pending := p.run.Await(agent.PendingTool)
	if left := time.Until(pending.Expires); left < 95*time.Hour || left > 96*time.Hour {
		t.Errorf("the wait ends in %v", left)
	}
	for range 3 {
		p.worker.Restart()
		p.worker.Sweep()
		p.run.Await(agent.PendingTool)
	}
	key := p.calls.Has(t, 1)[0].Key
	calltest.Accepted(t, complete(p.run, key, "settled on Monday"))
	calltest.Refused(t, complete(p.run, pending.ID, "settled twice"), agent.CodeNotPending)
	p.run.End(agent.Succeeded)

	calltest.Told(t, p.worker, "settled on Monday")
	p.calls.Has(t, 1)
	if by := effectOf(p.worker, key).CompletedBy; by != "bank" {
		t.Errorf("the journal names %q", by)
	}
	if events := calltest.Events(p.worker, p.run, agent.EventPending, agent.EventDecided, agent.EventToolFinished); len(events) != 3 {
		t.Errorf("watchers got %+v", events)
	}
}

func TestCompletionMayComeBeforeTheToolHasReturned(t *testing.T) {
	t.Parallel()
	for name, class := range map[string]agent.Class{"effect": agent.ClassEffect, "read": agent.ClassRead} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var r *coretest.Run
			trace := agent.NewTool("trace", "Trace.", func(_ context.Context, call agent.Call, _ nothing) (string, error) {
				if ack := complete(r, call.Key, "in Leeds"); !ack.Accepted {
					t.Errorf("the completion was refused: %+v", ack)
				}
				return "", agent.ErrDeferred
			}, agent.WithClass(class), agent.WithWait(time.Hour))
			w := calltest.Scripted(t, engine.Options{Tools: []agent.Tool{trace}}, testsuite.Use("trace", nothing{}))
			r = w.Start(calltest.Plain)
			if got := r.End(agent.Succeeded).SideEffects; (got == agent.EffectsNone) != (class == agent.ClassRead) {
				t.Errorf("side effects are %s", got)
			}
			calltest.Told(t, w, "in Leeds")
		})
	}
}

func TestAtItsDeadlineAWaitNeedsProof(t *testing.T) {
	t.Parallel()
	for proof, told := range map[agent.Proof]string{
		agent.ProofApplied:    "the ledger has it",
		agent.ProofNotApplied: "did not take effect",
		agent.ProofNone:       "a day late",
	} {
		probe := agent.WithProbe(func(context.Context, agent.Call, calltest.Payment) (string, agent.Proof, error) {
			return "the ledger has it", proof, nil
		})
		p := startPaying(t, deferred, probe)
		pending := p.run.Await(agent.PendingTool)
		p.run.Overdue = true
		if proof == agent.ProofNone {
			calltest.Contains(t, "the reason", p.run.Await(agent.PendingEffect).Reason, "no result came")
			calltest.Accepted(t, complete(p.run, pending.ID, "a day late"))
		}
		p.run.End(agent.Succeeded)
		calltest.Told(t, p.worker, told)
		p.calls.Has(t, 1)
	}
}

func TestReadThatGetsNoResultFailsAndIsNeverInDoubt(t *testing.T) {
	t.Parallel()
	options := []agent.ToolOption{agent.WithClass(agent.ClassRead), agent.WithWait(time.Hour)}
	p := startPaying(t, deferred, options...)
	p.run.Overdue = true
	if result := p.run.End(agent.Succeeded); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	calltest.Told(t, p.worker, "no result came")

	p = startPaying(t, deferred, options...)
	p.run.Await(agent.PendingTool)
	if open := calltest.Cancel(p.run).Unresolved; len(open) > 0 {
		t.Errorf("unresolved: %+v", open)
	}

	p = startPaying(t, calltest.Unclear, options...)
	p.run.End(agent.Succeeded)
	calltest.Told(t, p.worker, "the connection was reset")

	p = startPaying(t, deferred, agent.WithClass(agent.ClassRead))
	p.run.End(agent.Succeeded)
	calltest.Told(t, p.worker, "agent.WithWait")
}

func TestCompletionAfterACancelReachesTheJournalAndTheSession(t *testing.T) {
	t.Parallel()
	pay, calls := calltest.Payer(deferred)
	w := calltest.Scripted(t, engine.Options{Tools: pay}, calltest.Pay(5))
	request := agent.Request{Prompt: "pay", Scope: agent.Scope{Session: "s"}}
	r := w.Start(request)
	pending := r.Await(agent.PendingTool)
	if open := calltest.Cancel(r).Unresolved; len(open) != 1 || open[0].Kind != agent.PendingEffect {
		t.Fatalf("unresolved: %+v", open)
	}
	next := w.Start(request)
	next.Await(agent.PendingEffect)

	calltest.Accepted(t, complete(r, pending.ID, "paid on Monday"))
	next.End(agent.Succeeded)
	calltest.Contains(t, "the conversation", string(w.LastRequest().Body), "Do not assume either", "paid on Monday")
	calls.Has(t, 1)
}

func TestCompletionThatContradictsAVerdictIsMadeKnown(t *testing.T) {
	t.Parallel()
	p := startPaying(t, deferred)
	p.run.Overdue = true
	pending := calltest.Reconcile(t, p.run, agent.VerdictNotApplied)
	calltest.Accepted(t, complete(p.run, pending.ID, "paid after all"))
	result := p.run.End(agent.Succeeded)
	if result.SideEffects != agent.EffectsPossible || len(result.Warnings) == 0 {
		t.Errorf("the result is %+v", result)
	}
	calltest.Contains(t, "the conversation", string(p.worker.LastRequest().Body), "contradicts", "paid after all")
}

func TestCompletionIsRefusedUnlessItFits(t *testing.T) {
	t.Parallel()
	pay, _ := calltest.Payer(deferred)
	authorize := func(_ context.Context, d agent.Decision) error {
		if d.Completion.By != "bank" {
			return errors.New("only the bank may")
		}
		return nil
	}
	w := calltest.Scripted(t, engine.Options{Tools: pay, Authorize: authorize}, calltest.Pay(5))
	r := w.Start(calltest.Plain)
	id := r.Await(agent.PendingTool).ID
	stranger := w.Start(calltest.Plain)
	stranger.Await(agent.PendingTool)

	calltest.Refused(t, complete(stranger, id, "x"), agent.CodeNotPending)
	calltest.Refused(t, complete(r, "no such call", "x"), agent.CodeNotPending)
	calltest.Refused(t, coretest.Decide(r, wire.SignalComplete, calltest.Args{"id": id, "by": "bank"}), agent.CodeMalformed)
	calltest.Refused(t, coretest.Decide(r, wire.SignalComplete, agent.Completion{ID: id, Result: "x"}), agent.CodeUnauthorized)
	calltest.Accepted(t, coretest.Decide(r, wire.SignalComplete, calltest.Args{"result": calltest.Args{"code": 51}, "failed": true, "by": "bank"}))
	r.End(agent.Succeeded)
	calltest.Told(t, w, `Error: {"code":51}`)
}

func TestExternalToolIsRuledHookedAndCompletedByItsSender(t *testing.T) {
	t.Parallel()
	hide := agent.Hook{Event: agent.HookPostToolUse, Run: func(context.Context, agent.HookInput) (agent.HookOutput, error) {
		return agent.HookOutput{UpdatedOutput: "somewhere in England"}, nil
	}}
	w := calltest.Scripted(t, engine.Options{Hooks: []agent.Hook{hide}},
		testsuite.Use("trace", `{"parcel":"seven"}`), testsuite.Use("trace", `{"parcel":7}`))
	request := calltest.Asking("trace")
	request.Tools.Only = []string{}
	request.Tools.External = []agent.ExternalTool{{Name: "trace", Schema: []byte(`{"properties":{"parcel":{"type":"integer"}}}`)}}
	r := w.Start(request)
	calltest.Approve(t, r, "")
	w.Restart()
	pending := r.Await(agent.PendingTool)
	if pending.Arguments != `{"parcel":7}` || pending.Tool != "trace" || pending.Key != pending.ID {
		t.Errorf("pending: %+v", pending)
	}
	calltest.Accepted(t, complete(r, pending.ID, "12 High Street, Leeds"))
	r.End(agent.Succeeded)
	calltest.Told(t, w, "invalid arguments", "somewhere in England")
}

func TestExternalToolThatCannotBeServedIsRefused(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{})
	for reason, declared := range map[string][]agent.ExternalTool{
		"one of the worker's tools": {{Name: "run_command"}},
		"schema of trace":           {{Name: "trace", Schema: []byte(`{"type":7}`)}},
		"twice":                     {{Name: "trace"}, {Name: "trace"}},
		"1 to 64 letters":           {{Name: "trace it"}},
		"use effect":                {{Name: "trace", Class: "safe"}},
	} {
		r := w.Start(agent.Request{Prompt: "go", Tools: agent.ToolSet{External: declared}})
		calltest.Contains(t, "the reason", calltest.Fails(t, r, agent.CodeInvalidRequest).Error.Reason, reason)
	}
}
