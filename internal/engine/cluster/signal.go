package cluster

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// closePatience is how long a worker that stops lets its last signals go on.
const closePatience = 2 * time.Second

// Wake implements [task.Cluster].
func (c *Cluster) Wake(id string) { signal(c, id, wire.SignalWake, wire.None{}) }

// Warn implements [task.Cluster].
func (c *Cluster) Warn(id, warning string) { signal(c, id, wire.SignalWarn, warning) }

// ChildDone implements [task.Cluster].
func (c *Cluster) ChildDone(parentID, childID string) {
	signal(c, parentID, wire.SignalChild, wire.ChildNews{ID: childID, Done: true})
}

// signal keeps trying in the background, since a parked run has no other way to hear the news.
func signal[T any](c *Cluster, id, name string, payload T) {
	send := func() (wire.None, error) {
		err := c.temporal.SignalWorkflow(c.lifetime, id, "", name, payload)
		if notFound(err) {
			return wire.None{}, nil // it has closed, and waits for nothing
		}
		return wire.None{}, err
	}
	logRetry := func(err error, _ time.Duration) {
		c.log.Warn("a run could not be woken, and will be tried again", zap.String("run", id), zap.Error(err))
	}
	c.starting.Lock()
	defer c.starting.Unlock()
	c.sending.Go(func() {
		if _, err := backoff.Retry(c.lifetime, send, backoff.WithMaxElapsedTime(0), backoff.WithNotify(logRetry)); err != nil {
			c.log.Warn("the worker stops before a run has been woken", zap.String("run", id), zap.Error(err))
		}
	})
}

// Close waits a moment for the signals that are being sent, and then gives up on them. The host's
// next worker sends again those that a parked run cannot do without.
func (c *Cluster) Close() {
	c.starting.Lock()
	defer c.starting.Unlock()
	patience, stop := context.WithTimeout(context.Background(), closePatience)
	defer stop()
	context.AfterFunc(patience, c.end)
	c.sending.Wait()
	c.end()
}

// SignalSender implements [task.Cluster]. The SDK does not tell a workflow, so this reads the history.
func (c *Cluster) SignalSender(ctx context.Context, t task.Task, name string, nth int) (string, error) {
	history := c.temporal.GetWorkflowHistory(ctx, t.WorkflowID, t.Execution, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for history.HasNext() {
		event, err := history.Next()
		if err != nil {
			return "", err
		}
		signal := event.GetWorkflowExecutionSignaledEventAttributes()
		if signal.GetSignalName() != name {
			continue
		}
		if nth--; nth == 0 {
			return text.Line(signal.GetIdentity(), 200), nil
		}
	}
	return "", nil
}
