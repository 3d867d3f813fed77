package activities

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

	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
)

// Cluster gives the engine what it needs of Temporal.
func Cluster(temporal client.Client, queue string, log *zap.Logger) engine.Cluster {
	c := &cluster{temporal: temporal, queue: queue, log: log}
	return engine.Cluster{
		Open: c.open, Closed: c.closed, Cancel: c.cancel, Tend: c.tend, Unindexed: c.unindexed,
		Running: c.running, Position: c.position, Forgot: c.forgot, Serves: c.serves,
		Warn: func(_ context.Context, id, warning string) { signal(c, id, wire.SignalWarn, warning) },
		Wake: func(_ context.Context, id string) { signal(c, id, wire.SignalWake, wire.None{}) },
		ChildDone: func(_ context.Context, parent, child string) {
			signal(c, parent, wire.SignalChild, wire.ChildNews{ID: child, Done: true})
		},
	}
}

type cluster struct {
	temporal client.Client
	queue    string
	log      *zap.Logger

	mutex   sync.Mutex
	checked time.Time
	warning string
}

func notFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

func (c *cluster) open(ctx context.Context, run store.Run) (bool, error) {
	described, err := c.temporal.DescribeWorkflowExecution(ctx, run.ID, "")
	if notFound(err) {
		return false, nil
	}
	info := described.GetWorkflowExecutionInfo()
	same := run.Parent != "" || info.GetFirstRunId() == cmp.Or(run.Restarted, run.Key)
	return same && info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}

func (c *cluster) closed(ctx context.Context, id string) (bool, error) {
	described, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	if notFound(err) {
		return false, nil
	}
	return err == nil && described.GetWorkflowExecutionInfo().GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}

func (c *cluster) cancel(ctx context.Context, id string) error {
	if err := c.temporal.CancelWorkflow(ctx, id, ""); !notFound(err) {
		return err
	}
	return nil
}

// signal keeps trying in the background, since a parked run has no other way to hear the news.
func signal[T any](c *cluster, id, name string, payload T) {
	go func() {
		for pause := time.Second; pause < time.Hour; pause += pause / 4 {
			err := c.temporal.SignalWorkflow(context.Background(), id, "", name, payload)
			if err == nil || notFound(err) {
				return
			}
			c.log.Warn("a run could not be woken, and will be tried again", zap.String("run", id), zap.Error(err))
			time.Sleep(pause)
		}
	}()
}

func (c *cluster) tend(ctx context.Context, tending wire.TendInput) error {
	id := tending.OwnerID()
	options := client.StartWorkflowOptions{TaskQueue: c.queue, StaticSummary: "looks after a session's sandbox"}
	_, err := c.temporal.SignalWithStartWorkflow(ctx, id, wire.SignalWake, wire.None{}, options, wire.WorkflowSandboxOwner, tending)
	return err
}

// unindexed tries the attributes in a query, which needs no operator's rights. Upserting one
// that is not registered would wedge a workflow, so any doubt counts as no.
func (c *cluster) unindexed(ctx context.Context) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Since(c.checked) < time.Minute {
		return c.warning
	}
	names := []string{wire.AttributeState, wire.AttributeOutcome, wire.AttributeTenant, wire.AttributeSession, wire.AttributeHost}
	query := strings.Join(names, " = '-' AND ") + " = '-'"
	_, err := c.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1, Query: query})
	c.checked, c.warning = time.Now(), ""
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
