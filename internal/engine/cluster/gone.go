package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/wire"
)

// FailActivitiesOf implements [task.Cluster]. If the worker is alive after all, that is a false alarm
// like a late heartbeat, and costs an inspection.
func (c *Cluster) FailActivitiesOf(ctx context.Context, worker, id string) (bool, error) {
	described, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	if err != nil {
		return false, unlessClosed(err)
	}
	lost := slices.DeleteFunc(described.GetPendingActivities(), func(pending *workflowpb.PendingActivityInfo) bool {
		return pending.GetState() == enumspb.PENDING_ACTIVITY_STATE_SCHEDULED || !strings.HasSuffix(pending.GetLastWorkerIdentity(), worker)
	})
	if len(lost) == 0 {
		return false, nil
	}

	// Or the workflow's next task would first be offered to the same worker.
	execution := described.GetWorkflowExecutionInfo().GetExecution()
	namespace := wire.Namespace(c.temporal)
	_, err = c.temporal.WorkflowService().ResetStickyTaskQueue(ctx, &workflowservice.ResetStickyTaskQueueRequest{Namespace: namespace, Execution: execution})
	if err != nil {
		c.log.Debug("a workflow stays with a worker that is gone, until its task times out", zap.String("workflow", id), zap.Error(err))
	}
	gone := temporal.NewApplicationErrorWithOptions("its worker is gone", wire.ErrorWorkerGone, temporal.ApplicationErrorOptions{NextRetryDelay: time.Millisecond})
	var problems []error
	for _, pending := range lost {
		err := c.temporal.CompleteActivityByID(ctx, namespace, id, execution.GetRunId(), pending.GetActivityId(), nil, gone)
		problems = append(problems, unlessClosed(err))
	}
	return true, errors.Join(problems...)
}

func unlessClosed(err error) error {
	if notFound(err) {
		return nil
	}
	return err
}

// Deliver implements [task.Cluster].
func (c *Cluster) Deliver(ctx context.Context, in wire.NotifyInput) error {
	// An id that is taken is no error.
	_, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:                    in.WorkflowID(),
		TaskQueue:             c.queue,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		StaticSummary:         "tells the webhook of the end of " + wire.MarkdownText(in.Event.RunID, 200),
	}, wire.WorkflowWebhook, wire.Payload(in))
	return err
}

// Ready makes a call that a key to the namespace allows. Temporal Cloud refuses such a key gRPC's own health check.
func (c *Cluster) Ready(ctx context.Context) error {
	_, err := c.temporal.DescribeTaskQueue(ctx, c.queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	return err
}
