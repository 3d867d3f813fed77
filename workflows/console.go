package workflows

import (
	"encoding/json"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// A console ends once it is idle, old or large. It keeps no state, so the client's next
	// update simply starts another.
	consoleIdle     = 30 * time.Second
	consoleAge      = 30 * time.Minute
	consoleMaxBytes = 16 << 20
	// censusSize is enough tasks to reach several workers, each with its pollers waiting.
	censusSize = 24
)

// changeRestWhileAsked marks the histories in which a console sets no timer while it is at work.
const changeRestWhileAsked = "rest-while-asked"

// The console passes inputs and outputs on without reading them.
type (
	inquiry  = wire.Inquiry[json.RawMessage]
	response = wire.Response[json.RawMessage]
)

// console serves one client's watch, read or operation, an update for each page.
func console(ctx workflow.Context) error {
	serving, stop := workflow.WithCancel(ctx)
	var asked int
	var answered bool
	for _, op := range wire.ConsoleOps {
		err := workflow.SetUpdateHandler(ctx, op, func(ctx workflow.Context, in inquiry) (response, error) {
			asked++
			out, err := inquire(ctx, serving, wire.Op[inquiry, response](op), in)
			answered = answered || !out.More
			return out, err
		})
		if err != nil {
			return err
		}
	}
	err := workflow.SetUpdateHandler(ctx, string(wire.Census), func(ctx workflow.Context, _ inquiry) (wire.Response[[]wire.Identity], error) {
		defer func() { answered = true }()
		return wire.Response[[]wire.Identity]{Output: census(ctx)}, nil
	})
	if err != nil {
		return err
	}
	quiet := func() bool { return workflow.AllHandlersFinished(ctx) }
	full := func() bool { return consoleIsLong(ctx) && quiet() }
	for !answered && !full() {
		before := asked
		if _, err := workflow.AwaitWithTimeout(ctx, consoleIdle, func() bool { return answered || full() }); err != nil {
			return err
		}
		if asked == before && quiet() {
			break
		}
		// A timer through a long poll would only cost.
		if !answered && !quiet() && hasChange(ctx, changeRestWhileAsked) {
			if err := workflow.Await(ctx, func() bool { return answered || quiet() }); err != nil {
				return err
			}
		}
	}
	stop() // a watcher leaves its last long poll behind when the run closes
	return workflow.Await(ctx, quiet)
}

func consoleIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return historyIsLong(ctx) || info.GetCurrentHistorySize() > consoleMaxBytes || workflow.Now(ctx).Sub(info.WorkflowStartTime) > consoleAge
}

// forConsole keeps an activity out of the way of the runs', and theirs out of its way.
func forConsole(ctx workflow.Context, summary string) workflow.ActivityOptions {
	options := steady(summary)
	options.TaskQueue = wire.ConsoleQueue(workflow.GetInfo(ctx).TaskQueueName)
	return options
}

// inquire runs an operation, on a particular host if it turns out to need that one's files.
func inquire(ctx, serving workflow.Context, op wire.Op[inquiry, response], in inquiry) (out response, err error) {
	// Somebody is waiting for the answer, so it must not be tried for ever.
	options := forConsole(ctx, string(op))
	options.RetryPolicy.MaximumAttempts = 6
	ctx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	workflow.Go(ctx, func(ctx workflow.Context) {
		_ = workflow.Await(ctx, func() bool { return serving.Err() != nil }) // fails only once ctx is canceled
		cancel()
	})
	out, err = execute(ctx, op, in, options)
	if host := out.Elsewhere; host != "" {
		out, err = execute(ctx, op, in, onHost(ctx, host, options))
		if unstarted(err) {
			return response{Refusal: agent.Errorf(agent.CodeHostLost, "host %s has the files, and does not answer; start a worker there", host)}, nil
		}
	}
	if reason := fatal(err); reason != nil {
		return response{Refusal: reason}, nil
	}
	return out, err
}

func census(ctx workflow.Context) (found []wire.Identity) {
	options := forConsole(ctx, "find out who serves the queue")
	options.ScheduleToCloseTimeout = hostPatience
	tasks := workflow.NewWaitGroup(ctx)
	for range censusSize {
		tasks.Go(ctx, func(ctx workflow.Context) {
			who, err := execute(ctx, wire.Identify, wire.None{}, options)
			// A task that nobody takes names no worker.
			if err == nil && !slices.Contains(found, who) {
				found = append(found, who)
			}
		})
	}
	tasks.Wait(ctx)
	return found
}
