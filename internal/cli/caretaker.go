package cli

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/wire"
)

// reachable is a run that can be sent a decision or a cancellation.
type reachable struct {
	*client.Run
	runView
	// left is set if no process was serving the run, so that it moves only when it is resumed.
	left bool
}

// reach finds a run, and sees to it that a worker will answer for it. A local run that its
// process has left gets a caretaker: a worker that records and stops things, and starts none.
func (a *app) reach(ctx context.Context, id string) (reachable, error) {
	c, run, err := a.find(ctx, id)
	if err != nil {
		return reachable{}, err
	}
	r := reachable{Run: a.clientFor(ctx, c, run).Get(id), runView: run}
	if !run.open || !a.knows(run.queue) {
		return r, nil
	}
	r.left, err = a.takeQueue(ctx, run.queue)
	if err != nil || !r.left {
		return r, err
	}
	config, err := a.restore(run.queue)
	if err != nil {
		return r, err
	}
	config.DrainTimeout = agent.Duration(200 * time.Millisecond)
	restricted := *c
	restricted.options.Interceptors = append(slices.Clip(c.options.Interceptors), &caretaker{})
	if restricted.temporal, err = temporalclient.NewClientFromExistingWithContext(ctx, c.temporal, restricted.options); err != nil {
		return r, err
	}
	a.onExit(restricted.temporal.Close)
	return r, a.serveOwn(&restricted, config)
}

// caretaker lets a worker run only the activities that neither ask a model nor act.
type caretaker struct{ interceptor.InterceptorBase }

const pausedMessage = "the run is paused until `reckon resume`"

var caretakerDuties = []string{
	string(wire.Preflight), string(wire.Inspect), string(wire.PingHost), string(wire.Decide), string(wire.Notify),
	string(wire.Receive), string(wire.Halt), string(wire.Finish), string(wire.Report), string(wire.TendSandbox),
}

func (*caretaker) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &caretakerActivity{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type caretakerActivity struct {
	interceptor.ActivityInboundInterceptorBase
}

func (c *caretakerActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	name := activity.GetInfo(ctx).ActivityType.Name
	if slices.Contains(caretakerDuties, name) {
		return c.Next.ExecuteActivity(ctx, in)
	}
	// A stall uses up no tries. The workflow, and not Temporal, sends a stalled call again.
	return nil, temporal.NewApplicationErrorWithOptions(pausedMessage, wire.ErrorStalled,
		temporal.ApplicationErrorOptions{NextRetryDelay: time.Second, NonRetryable: name == string(wire.CallTool)})
}
