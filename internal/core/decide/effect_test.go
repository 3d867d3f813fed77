package decide_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestVerdictThatNothingHappenedDoesNotRepeatTheCall(t *testing.T) {
	t.Parallel()
	w, r, calls := paying(t, calltest.Plain, calltest.Unclear)
	calltest.Reconcile(t, r, agent.VerdictNotApplied)
	calltest.Reconcile(t, r, agent.VerdictNotApplied)
	if result := r.End(agent.Succeeded); result.Reconciled != 2 || result.SideEffects != agent.EffectsNone {
		t.Errorf("the run gave %+v", result)
	}
	calltest.Told(t, w, "did not take effect", "did not take effect")
	calls.Has(t, 2)
}

func TestAbandonedCallEndsTheRunAndFreesTheSession(t *testing.T) {
	t.Parallel()
	request := agent.Request{Prompt: "work", Scope: agent.Scope{Session: "s"}}
	w, r, calls := paying(t, request, calltest.Unclear)
	calltest.Reconcile(t, r, agent.VerdictAbandon)
	if result := r.End(agent.Unknown); len(result.Unresolved) > 0 || result.SideEffects != agent.EffectsPossible {
		t.Errorf("the run gave %+v", result)
	}
	calls.Has(t, 1)
	calltest.Contains(t, "what the next run waits for", w.Start(request).Await(agent.PendingEffect).Arguments, `"dollars":2`)
}

func TestDecisionOfTheWrongKindSettlesNothing(t *testing.T) {
	t.Parallel()
	w, r, _ := paying(t, calltest.Asking("pay"), calltest.Unclear)
	asked := r.Await(agent.PendingApproval)
	calltest.Refused(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(asked, agent.VerdictApplied)), agent.CodeNotPending)
	calltest.Approve(t, r, "")
	lost := r.Await(agent.PendingEffect)
	calltest.Refused(t, coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: lost.ID, Approved: true}), agent.CodeNotPending)
	calltest.Refused(t, coretest.Decide(r, wire.SignalAnswer, agent.Answer{ID: lost.ID, Text: "it was paid"}), agent.CodeNotPending)
	wantDecided(t, w, r, "approved")
}

func TestRetryOfAVerdictIsAcceptedAndAContraryOneIsNot(t *testing.T) {
	t.Parallel()
	w, r, _ := paying(t, calltest.Plain, calltest.Unclear)
	lost := r.Await(agent.PendingEffect)
	for range 2 {
		out := deliver(t, w, "first", addressed(r, wire.SignalReconcile, calltest.Verdict(lost, agent.VerdictApplied)))
		if !out.Ack.Accepted || !slices.Contains(out.Wake, r.ID) {
			t.Errorf("got %+v", out)
		}
	}
	contrary := deliver(t, w, "second", addressed(r, wire.SignalReconcile, calltest.Verdict(lost, agent.VerdictNotApplied)))
	calltest.Refused(t, contrary.Ack, agent.CodeNotPending)
	wantDecided(t, w, r, "applied: checked the ledger")
	r.Await(agent.PendingEffect)
	calltest.Told(t, w, "it took effect")
}

func TestVerdictThatIsOvertakenAtTheAuthorizerIsRefused(t *testing.T) {
	t.Parallel()
	tools, _ := calltest.Payer(calltest.Unclear)
	var r *coretest.Run
	overtakes := func(_ context.Context, d agent.Decision) error {
		if d.Reconciliation.Verdict == agent.VerdictNotApplied {
			calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(d.Pending, agent.VerdictApplied)))
		}
		return nil
	}
	w := calltest.Scripted(t, engine.Options{Tools: tools, Authorize: overtakes}, calltest.Pay(1))
	r = w.Start(calltest.Plain)
	slow := calltest.Verdict(r.Await(agent.PendingEffect), agent.VerdictNotApplied)
	calltest.Refused(t, deliver(t, w, "slow", addressed(r, wire.SignalReconcile, slow)).Ack, agent.CodeNotPending)
	r.End(agent.Succeeded)
	calltest.Told(t, w, "it took effect")
}

