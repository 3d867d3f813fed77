package activities

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// longestRetention is Temporal Cloud's, and is assumed where the namespace will not say.
	longestRetention = 90 * 24 * time.Hour
	pingPatience     = 5 * time.Second
)

func (c *cluster) running(ctx context.Context, id, execution string) (bool, error) {
	described, err := c.temporal.DescribeWorkflowExecution(ctx, id, execution)
	if notFound(err) {
		return false, nil
	}
	return described.GetWorkflowExecutionInfo().GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}

// position replays the last execution that the store knows of.
func (c *cluster) position(ctx context.Context, run store.Run) (position wire.RunPosition, err error) {
	var answer converter.EncodedValue
	var late bool
	// The first query may go to a worker that has just died. If the second gets no answer either, no
	// worker serves the run's queue any more.
	for _, patience := range []time.Duration{2 * time.Second, 6 * time.Second} {
		asking, cancel := context.WithTimeout(ctx, patience)
		answer, err = c.temporal.QueryWorkflow(asking, run.ID, run.LastExecution(), wire.QueryPosition)
		cancel()
		_, late = errors.AsType[*serviceerror.DeadlineExceeded](err)
		late = (late || errors.Is(err, context.DeadlineExceeded)) && ctx.Err() == nil
		if !late {
			break
		}
	}
	_, unreplayable := errors.AsType[*serviceerror.QueryFailed](err)
	_, neverBegan := errors.AsType[*serviceerror.WorkflowNotReady](err)
	if notFound(err) || unreplayable || neverBegan || late {
		return position, engine.ErrNoHistory
	}
	if err != nil {
		return position, err
	}
	err = answer.Get(&position)
	return position, err
}

func (c *cluster) forgot(ctx context.Context, run store.Run) (bool, error) {
	if _, err := c.temporal.DescribeWorkflowExecution(ctx, run.ID, run.LastExecution()); !notFound(err) {
		return false, err
	}
	if run.Live() {
		return true, nil
	}
	retention := longestRetention
	request := &workflowservice.DescribeNamespaceRequest{Namespace: activity.GetInfo(ctx).Namespace}
	if namespace, err := c.temporal.WorkflowService().DescribeNamespace(ctx, request); err == nil {
		retention = namespace.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration()
	}
	return time.Since(run.Ended) < retention, nil
}

// serves goes by an answer, since Temporal lists a poller for minutes after it has died.
func (c *cluster) serves(ctx context.Context, host string) (bool, error) {
	queue, err := c.temporal.DescribeTaskQueue(ctx, wire.HostQueue(c.queue, host), enumspb.TASK_QUEUE_TYPE_ACTIVITY)
	if err == nil && len(queue.GetPollers()) == 0 {
		return false, nil
	}
	ping, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: "reckon-ping-" + host + "-" + rand.Text(), TaskQueue: c.queue, WorkflowExecutionTimeout: pingPatience,
		StaticSummary: "looks for a worker on another copy of a data directory",
	}, wire.WorkflowPingHost, host)
	if err != nil {
		return false, err
	}
	err = ping.Get(ctx, nil)
	if _, silence := errors.AsType[*temporal.TimeoutError](err); silence {
		return false, nil
	}
	return err == nil, err
}
