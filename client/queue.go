package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/reckon/reckon/internal/wire"
)

const (
	// idleSilence is the longest that a live worker goes without polling. An idle one polls every minute.
	idleSilence = 75 * time.Second
	// busySilence is that time while a task waits, which an idle worker would have taken at once.
	busySilence = 20 * time.Second
)

// on returns the client with another task queue.
func (c *Client) on(queue string) *Client {
	moved := *c
	moved.queue = queue
	return &moved
}

// serving returns the client for what concerns one run. That goes to the run's own task queue, since
// workers on another may have another store. The client's queue stands in only where the run's has no
// worker, and need never have one again: the run has ended, or a command has brought a worker of its own.
func (c *Client) serving(ctx context.Context, run *workflowpb.WorkflowExecutionInfo) *Client {
	own := run.GetTaskQueue()
	switch {
	case own == "" || own == c.queue:
		return c
	case isOpen(run) && !wire.IsPrivate(c.queue):
		return c.on(own)
	case wire.IsPrivate(own): // its pollers are listed for a while after the command has ended
		return c
	}
	standIn := c.on(c.queue)
	standIn.standsInFor = own
	home := c.on(own)
	if served, err := home.served(ctx); served || err != nil {
		home.standIn = standIn // the poller may be that of a worker which has just died
		return home
	}
	if served, _ := c.served(ctx); served || wire.IsPrivate(c.queue) {
		return standIn
	}
	return home
}

// served reports whether a worker has polled lately.
func (c *Client) served(ctx context.Context) (bool, error) { return c.polledWithin(ctx, idleSilence) }

func (c *Client) polledWithin(ctx context.Context, silence time.Duration) (bool, error) {
	described, err := c.temporal.DescribeTaskQueue(ctx, c.queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	return slices.ContainsFunc(described.GetPollers(), func(poller *taskqueuepb.PollerInfo) bool {
		return time.Since(poller.GetLastAccessTime().AsTime()) < silence
	}), err
}

// allowedSilence is how long ago a live worker may have polled, given how long a task has waited for one.
func allowedSilence(untakenFor time.Duration) time.Duration {
	if untakenFor >= busySilence {
		return busySilence
	}
	return idleSilence
}

func noWorker(queue string) error {
	return fmt.Errorf("%w %q; start one with `reckon worker`", ErrNoWorker, queue)
}

// requireWorker is called before sending what cannot be taken back. It allows for a worker that is starting.
func (c *Client) requireWorker(ctx context.Context) error {
	return retry(ctx, func() error {
		// A look that fails proves nothing.
		if served, err := c.served(ctx); served || err != nil {
			return nil
		}
		return fmt.Errorf("%w; nothing was sent", noWorker(c.queue))
	}, backoff.NewConstantBackOff(100*time.Millisecond), queryPatience)
}

// whileServed runs wait, which sends something and waits for the answer, and gives up on it once
// no worker polls. untaken reports whether it is known that no worker has begun on it.
func (c *Client) whileServed(ctx context.Context, untaken func(context.Context) bool, wait func(context.Context) error) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer giveUp(nil)
	sent := time.Now()
	watching.Go(func() {
		looks := time.NewTicker(queryPatience)
		defer looks.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-looks.C:
			}
			silence := idleSilence
			if untaken(ctx) {
				silence = allowedSilence(time.Since(sent))
			}
			if served, err := c.polledWithin(ctx, silence); err == nil && !served {
				giveUp(fmt.Errorf("%w; the request has been sent, so it may have taken effect, or may when a worker returns", noWorker(c.queue)))
			}
		}
	})
	err := wait(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, ErrNoWorker) {
		return cause
	}
	return err
}

// unstarted returns the untaken of [Client.whileServed] for a workflow that has just been started.
func (c *Client) unstarted(id string) func(context.Context) bool {
	return func(ctx context.Context) bool {
		const startedAndScheduled = 2
		described, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
		return err == nil && described.GetWorkflowExecutionInfo().GetHistoryLength() <= startedAndScheduled
	}
}