func TestVerdictOnAnEndedRunWakesTheRunThatInheritedItsDoubt(t *testing.T) {
	t.Parallel()
	request := agent.Request{Prompt: "work", Scope: agent.Scope{Session: "s"}}
	w, first, _ := paying(t, request, calltest.Unclear)
	first.Await(agent.PendingEffect)
	calltest.Cancel(first)
	heir := w.Start(request)
	verdict := calltest.Verdict(heir.Await(agent.PendingEffect), agent.VerdictApplied)
	verdict.ID = ""
	if out := deliver(t, w, "token", addressed(first, wire.SignalReconcile, verdict)); !out.Ack.Accepted || !slices.Contains(out.Wake, heir.ID) {
		t.Errorf("got %+v", out)
	}
	wantDecided(t, w, heir, "applied: checked the ledger")
}

func TestVerdictWaitsForTheClaimantsHostUnlessThatIsAway(t *testing.T) {
	t.Parallel()
	w, r, _ := paying(t, calltest.Plain, calltest.Unclear)
	lost := r.Await(agent.PendingEffect)
	w.Options.Config.DataDir = t.TempDir()
	w.Restart()
	in := addressed(r, wire.SignalReconcile, calltest.Verdict(lost, agent.VerdictNotApplied))
	if out := deliver(t, w, "first", in); out.Ack.Accepted || out.Elsewhere != lost.Host {
		t.Errorf("got %+v, and the claimant is %s", out, lost.Host)
	}
	wantDecided(t, w, r)
	in.HostAway = true
	calltest.Accepted(t, deliver(t, w, "second", in).Ack)
	wantDecided(t, w, r, "not_applied: checked the ledger")
}

func TestAbandoningNeedsNoWordFromTheClaimantsHost(t *testing.T) {
	t.Parallel()
	w, r, _ := paying(t, calltest.Plain, calltest.Unclear)
	lost := r.Await(agent.PendingEffect)
	w.Options.Config.DataDir = t.TempDir()
	w.Restart()
	calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(lost, agent.VerdictAbandon)))
	r.End(agent.Unknown)
}

func TestWorkThatAProbeSeesRunningCanOnlyBeAbandoned(t *testing.T) {
	t.Parallel()
	var running atomic.Bool
	deploy := catalog.Inward("deploy", "Deploys.", func(context.Context, tools.Call, struct{}) (tools.Result, error) {
		return tools.Result{}, calltest.Unclear()
	})
	deploy.Class = agent.ClassEffect
	deploy.Probe = func(context.Context, tools.Call, json.RawMessage) (tools.Finding, error) {
		return tools.Finding{Running: running.Load()}, nil
	}
	w := calltest.Scripted(t, engine.Options{}, testsuite.Use("deploy", `{}`))
	calltest.Check(t, w.Engine.Dispatcher.Catalog.Add(deploy))
	r := w.Start(calltest.Plain)
	lost := r.Await(agent.PendingEffect)
	running.Store(true)
	for _, v := range []agent.Verdict{agent.VerdictApplied, agent.VerdictNotApplied} {
		calltest.Refused(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(lost, v)), agent.CodeOwnerAlive)
	}
	calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(lost, agent.VerdictAbandon)))
	wantDecided(t, w, r, "abandon: checked the ledger")
}

func TestChildsUnknownOutcomeIsDecidedThroughItsParent(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Unclear)
	parent := calltest.ThenReport(testsuite.Use("delegate", calltest.Args{"role": "clerk", "task": "settle up"}))
	w := coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Prompt() == "work" {
			return parent(r)
		}
		return calltest.ThenReport(calltest.Pay(1))(r)
	}, engine.Options{Tools: tools})
	r := w.Start(agent.Request{Prompt: "work", Roles: []agent.Role{{Name: "clerk"}}})
	if lost := calltest.Reconcile(t, r, agent.VerdictApplied); lost.RunID != r.Children()[0].ID {
		t.Errorf("the parent showed %+v", lost)
	}
	result := r.End(agent.Succeeded)
	if result.Reconciled != 1 || !strings.Contains(result.Text, "it took effect") {
		t.Errorf("the parent gave %+v", result)
	}
	calls.Has(t, 1)
}
