//go:build crashpoints

package simulation

import (
	"encoding/json"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// decide plays a person who tells the truth, and reports whether there was anything to decide.
func (s *simulation) decide() bool {
	status := s.current.status()
	pending := slices.DeleteFunc(status.Pending, func(p agent.Pending) bool { return p.Kind == agent.PendingTool })
	deciding := slices.ContainsFunc(s.openTasks(), func(t *task) bool { return t.name == string(wire.Decide) })
	if len(pending) == 0 || deciding {
		return false
	}
	// With its store gone, a parked run can record no decision. All that is left is to cancel it.
	storeIsGone := slices.ContainsFunc(status.Refusals, func(r agent.Refusal) bool { return r.Code == agent.CodeStoreMismatch })
	if storeIsGone {
		s.tell("a person cancels the run")
		s.current.apply(event{cancel: true})
		return true
	}
	p := pending[0]
	try := tryIn(p.Arguments)
	if p.Kind == agent.PendingApproval {
		approved := !s.refused[try] && s.random.IntN(3) > 0
		s.tell("a person approves try %d: %v", try, approved)
		// The message only tells the simulation what the decision was about.
		s.send(wire.SignalApprove, agent.Approval{ID: p.ID, Approved: approved, Message: p.Arguments})
		return true
	}
	// A verdict comes with the person's word that nothing is still under way.
	// An action that is overdue goes on after its activity has returned.
	acting := func(d *delivery) bool { return s.mayMove(d) || d.task != nil && len(d.waiting) > 0 && !d.process.dead }
	if slices.ContainsFunc(s.deliveries, acting) {
		return false
	}
	if p.Reason == "" {
		s.world.breach("the run is parked on %s for no stated reason", p.Tool)
	}
	verdict := agent.VerdictApplied
	if s.random.IntN(6) == 0 {
		verdict = agent.VerdictAbandon
	} else if try != 0 && !s.world.happened(try) {
		verdict = agent.VerdictNotApplied
	}
	s.tell("a person finds try %d %s", try, verdict)
	s.seen["reconciled"] = true
	s.send(wire.SignalReconcile, agent.Reconciliation{ID: p.ID, Digest: p.Digest, Verdict: verdict, Evidence: "the ledger", EffectsStopped: true})
	return true
}

// hearAcknowledgement takes an accepted denial as reckon's word that the call did not run.
func (s *simulation) hearAcknowledgement(d *delivery) {
	var deciding wire.DecideInput
	var decided wire.DecideOutput
	s.must(payloads.FromPayloads(d.task.input, &deciding))
	s.must(payloads.FromPayloads(d.result, &decided))
	if deciding.Signal != wire.SignalApprove || !decided.Ack.Accepted {
		return
	}
	var approval agent.Approval
	s.must(json.Unmarshal(deciding.Payload, &approval))
	if approval.Approved {
		s.seen["approved"] = true
		return
	}
	try := tryIn(approval.Message)
	s.seen["denied"] = true
	s.refused[try] = true
	s.world.hear(try, false, "the denial is accepted")
}
