package workflows

import (
	"errors"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// ChildOptions say how [RunAgent] starts a run.
type ChildOptions struct {
	// ID is the run's id, and is required. Make it from what the work is about, such as your
	// workflow's id and the step. Never use your workflow's run id, which a reset or a retry changes:
	// the agent would then do its work again.
	ID string
	// TaskQueue is the one that reckon serves. Empty means your workflow's own.
	TaskQueue string
	// Retries is how often a run is tried again whose result is [agent.Result.Retryable].
	Retries int
}

// RunAgent runs an agent as a child of your workflow, and returns its result. A run that failed,
// was canceled or ended unknown says so in its Outcome, so check that.
//
// An error means that this call started nothing. With [agent.CodeIDConflict] a run has the id
// already, as after a reset of your workflow to before this call. It is not run again: an activity
// can get its result with the package client.
//
// If ctx is canceled, RunAgent waits for the run to stop its actions and report on them. If your
// workflow closes first, the run is canceled, and not terminated.
func RunAgent(ctx workflow.Context, request agent.Request, options ChildOptions) (agent.Result, error) {
	if options.ID == "" {
		return agent.Result{}, agent.Errorf(agent.CodeInvalidRequest, "ChildOptions.ID is required, so that a reset cannot run the agent twice")
	}
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:            options.ID,
		TaskQueue:             options.TaskQueue,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		ParentClosePolicy:     enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation:   true,
		WorkflowTaskTimeout:   wire.TaskTimeout,
		RetryPolicy:           &temporal.RetryPolicy{MaximumAttempts: int32(max(options.Retries, 0)) + 1},
		StaticSummary:         wire.MarkdownText(request.Prompt, 200),
		Memo:                  map[string]any{wire.MemoScope: request.Scope},
		Priority:              temporal.Priority{FairnessKey: text.Head(request.Scope.Tenant, 64)},
	})
	child := workflow.ExecuteChildWorkflow(ctx, agent.WorkflowType, wire.Payload(request))
	err := child.GetChildWorkflowExecution().Get(ctx, nil)
	if _, taken := errors.AsType[*temporal.ChildWorkflowExecutionAlreadyStartedError](err); taken {
		return agent.Result{}, agent.Errorf(agent.CodeIDConflict, "run %s has been started before, and is not run again; for its result: reckon wait %[1]s", options.ID)
	}
	if err != nil {
		return agent.Result{}, err
	}
	var result agent.Result
	if err := child.Get(ctx, &result); err != nil {
		return resultIn(err, options.ID), nil
	}
	return result, nil
}

// resultIn is the inverse of [policy.Failure]. A workflow that closed with no result may have done anything.
func resultIn(closed error, id string) agent.Result {
	var result agent.Result
	// A workflow that timed out has the failure of its last try as a cause, so only the outermost counts.
	cause := errors.Unwrap(closed)
	_, timedOut := errors.AsType[*temporal.TimeoutError](cause)
	if failure, ok := errors.AsType[*temporal.ApplicationError](cause); ok && !timedOut && failure.Details(&result) == nil && result.Outcome != "" {
		return result
	}
	if canceled, ok := errors.AsType[*temporal.CanceledError](cause); ok && canceled.Details(&result) == nil && result.Outcome != "" {
		return result
	}
	return policy.Judge(agent.Result{
		RunID: id,
		Error: agent.Errorf(agent.CodeTerminated, "the run's workflow closed without a result: %v", closed),
	})
}
