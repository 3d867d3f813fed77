// Package activities adapts the engine to Temporal: it registers each activity, heartbeats for
// it, and turns its errors into the types that workflows and retry policies know.
package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/dispatch"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// handBackTries bounds how often an activity goes round workers that cannot serve it.
const handBackTries = 60

// Register adds reckon's activities to a worker.
func Register(to worker.ActivityRegistry, e *engine.Engine) {
	add(to, e, wire.Preflight, e.Planner.Preflight)
	add(to, e, wire.AskModel, e.Asker.AskModel)
	add(to, e, wire.Receive, e.Runs.Receive)
	add(to, e, wire.Compact, e.Asker.Compact)
	add(to, e, wire.CallTool, failIfRefused(e.Dispatcher))
	add(to, e, wire.Inspect, e.Dispatcher.Inspect)
	add(to, e, wire.PingHost, e.PingHost)
	add(to, e, wire.Decide, e.Desk.Decide)
	add(to, e, wire.Notify, e.Notify)
	add(to, e, wire.Conclude, e.Reviewer.Conclude)
	add(to, e, wire.Halt, e.Dispatcher.Halt)
	add(to, e, wire.Finish, e.Runs.Finish)
	add(to, e, wire.Report, e.Runs.Report)
	add(to, e, wire.EndedChildren, e.Runs.EndedChildren)
	add(to, e, wire.TendSandbox, e.Sandboxes.Tend)
	registerConsole(to, e)
}

func add[In, Out any](to worker.ActivityRegistry, e *engine.Engine, op wire.Op[In, Out], serve func(context.Context, task.Task, In) (Out, error)) {
	to.RegisterActivityWithOptions(func(ctx context.Context, in In, marks []string) (Out, error) {
		info := activity.GetInfo(ctx)
		serving, done := context.WithCancel(ctx)
		defer done()
		served := task.Task{
			WorkflowID: info.WorkflowExecution.ID,
			Execution:  info.WorkflowExecution.RunID,
			Attempt:    int(info.Attempt),
			// A Temporal that was restored gives out the same activity ids again, but at other times.
			Token:    fmt.Sprintf("%s/%s/%d", info.WorkflowExecution.RunID, info.ActivityID, info.ScheduledTime.UnixNano()),
			Position: store.NewPosition(marks),
		}
		keepAlive(serving, info.HeartbeatTimeout)
		out, err := serve(serving, served, in)
		marked := wire.Marked{Mark: served.Position.Latest()}
		if err != nil {
			return out, translate(ctx, e, err, string(op) == string(wire.CallTool), marked)
		}
		if output, ok := any(&out).(wire.Marking); ok {
			*output.Marker() = marked
		}
		return out, nil
	}, activity.RegisterOptions{Name: string(op)})
}

// refused carries the output of a call that was denied or refused.
type refused struct{ output wire.CallToolOutput }

func (r *refused) Error() string { return r.output.Refusal }

// failIfRefused keeps such a call from looking like one that was made.
func failIfRefused(d *dispatch.Dispatcher) func(context.Context, task.Task, wire.CallToolInput) (wire.CallToolOutput, error) {
	return func(ctx context.Context, served task.Task, in wire.CallToolInput) (wire.CallToolOutput, error) {
		out, err := d.CallTool(ctx, served, in)
		if err == nil && out.Refusal != "" {
			return out, &refused{out}
		}
		return out, err
	}
}

// keepAlive sends heartbeats until ctx ends. They are only a backstop, and each is billed on Temporal
// Cloud, so the first comes after half the timeout, and most activities send none.
func keepAlive(ctx context.Context, timeout time.Duration) {
	if timeout <= 0 || ctx.Err() != nil {
		return
	}
	beat := time.AfterFunc(timeout/2, func() {
		keepAlive(ctx, timeout)
		activity.RecordHeartbeat(ctx)
	})
	context.AfterFunc(ctx, func() { beat.Stop() })
}

// translate gives an error its type. For a dispatch, the workflow and not Temporal deals with
// a store that is down and a call that was handed back, so that neither uses up a try.
func translate(ctx context.Context, e *engine.Engine, err error, isCall bool, marked wire.Marked) error {
	message := text.Ends(e.Secrets.Redact(err.Error()), 4<<10)
	final := func(reason agent.Error) error {
		reason.Reason = text.Ends(e.Secrets.Redact(reason.Reason), 4<<10)
		return temporal.NewNonRetryableApplicationError(reason.Error(), wire.ErrorFailed, nil, reason, marked)
	}
	var unserved agent.Error
	again := func(kind string, pause time.Duration, byTemporal bool) error {
		return temporal.NewApplicationErrorWithOptions(message, kind, temporal.ApplicationErrorOptions{
			NextRetryDelay: pause, NonRetryable: !byTemporal, Details: []any{unserved, marked},
		})
	}
	reason, fatal := errors.AsType[*agent.Error](err)
	later, postponed := errors.AsType[*task.Later](err)
	call, wasRefused := errors.AsType[*refused](err)
	switch {
	case wasRefused:
		return temporal.NewApplicationErrorWithOptions(message, wire.ErrorRefused, temporal.ApplicationErrorOptions{
			NonRetryable: true, Category: temporal.ApplicationErrorCategoryBenign, Details: []any{struct{}{}, marked, call.output},
		})
	case ctx.Err() != nil:
		// Only the workflow knows whether a user canceled. A shutdown or a slow heartbeat must not
		// look as if one had, nor like the failure of whatever it interrupted.
		return again("Interrupted", 0, true)
	case fatal:
		return final(*reason)
	case errors.Is(err, store.ErrUnavailable):
		return again(wire.ErrorStalled, time.Second, !isCall)
	case errors.Is(err, store.ErrEnded):
		return final(agent.Error{Code: agent.CodeTerminated, Reason: "the run has been ended in the store"})
	case errors.Is(err, task.ErrHandBack):
		unserved = agent.Error{Code: agent.CodeToolUnavailable, Reason: message}
		if errors.Is(err, task.ErrOtherStore) {
			unserved.Code = agent.CodeStoreMismatch
		}
		if !isCall && activity.GetInfo(ctx).Attempt >= handBackTries {
			return final(unserved)
		}
		activity.GetLogger(ctx).Warn("handing a task back", "reason", message)
		return again(wire.ErrorHandedBack, time.Second, !isCall)
	case postponed:
		return again("Retry", later.Pause, true)
	}
	return again("Retry", 0, true)
}
