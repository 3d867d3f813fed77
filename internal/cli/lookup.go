package cli

import (
	"context"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/wire"
)

// runView is what the server knows of a run, with no worker's help.
type runView struct {
	queue string
	open  bool
	// status is as of the run's last change of state.
	status agent.Status
	// setbacks say why activities are being tried again.
	setbacks []string
}

func (c *connection) lookUp(ctx context.Context, id string) (runView, error) {
	if c.api != nil {
		status, err := c.api.Get(id).Status(ctx)
		return runView{open: status.Result == nil, status: status}, err
	}
	described, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	info := described.GetWorkflowExecutionInfo()
	_, missing := errors.AsType[*serviceerror.NotFound](err)
	if missing || err == nil && info.GetType().GetName() != agent.WorkflowType {
		return runView{}, agent.Errorf(agent.CodeNotFound, "there is no run %q", id)
	}
	if err != nil {
		return runView{}, err
	}
	run := runView{
		queue:  described.GetExecutionConfig().GetTaskQueue().GetName(),
		open:   info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING,
		status: agent.Status{RunID: id, State: agent.StateRunning, Pending: []agent.Pending{}, Refusals: []agent.Refusal{}},
	}
	for _, activity := range described.GetPendingActivities() {
		failure, ok := errors.AsType[*temporal.ApplicationError](c.options.FailureConverter.FailureToError(activity.GetLastFailure()))
		if ok && failure.Message() != pausedMessage && failure.Type() != "Interrupted" {
			run.setbacks = append(run.setbacks, failure.Message())
		}
	}
	return run, c.options.DataConverter.FromPayload(info.GetMemo().GetFields()[wire.MemoStatus], &run.status)
}

// find connects, and looks a run up.
func (a *app) find(ctx context.Context, id string) (*connection, runView, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, runView{}, err
	}
	run, err := c.lookUp(ctx, id)
	return c, run, err
}

// clientFor returns a client that can tell how a run has ended. A local run that was terminated has
// its result only in the store, and nobody serves its queue any more. If this command cannot
// serve one either, the result says what it lacks.
func (a *app) clientFor(ctx context.Context, c *connection, run runView) *client.Client {
	if !run.open && run.status.Result == nil && isPrivate(run.queue) {
		served, err := a.servedClient(ctx)
		if err == nil {
			return served
		}
		a.logFailure("no worker could be started to read the store", err)
	}
	return c.client(run.queue)
}

// hasUnsuccessfulRun reports whether any run may have ended without succeeding.
func (c *connection) hasUnsuccessfulRun(ctx context.Context) bool {
	query := "WorkflowType = '" + agent.WorkflowType + "' AND ExecutionStatus IN ('Failed', 'Canceled', 'Terminated', 'TimedOut')"
	page, err := c.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 1})
	return err != nil || len(page.GetExecutions()) > 0
}

// isPolled reports whether a worker has asked for the queue's tasks in the last few minutes.
func (c *connection) isPolled(ctx context.Context, queue string) (bool, error) {
	if c.api != nil {
		return true, nil // a worker serves it
	}
	described, err := c.temporal.DescribeTaskQueue(ctx, queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	return len(described.GetPollers()) > 0, err
}

// noteUnserved says so if an open run has no worker, for the commands that wait for one all the same.
func (a *app) noteUnserved(ctx context.Context, run runView) {
	if !run.open || isPrivate(run.queue) {
		return
	}
	c, err := a.connect(ctx)
	if err != nil {
		return
	}
	// A worker that is starting has yet to poll.
	for began := time.Now(); time.Since(began) < 5*time.Second; time.Sleep(100 * time.Millisecond) {
		if polled, err := c.isPolled(ctx, run.queue); polled || err != nil {
			return
		}
	}
	a.notef("no worker serves task queue %q, so run %s waits for one\n", run.queue, run.status.RunID)
}
