package cli

import (
	"context"
	"errors"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// standing is what the server knows of a run, with no worker's help.
type standing struct {
	queue string
	open  bool
	// status is as of the run's last change of state.
	status agent.Status
	// setbacks say why activities are being tried again.
	setbacks []string
}

func (c *connection) standing(ctx context.Context, id string) (standing, error) {
	described, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	info := described.GetWorkflowExecutionInfo()
	if _, missing := errors.AsType[*serviceerror.NotFound](err); missing || err == nil && info.GetType().GetName() != agent.WorkflowType {
		return standing{}, agent.Errorf(agent.CodeNotFound, "there is no run %q", id)
	} else if err != nil {
		return standing{}, err
	}
	run := standing{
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
func (a *app) find(ctx context.Context, id string) (*connection, standing, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, standing{}, err
	}
	run, err := c.standing(ctx, id)
	return c, run, err
}

// isPolled reports whether a worker has asked for the queue's tasks in the last few minutes.
func (c *connection) isPolled(ctx context.Context, queue string) (bool, error) {
	described, err := c.temporal.DescribeTaskQueue(ctx, queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	return len(described.GetPollers()) > 0, err
}
