package cluster

import (
	"context"
	"errors"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/internal/wire"
)

// Outcome implements [task.Cluster].
func (c *Cluster) Outcome(ctx context.Context, id string) (wire.WorkOutcome, error) {
	described, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	if notFound(err) {
		return wire.WorkOutcome{State: wire.WorkAbsent}, nil
	}
	if err != nil {
		return wire.WorkOutcome{}, err
	}
	info := described.GetWorkflowExecutionInfo()
	if info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return wire.WorkOutcome{State: wire.WorkRunning}, nil
	}
	// With no run id, Get goes on to an execution that has just replaced this one, and waits for that.
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	var result converter.RawValue
	err = c.temporal.GetWorkflow(ctx, id, "").Get(ctx, &result)
	if _, closed := errors.AsType[*temporal.WorkflowExecutionError](err); err != nil && !closed {
		return wire.WorkOutcome{}, err
	}
	return OutcomeOf(result, err), nil
}

// OutcomeOf reads what a workflow closed with.
func OutcomeOf(result converter.RawValue, failure error) wire.WorkOutcome {
	if failure == nil {
		return wire.WorkOutcome{State: wire.WorkCompleted, Text: wire.PayloadText(result)}
	}
	if closed, wrapped := errors.AsType[*temporal.WorkflowExecutionError](failure); wrapped {
		failure = closed.Unwrap()
	}
	// Only the workflow's own word counts. One of its activities may be rejected after others have acted.
	switch own := failure.(type) { //nolint:errorlint // as above
	case *temporal.ApplicationError:
		return wire.WorkOutcome{State: wire.WorkFailed, Text: own.Message(), ErrorType: own.Type()}
	case *temporal.CanceledError:
		return wire.WorkOutcome{State: wire.WorkCutShort, Text: "it was canceled"}
	case *temporal.TerminatedError:
		return wire.WorkOutcome{State: wire.WorkCutShort, Text: "it was terminated"}
	case *temporal.TimeoutError:
		return wire.WorkOutcome{State: wire.WorkCutShort, Text: "it timed out"}
	}
	return wire.WorkOutcome{State: wire.WorkFailed, Text: failure.Error()}
}
