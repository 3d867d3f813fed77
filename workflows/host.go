package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// atHome runs a repeatable activity where the run's workspace is, however long the host is away.
func atHome[In, Out any](ctx workflow.Context, r *run, op wire.Op[In, Out], in In, options workflow.ActivityOptions) (Out, error) {
	for {
		if out, err := onceAtHome(ctx, r, op, in, options); !unstarted(err) {
			return out, err
		}
	}
}

// onceAtHome runs an activity where the run's workspace is. If the host does not take it, it
// waits for the host to return and then gives the timeout.
func onceAtHome[In, Out any](ctx workflow.Context, r *run, op wire.Op[In, Out], in In, options workflow.ActivityOptions) (out Out, err error) {
	if r.Opened.Host == "" {
		return track(ctx, &r.Position, op, in, options)
	}
	if r.HostLost {
		return out, r.errHostLost()
	}
	ctx, leave := workflow.WithCancel(ctx)
	r.atHost = append(r.atHost, &leave)
	defer func() {
		r.atHost = slices.DeleteFunc(r.atHost, func(other *workflow.CancelFunc) bool { return other == &leave })
		leave()
	}()
	out, err = track(ctx, &r.Position, op, in, onHost(ctx, r.Opened.Host, options))
	if unstarted(err) {
		r.awaitHost(ctx)
	}
	if err != nil && r.HostLost {
		err = r.errHostLost()
	}
	return out, err
}

// awaitHost leaves a task on the host's queue, so that waiting needs no polling.
func (r *run) awaitHost(ctx workflow.Context) {
	r.awayFrom++
	r.publish(ctx)
	options := onHost(ctx, r.Opened.Host, steady("wait for host "+r.Opened.Host))
	options.ScheduleToStartTimeout = 0
	_, err := execute(ctx, wire.PingHost, r.Opened.Ref, options)
	logFailure(ctx, "the wait for the host failed", err)
	r.awayFrom--
	r.publish(ctx)
}

// pingHost ends once a worker of the host has answered. Its starter sets the time limit.
func pingHost(ctx workflow.Context, host string) error {
	_, err := execute(ctx, wire.PingHost, wire.Ref{}, onHost(ctx, host, steady("look for a worker of host "+host)))
	return err
}

// loseHost gives up on everything that waits for the run's host.
func (r *run) loseHost() {
	r.HostLost = true
	r.wakes++
	for _, leave := range slices.Clone(r.atHost) {
		(*leave)()
	}
}

func (r *run) errHostLost() error {
	return agent.Errorf(agent.CodeHostLost, "host %s, which has the run's workspace, has been retired", r.Opened.Host)
}
