package calltest

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/wire"
)

// Accepted ends the test unless a decision was taken.
func Accepted(t *testing.T, ack agent.Ack) {
	t.Helper()
	if !ack.Accepted {
		t.Fatalf("the decision was refused with %s: %s", ack.Code, ack.Reason)
	}
}

// Refused ends the test unless a decision was refused with the given code.
func Refused(t *testing.T, ack agent.Ack, want agent.Code) {
	t.Helper()
	if ack.Accepted || ack.Code != want {
		t.Fatalf("got %+v, want the refusal %s", ack, want)
	}
}

// Approve advances a run to an approval, gives that as "approver", and returns what was shown.
func Approve(t *testing.T, r *coretest.Run, grant agent.Grant) agent.Pending {
	t.Helper()
	p := r.Await(agent.PendingApproval)
	approval := agent.Approval{ID: p.ID, Digest: p.Digest, Approved: true, By: "approver", Grant: grant}
	Accepted(t, coretest.Decide(r, wire.SignalApprove, approval))
	return p
}

// Deny advances a run to an approval, denies that, and returns what was shown.
func Deny(t *testing.T, r *coretest.Run, message string) agent.Pending {
	t.Helper()
	p := r.Await(agent.PendingApproval)
	Accepted(t, coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: p.ID, Message: message}))
	return p
}

// Answer advances a run to a question, answers that, and returns what was shown.
func Answer(t *testing.T, r *coretest.Run, text string) agent.Pending {
	t.Helper()
	p := r.Await(agent.PendingQuestion)
	Accepted(t, coretest.Decide(r, wire.SignalAnswer, agent.Answer{ID: p.ID, Text: text}))
	return p
}

// Verdict returns a sound decision by "operator" on an unknown outcome.
func Verdict(p agent.Pending, v agent.Verdict) agent.Reconciliation {
	return agent.Reconciliation{ID: p.ID, Digest: p.Digest, Verdict: v, Evidence: "checked the ledger", EffectsStopped: true, By: "operator"}
}

// Reconcile advances a run to an unknown outcome, decides that, and returns what was shown.
func Reconcile(t *testing.T, r *coretest.Run, v agent.Verdict) agent.Pending {
	t.Helper()
	p := r.Await(agent.PendingEffect)
	Accepted(t, coretest.Decide(r, wire.SignalReconcile, Verdict(p, v)))
	return p
}

// Cancel ends a run as a cancel does, and returns its result.
func Cancel(r *coretest.Run) agent.Result {
	r.Stop(agent.Errorf(agent.CodeCanceled, "the run was canceled"))
	return *r.Result
}
