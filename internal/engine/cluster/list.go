package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// CutShort implements [task.Cluster].
func (c *Cluster) CutShort(ctx context.Context, after time.Time) ([]string, error) {
	const query = "WorkflowType = '%s' AND ExecutionStatus = '%s' AND CloseTime > '%s'"
	since := after.UTC().Format(time.RFC3339)
	terminated, err := c.list(ctx, fmt.Sprintf(query, agent.WorkflowType, "Terminated", since))
	if err != nil {
		return nil, err
	}
	timedOut, err := c.list(ctx, fmt.Sprintf(query, agent.WorkflowType, "TimedOut", since))
	return append(terminated, timedOut...), err
}

// Running implements [task.Cluster].
func (c *Cluster) Running(ctx context.Context) ([]string, error) {
	return c.list(ctx, "ExecutionStatus = 'Running' AND TaskQueue = "+wire.Quote(c.queue))
}

// withActivities are the workflows that run reckon's activities. The queue may have a user's too.
var withActivities = []string{
	agent.WorkflowType, wire.WorkflowConsole, wire.WorkflowReconcile, wire.WorkflowComplete, wire.WorkflowSandboxOwner, wire.WorkflowWebhook,
}

// list returns the ids of those that fit a query. Temporal's lists lag a little.
func (c *Cluster) list(ctx context.Context, query string) (ids []string, err error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query}
	for {
		page, err := c.temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, found := range page.GetExecutions() {
			if slices.Contains(withActivities, found.GetType().GetName()) {
				ids = append(ids, found.GetExecution().GetWorkflowId())
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return ids, nil
		}
	}
}
