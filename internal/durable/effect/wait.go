package effect

import (
	"context"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
)

// An action may only begin its work. Its effect then waits, with no lock and no host, until a
// completion or an inspection settles it.

// claimToWait is [Journal.Do] for an action that does nothing itself. The claim and the wait are one
// commit, so there is no owner whose death would have to be proven.
func (j *Journal) claimToWait(ctx context.Context, a Attempt) (tools.Result, error) {
	claimed, err := j.claim(ctx, a, lock{})
	if err == nil {
		err = j.leaveTrail(claimed)
	}
	crashpoint.At("after-claim")
	return tools.Result{Wait: a.Action.Wait}, err
}

// handOver records that an effect's work goes on without its worker.
func handOver(tx *store.Tx, e *store.Effect, run store.Run, wait tools.Wait) {
	if e.Handover != nil {
		return
	}
	e.Handover = new(store.Handover)
	if wait.For > 0 {
		e.Handover.Until = tx.Now().Add(wait.For)
	}
	e.Doubt = ""
	tx.MoveEffect(e, store.Waiting, "")
	if !run.Live() || toldUnknown(*e, run) {
		StopWaiting(tx, e)
	}
}

const neverReported = "it was begun, and no result came while the run waited"

// StopWaiting puts in doubt an effect that waits, now that no run does. Its result may still come.
func StopWaiting(tx *store.Tx, e *store.Effect) {
	switch {
	case e.State != store.Waiting:
	case e.Reads():
		tx.MoveEffect(e, store.Void, neverReported)
	default:
		e.Doubt = neverReported
		tx.MoveEffect(e, store.InDoubt, e.Doubt)
	}
}

// CompletionResult is what the model is told of a completion.
func CompletionResult(completion agent.Completion) tools.Result {
	if completion.Failed {
		return tools.Result{Text: "Error: " + completion.Result, Failed: true}
	}
	return tools.Result{Text: completion.Result}
}

// Complete settles an effect with the result that the doer of its work has sent, unless it has a receipt.
// It reports whether the completion that stands is the one with this token.
func (j *Journal) Complete(ctx context.Context, completion agent.Completion, token string) (accepted bool, err error) {
	result := j.Clean(CompletionResult(completion))
	said := "completed"
	if completion.Failed {
		said = "completed as failed"
	}
	err = j.update(ctx, completion.ID, nil, func(tx *store.Tx, e *store.Effect, run store.Run) {
		accepted = e.Receipt == nil || e.Token == token
		if e.Receipt != nil {
			return
		}
		e.Token = token
		e.CompletedBy = completion.By
		tx.Emit(run, agent.EventDecided, agent.EventData{ID: e.ID, By: completion.By, Failed: completion.Failed, Text: said})
		found := tools.Finding{Applied: true, Result: result}
		record(tx, e, run, receipt{ID: e.ID, Attempt: e.Attempt, Result: &result, found: &found}, "completion")
	})
	return accepted, err
}

// nothingRead is all that need be known of a read that has no result.
var nothingRead = tools.Finding{NotApplied: proof.NothingHappened(proof.ReadsOnly)}
