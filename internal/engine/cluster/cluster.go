// Package cluster answers, from a Temporal connection, the questions that the core has for Temporal.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// Cluster is the [task.Cluster] of a worker.
type Cluster struct {
	temporal client.Client
	queue    string
	log      *zap.Logger

	// lifetime ends at [Cluster.Close], and with it the signals that are still being sent.
	lifetime context.Context
	end      context.CancelFunc

	// starting keeps a signal from being started while Close waits for the others.
	starting sync.Mutex
	sending  sync.WaitGroup

	// mutex guards the last answer about search attributes.
	mutex   sync.Mutex
	checked time.Time
	warning string
}

var _ task.Cluster = (*Cluster)(nil)

// New returns the cluster behind a connection, for a worker on a task queue.
func New(temporal client.Client, queue string, log *zap.Logger) *Cluster {
	lifetime, end := context.WithCancel(context.Background())
	return &Cluster{temporal: temporal, queue: queue, log: log, lifetime: lifetime, end: end}
}

func notFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

// IsOpen implements [task.Cluster].
func (c *Cluster) IsOpen(ctx context.Context, run store.Run) (bool, error) {
	described, err := c.temporal.DescribeWorkflowExecution(ctx, run.ID, "")
	if notFound(err) {
		return false, nil
	}
	info := described.GetWorkflowExecutionInfo()
	same := run.Parent != "" || info.GetFirstRunId() == cmp.Or(run.Restarted, run.Key)
	return same && info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}

// HasClosed implements [task.Cluster].
func (c *Cluster) HasClosed(ctx context.Context, id string) (bool, error) {
	described, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	if notFound(err) {
		return false, nil
	}
	return err == nil && described.GetWorkflowExecutionInfo().GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}

// Cancel implements [task.Cluster].
func (c *Cluster) Cancel(ctx context.Context, id string) error {
	if err := c.temporal.CancelWorkflow(ctx, id, ""); !notFound(err) {
		return err
	}
	return nil
}

// Tend implements [task.Cluster].
func (c *Cluster) Tend(ctx context.Context, tending wire.TendInput) error {
	id := tending.OwnerID()
	options := client.StartWorkflowOptions{TaskQueue: c.queue, StaticSummary: "looks after a session's sandbox"}
	_, err := c.temporal.SignalWithStartWorkflow(ctx, id, wire.SignalWake, wire.None{}, options, wire.WorkflowSandboxOwner, tending)
	return err
}

// IndexWarning tries the attributes in a query, which needs no operator's rights. Upserting one
// that is not registered would wedge a workflow, so any doubt counts as no.
func (c *Cluster) IndexWarning(ctx context.Context) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Since(c.checked) < time.Minute {
		return c.warning
	}
	names := []string{wire.AttributeState, wire.AttributeOutcome, wire.AttributeTenant, wire.AttributeSession, wire.AttributeHost}
	query := strings.Join(names, " = '-' AND ") + " = '-'"
	_, err := c.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1, Query: query})
	c.checked = time.Now()
	c.warning = ""
	if err != nil {
		namespace := "NAMESPACE"
		if activity.IsActivity(ctx) {
			namespace = activity.GetInfo(ctx).Namespace
		}
		c.warning = fmt.Sprintf("runs cannot be filtered in Temporal's UI until the namespace has reckon's search attributes; add them with: "+
			"temporal operator search-attribute create --namespace %s --name %s --type Keyword", namespace, strings.Join(names, " --type Keyword --name "))
		c.log.Warn(c.warning, zap.Error(err))
	}
	return c.warning
}
