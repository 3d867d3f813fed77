package workflows

import (
	"errors"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// startWork starts a user's workflow or activity for a call. Temporal refuses a second child under its
// id, so it starts once however often it is asked for.
func (r *run) startWork(ctx workflow.Context, c *openCall, work wire.Work, execution string) error {
	// A reset replays an order whose call may since have been given up, so it must ask again.
	var current bool
	err := workflow.SideEffect(ctx, func(ctx workflow.Context) any {
		return workflow.GetInfo(ctx).WorkflowExecution.RunID == execution
	}).Get(&current)
	if err != nil || !current {
		return err
	}

	// A run that is canceled meanwhile must know whether there is a child to stop.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	r.starting++
	child := executeWork(ctx, work)
	err = child.GetChildWorkflowExecution().Get(ctx, nil)
	r.starting--
	_, earlier := errors.AsType[*temporal.ChildWorkflowExecutionAlreadyStartedError](err)
	if err != nil && !earlier {
		return err
	}
	c.Input.Started = true
	if earlier {
		return nil
	}
	w := c.wait
	w.watched = true
	workflow.Go(ctx, func(ctx workflow.Context) {
		_ = child.Get(ctx, nil) // the next look reads how it ended
		w.watched = false
		w.news = true
	})
	return nil
}

func executeWork(ctx workflow.Context, work wire.Work) workflow.ChildWorkflowFuture {
	options := workflow.ChildWorkflowOptions{
		WorkflowID:            work.ID,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		// Any other policy would also strike at continue-as-new and at a reset. Halt cancels it.
		ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON,
		StaticSummary:     "a tool of " + wire.MarkdownText(runID(ctx), 200),
	}
	if work.Activity != "" {
		return workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), wire.WorkflowToolActivity, wire.Payload(work))
	}
	options.TaskQueue = work.TaskQueue
	options.WorkflowExecutionTimeout = work.Timeout
	options.RetryPolicy = policy.RetryWork(work.Class)
	return workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), work.Workflow, wire.Payload(work.Input))
}

// toolActivity runs a user's activity. The run does not do so itself, since a reset sends again every
// activity that was under way at its point, and nothing could fence this one.
func toolActivity(ctx workflow.Context, work wire.Work) (string, error) {
	retry := policy.RetryWork(work.Class)
	if work.Class != agent.ClassIdempotent {
		return tryActivity(ctx, work, retry)
	}
	// After an unclear try only success is definite, so the first is made alone.
	result, err := tryActivity(ctx, work, policy.RetryWork(agent.ClassEffect))
	if errorType(err) != wire.ErrorUnknown || ctx.Err() != nil {
		return result, err
	}
	retry.MaximumAttempts--
	result, err = tryActivity(ctx, work, retry)
	if err != nil {
		return "", temporal.NewApplicationError("after an unclear attempt, "+messageOf(err), wire.ErrorUnknown)
	}
	return result, nil
}

// tryActivity fails with an error whose type says what is known of the activity's effect.
func tryActivity(ctx workflow.Context, work wire.Work, retry *temporal.RetryPolicy) (string, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ActivityID:             work.Key,
		TaskQueue:              work.TaskQueue,
		ScheduleToStartTimeout: work.Timeout,
		StartToCloseTimeout:    work.Timeout,
		RetryPolicy:            retry,
		WaitForCancellation:    true, // it may yet report
	})
	var result converter.RawValue
	err := workflow.ExecuteActivity(ctx, work.Activity, wire.Payload(work.Input)).Get(ctx, &result)
	if err == nil {
		return wire.PayloadText(result), nil
	}
	kind := policy.ActivityFailure(err)
	return "", temporal.NewApplicationError(fmt.Sprintf("activity %s: %s", work.Activity, messageOf(err)), kind)
}

// messageOf leaves out the layers that Temporal adds to an error.
func messageOf(err error) string {
	if unstarted(err) {
		return "no worker took it in time"
	}
	if failure, ok := errors.AsType[*temporal.ActivityError](err); ok {
		err = failure.Unwrap()
	}
	if failure, ok := err.(*temporal.ApplicationError); ok { //nolint:errorlint // a timeout may wrap an earlier attempt's error
		return failure.Message()
	}
	return err.Error()
}
