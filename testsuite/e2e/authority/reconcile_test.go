package authority_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestEachWayToReconcileTellsTheModelTheTruth(t *testing.T) {
	t.Parallel()
	type send func(*testing.T, *testsuite.Harness, *client.Run, agent.Reconciliation)
	for name, c := range map[string]struct {
		verdict     agent.Verdict
		told        string
		sideEffects agent.SideEffects
		send        send
	}{
		"client": {agent.VerdictApplied, "it took effect", agent.EffectsPossible, func(t *testing.T, _ *testsuite.Harness, run *client.Run, r agent.Reconciliation) {
			expect.NoError(t, run.Reconcile(t.Context(), r))
		}},
		"signal": {agent.VerdictNotApplied, "did not take effect", agent.EffectsNone, func(t *testing.T, h *testsuite.Harness, run *client.Run, r agent.Reconciliation) {
			expect.NoError(t, h.Temporal.SignalWorkflow(t.Context(), run.ID(), "", "reconcile", r))
		}},
		"update": {agent.VerdictApplied, "it took effect", agent.EffectsPossible, func(t *testing.T, h *testsuite.Harness, run *client.Run, r agent.Reconciliation) {
			handle, err := h.Temporal.UpdateWorkflow(t.Context(), temporalclient.UpdateWorkflowOptions{
				WorkflowID: run.ID(), UpdateName: "reconcile", Args: []any{r}, WaitForStage: temporalclient.WorkflowUpdateStageCompleted,
			})
			expect.NoError(t, err)
			var ack json.RawMessage
			expect.NoError(t, handle.Get(t.Context(), &ack))
			contains(t, "the reply", string(ack), `"accepted":true`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tools, calls := payer(unclear)
			h := scripted(t, worker.Options{Tools: tools}, pay(5))
			run := h.Start(plain)
			p := parked(t, run)
			if len(h.Model.Requests()) != 1 || p.Key != calls.has(t, 1)[0].Key || p.Host != h.Worker.Host() {
				t.Errorf("after %d model calls, pending is %+v", len(h.Model.Requests()), p)
			}
			decision := verdict(p, c.verdict)
			decision.Result = "see ticket 7"
			c.send(t, h, run, decision)
			if result := rig.Result(t, run, agent.Succeeded); result.SideEffects != c.sideEffects {
				t.Errorf("side effects are %s", result.SideEffects)
			}
			contains(t, "the result", told(t, h.Model, c.told)[0], "see ticket 7")
			calls.has(t, 1)
			if decided := events(t, run, agent.EventDecided); len(decided) != 1 || decided[0].Data.By != "operator" || !strings.Contains(decided[0].Data.Text, "checked the ledger") {
				t.Errorf("recorded: %+v", decided)
			}
			last := lastTransition(t, h, p.ID)
			if contains(t, "the journal", last.Why, "operator", "checked the ledger"); last.From != store.InDoubt || last.Time.Before(p.Since) {
				t.Errorf("the journal has %+v", last)
			}
		})
	}
}

func lastTransition(t *testing.T, h *testsuite.Harness, id string) store.Transition {
	t.Helper()
	journal, err := store.Open(t.Context(), h.Options.Config.DataDir+"/store.db")
	expect.NoError(t, err)
	defer journal.Close()
	history, err := store.Get(t.Context(), journal, func(tx *store.Tx) []store.Transition {
		e := tx.Effect(id)
		return e.History
	})
	expect.NoError(t, err)
	return history[len(history)-1]
}

func TestRefusedDecisionChangesNothingAndShowsInStatus(t *testing.T) {
	t.Parallel()
	tools, calls := payer(unclear)
	h := scripted(t, worker.Options{Tools: tools, Authorize: func(_ context.Context, d agent.Decision) error {
		switch d.Reconciliation.By {
		case "intern":
			return errors.New("not on call")
		case "stranger":
			panic("no such name")
		}
		return nil
	}}, pay(1), pay(2))
	run, other := h.Start(plain), h.Start(plain)
	settled := verdict(parked(t, run), agent.VerdictApplied)
	expect.NoError(t, run.Reconcile(t.Context(), settled))
	p := parked(t, run)
	but := func(change func(*agent.Reconciliation)) agent.Reconciliation {
		r := verdict(p, agent.VerdictApplied)
		change(&r)
		return r
	}
	var last time.Time
	for _, c := range []struct {
		payload any
		want    string
	}{
		{settled, "not_pending: the outcome of " + settled.ID + " has been settled"},
		{verdict(parked(t, other), agent.VerdictApplied), "not_pending"},
		{but(func(r *agent.Reconciliation) { r.Digest = settled.Digest }), "stale_digest"},
		{but(func(r *agent.Reconciliation) { r.Evidence = " " }), "malformed: evidence"},
		{but(func(r *agent.Reconciliation) { r.EffectsStopped = false }), "malformed: applied needs effects_stopped"},
		{but(func(r *agent.Reconciliation) { r.Verdict = agent.VerdictAdopt }), "malformed: the verdict"},
		{but(func(r *agent.Reconciliation) { r.Evidence = strings.Repeat("x", 65<<10) }), "64 KiB"},
		{but(func(r *agent.Reconciliation) { r.By = "intern" }), "unauthorized: not on call"},
		{but(func(r *agent.Reconciliation) { r.By = "stranger" }), "unauthorized: panic"},
		{object{"verdikt": "applied"}, "verdikt"},
		{"applied", "malformed"},
		{[]byte{0xff}, "malformed"},
		{nil, "malformed"},
	} {
		expect.NoError(t, h.Temporal.SignalWorkflow(t.Context(), run.ID(), "", "reconcile", c.payload))
		var status agent.Status
		rig.Eventually(t, "the status has "+c.want, func() bool {
			status = rig.State(t, run, agent.StateNeedsReconciliation)
			return len(status.Refusals) > 0 && status.Refusals[len(status.Refusals)-1].Time.After(last)
		})
		refusal := status.Refusals[len(status.Refusals)-1]
		last = refusal.Time
		contains(t, "the refusal", fmt.Sprintf("%s: %s", refusal.Code, refusal.Reason), c.want)
		if status.Pending[0].Digest != p.Digest {
			t.Fatalf("%s changed the record", c.want)
		}
	}
	contains(t, "the details", currentDetails(t, h.Temporal, run), "was refused")

	expect.NoError(t, run.Reconcile(t.Context(), agent.Reconciliation{Digest: p.Digest, Verdict: agent.VerdictAbandon, Evidence: "no logs", By: "operator"}))
	if result := rig.Result(t, run, agent.Unknown); len(result.Unresolved) > 0 {
		t.Errorf("abandoning left %+v open", result.Unresolved)
	}
	calls.has(t, 3)
}

func TestStoppedRunIsReconciledAfterItsEnd(t *testing.T) {
	t.Parallel()
	tools, calls := payer(unclear)
	h := scripted(t, worker.Options{Tools: tools}, pay(5))
	request := agent.Request{Prompt: "work", OnUnknown: agent.Stop, Scope: agent.Scope{Session: "s"}}
	run := h.Start(request)
	p := rig.Result(t, run, agent.Unknown).Unresolved[0]
	failure := h.Temporal.GetWorkflow(t.Context(), run.ID(), "").Get(t.Context(), nil)
	contains(t, "the failure", failure.Error(), "ReconcileRun", "type: Unknown, retryable: false")

	request.OnUnknown = agent.Park
	next := h.Start(request)
	if inherited := parked(t, next); inherited.ID != p.ID || len(h.Model.Requests()) != 1 {
		t.Errorf("the next run did not wait first: %+v", inherited)
	}
	decision := verdict(p, agent.VerdictApplied)
	decision.ID, decision.Digest = "", "old"
	refused(t, run.Reconcile(t.Context(), decision), agent.CodeStaleDigest)
	decision.Digest = p.Digest
	expect.NoError(t, run.Reconcile(t.Context(), decision))
	refused(t, run.Reconcile(t.Context(), verdict(p, agent.VerdictNotApplied)), agent.CodeNotPending)
	rig.Result(t, next, agent.Succeeded)
	contains(t, "the next run's request", string(lastRequest(h.Model).Body), "confirmed that it took effect")
	calls.has(t, 1)
}

// overdue returns a tool that ignores its deadline until it is released.
func overdue(t *testing.T) (tools []agent.Tool, calls *list[agent.Call], release func()) {
	hold, release := context.WithCancel(t.Context())
	tools, calls = payer(func() error { <-hold.Done(); return nil }, agent.WithTimeout(time.Second))
	return tools, calls, release
}

func TestNoVerdictWhileTheOwnerLivesAndItsReceiptUnparks(t *testing.T) {
	t.Parallel()
	tools, calls, release := overdue(t)
	h := scripted(t, worker.Options{Tools: tools}, pay(5))
	run := h.Start(plain)
	p := parked(t, run)
	refused(t, run.Reconcile(t.Context(), verdict(p, agent.VerdictNotApplied)), agent.CodeOwnerAlive)
	refused(t, run.Reconcile(t.Context(), verdict(p, agent.VerdictApplied)), agent.CodeOwnerAlive)
	release()
	rig.Result(t, run, agent.Succeeded)
	told(t, h.Model, "paid $5")
	calls.has(t, 1)
}

// The owner's host stops answering, so that nothing can refuse the mistaken verdict.
func TestLateReceiptThatContradictsAVerdictIsShown(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	tools, _, release := overdue(t)
	config := worker.Config{Store: t.TempDir() + "/store.db", TaskQueue: "test-" + rand.Text()}
	away := scripted(t, worker.Options{Tools: tools, Config: config}, pay(5))
	run := away.Start(plain)
	p := parked(t, run)
	away.Worker.Stop()

	h := scripted(t, worker.Options{Tools: tools, Config: config}, pay(5), testsuite.Use("ask_user", object{"question": "Pay again?"}))
	expect.NoError(t, run.Reconcile(t.Context(), verdict(p, agent.VerdictNotApplied)))
	asked(t, run)
	release()
	options := away.Options
	options.Config.Models = h.Options.Config.Models
	back, err := worker.New(h.Temporal, options)
	expect.NoError(t, err)
	expect.NoError(t, back.Start())
	defer back.Stop()
	for event, err := range run.Watch(t.Context(), "") {
		if expect.NoError(t, err); event.Type == agent.EventDecided && event.Data.Failed {
			contains(t, "the event", event.Data.Text, "contradicts", "not_applied", "paid $5")
			break
		}
	}
	expect.NoError(t, run.Answer(t.Context(), agent.Answer{Text: "no"}))
	if result := rig.Result(t, run, agent.Succeeded); result.SideEffects != agent.EffectsPossible {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	contains(t, "the model's request", string(lastRequest(h.Model).Body), "A late receipt contradicts")
}
