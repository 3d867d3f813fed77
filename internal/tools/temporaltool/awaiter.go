package temporaltool

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// Cluster is what an [Awaiter] needs of Temporal.
type Cluster interface {
	Outcome(ctx context.Context, workflowID string) (wire.WorkOutcome, error)
	Cancel(ctx context.Context, workflowID string) error
}

// Awaiter is the [tools.Awaiter] of every Temporal tool. Its handles hold a [wire.Work].
type Awaiter struct{ Cluster Cluster }

// Check implements [tools.Awaiter]. Work that is proven not to have begun is for the run to start.
func (a Awaiter) Check(ctx context.Context, call tools.Call, handle tools.Handle) (tools.Finding, error) {
	var work wire.Work
	if err := json.Unmarshal(handle.State, &work); err != nil {
		return tools.Finding{}, err
	}
	outcome, err := a.Cluster.Outcome(ctx, work.ID)
	if err != nil {
		return tools.Finding{}, err
	}
	if outcome.State == wire.WorkAbsent && !handle.Seen {
		work.Input = call.Arguments
		return tools.Finding{NotApplied: proof.NothingHappened(proof.WorkflowNotStarted), Start: &work}, nil
	}
	return findingOf(work, outcome), nil
}

// Cancel implements [tools.Awaiter].
func (a Awaiter) Cancel(ctx context.Context, call tools.Call, handle tools.Handle) (tools.Finding, error) {
	var work wire.Work
	if err := json.Unmarshal(handle.State, &work); err != nil {
		return tools.Finding{}, err
	}
	if err := a.Cluster.Cancel(ctx, work.ID); err != nil {
		return tools.Finding{}, err
	}
	return a.Check(ctx, call, handle)
}

func findingOf(work wire.Work, outcome wire.WorkOutcome) tools.Finding {
	failure := tools.Result{Text: "Error: " + outcome.Text, Failed: true}
	switch {
	case outcome.State == wire.WorkRunning:
		return tools.Finding{Running: true, Note: "see the workflow " + work.ID}
	case outcome.State == wire.WorkCompleted:
		return tools.Finding{Applied: true, Result: tools.Result{Text: outcome.Text}}
	case outcome.State == wire.WorkAbsent:
		return tools.Finding{Note: fmt.Sprintf("its workflow %s was running, and Temporal no longer has it", work.ID)}
	case work.Class == agent.ClassRead:
	case outcome.ErrorType == agent.RejectedErrorType && !mayHaveRepeated(work):
		failure.Harmless = proof.NothingHappened(proof.Rejected)
	case work.Workflow != "":
		failure.Text += fmt.Sprintf("\nThe workflow %s has ended. What it had done by then stands, so do not assume that nothing happened.", work.ID)
	case outcome.ErrorType != wire.ErrorFailed:
		return tools.Finding{Note: fmt.Sprintf("%s; see the workflow %s", outcome.Text, work.ID)}
	}
	return tools.Finding{Applied: true, Result: failure}
}

// mayHaveRepeated reports whether a failure may be the last of several attempts, and so says nothing of
// the others. The workflow that runs an activity allows for that itself.
func mayHaveRepeated(work wire.Work) bool {
	return work.Workflow != "" && work.Class == agent.ClassIdempotent
}
