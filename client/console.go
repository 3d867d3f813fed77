package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/internal/wire"
)

// ErrNoWorker means that something needs the store, and no worker serves the client's task queue.
var ErrNoWorker = errors.New("no worker serves the task queue")

// console is the client's end of the workflow through which it reaches the store. All pages of
// one watch or read go through one workflow.
type console struct {
	client *Client
	id     string
}

func (c *Client) console() console {
	return console{client: c, id: wire.ConsolePrefix + strings.ToLower(rand.Text()[:16])}
}

func ask[In, Out any](ctx context.Context, c console, op wire.ConsoleOp[In, Out], in In) (Out, error) {
	var response wire.Response[Out]
	handle, err := c.submit(ctx, temporalclient.UpdateWorkflowOptions{
		UpdateID:     rand.Text(),
		UpdateName:   string(op),
		WaitForStage: temporalclient.WorkflowUpdateStageAccepted,
		Args:         []any{wire.Inquiry[In]{Caller: wire.Caller{Tenant: c.client.tenant}, Input: in}},
	})
	if err == nil {
		err = handle.Get(ctx, &response)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case response.Refusal != nil:
		err = response.Refusal
	}
	return response.Output, err
}

// submit returns once a worker has accepted an update. It waits as long as there is one to do so.
func (c console) submit(ctx context.Context, update temporalclient.UpdateWorkflowOptions) (temporalclient.WorkflowUpdateHandle, error) {
	start := temporalclient.StartWorkflowOptions{
		ID:                       c.id,
		TaskQueue:                c.client.queue,
		StaticSummary:            update.UpdateName,
		WorkflowExecutionTimeout: 2 * time.Hour,
		WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}
	missed := 0
	for {
		waiting, cancel := context.WithTimeout(ctx, queryPatience)
		handle, err := c.client.temporal.UpdateWithStartWorkflow(waiting, temporalclient.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: c.client.temporal.NewWithStartWorkflowOperation(start, wire.WorkflowConsole),
			UpdateOptions:          update,
		})
		cancel()
		_, slow := errors.AsType[*temporalclient.WorkflowUpdateServiceTimeoutOrCanceledError](err)
		switch {
		case err == nil || ctx.Err() != nil:
			return handle, err
		case slow:
			if err := c.endIfUnserved(ctx); err != nil {
				return nil, err
			}
		case missed < 3: // the console may have been closing
			missed++
		default:
			return nil, err
		}
	}
}

// endIfUnserved returns [ErrNoWorker] if no worker polls. It then ends the console, or else the
// next worker would do what the caller is now told was not done.
func (c console) endIfUnserved(ctx context.Context) error {
	served, err := c.client.served(ctx)
	if err != nil || served {
		return err
	}
	unserved := fmt.Errorf("%w %q; start one with `reckon worker`", ErrNoWorker, c.client.queue)
	err = c.client.temporal.TerminateWorkflow(ctx, c.id, "", ErrNoWorker.Error())
	if err != nil && !notFound(err) {
		return fmt.Errorf("%w; the request could not be withdrawn, so that worker may still carry it out: %w", unserved, err)
	}
	return unserved
}

// served reports whether a worker has polled lately. One that is idle does so every minute.
func (c *Client) served(ctx context.Context) (bool, error) {
	described, err := c.temporal.DescribeTaskQueue(ctx, c.queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	return slices.ContainsFunc(described.GetPollers(), func(poller *taskqueuepb.PollerInfo) bool {
		return time.Since(poller.GetLastAccessTime().AsTime()) < 75*time.Second
	}), err
}

// name tells the run from others that have had its id. One that Temporal has forgotten may still
// be in the store, which checks the tenant for itself.
func (r *Run) name(ctx context.Context) (wire.RunName, error) {
	described, err := r.client.temporal.DescribeWorkflowExecution(ctx, r.id, "")
	if err != nil && !notFound(err) {
		return wire.RunName{ID: r.id}, err
	}
	info := described.GetWorkflowExecutionInfo()
	if err != nil || !r.client.sees(info) {
		return wire.RunName{ID: r.id}, nil
	}
	return wire.RunName{ID: r.id, First: info.GetFirstRunId()}, nil
}
