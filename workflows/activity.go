package workflows

import (
	"cmp"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// preflightHeartbeat is short, since only a heartbeat can bring preflight a cancel.
	preflightHeartbeat = 6 * time.Second
	// hostPatience is how long a host's queue may stay silent before the host counts as away.
	hostPatience = 10 * time.Second
)

func execute[In, Out any](ctx workflow.Context, op wire.Op[In, Out], in In, options workflow.ActivityOptions) (out Out, err error) {
	err = workflow.ExecuteActivity(ownActivity(ctx, options), string(op), wire.Payload(in)).Get(ctx, &out)
	return out, err
}

// openedKey is that of a run's [wire.PreflightOutput] in its context.
type openedKey struct{}

// ownActivity returns the context in which to schedule one of reckon's own activities.
func ownActivity(ctx workflow.Context, options workflow.ActivityOptions) workflow.Context {
	opened, _ := ctx.Value(openedKey{}).(*wire.PreflightOutput)
	opened = cmp.Or(opened, new(wire.PreflightOutput))
	options.HeartbeatTimeout = cmp.Or(options.HeartbeatTimeout, opened.Heartbeat, wire.DefaultHeartbeat)
	inherited := workflow.GetInfo(ctx).Priority
	options.Priority = temporal.Priority{
		PriorityKey:    cmp.Or(options.Priority.PriorityKey, inherited.PriorityKey),
		FairnessKey:    cmp.Or(inherited.FairnessKey, text.Head(opened.Scope.Tenant, 64)),
		FairnessWeight: inherited.FairnessWeight,
	}
	if options.TaskQueue == "" {
		ctx = workflow.WithValue(ctx, wire.ForAnyHost{}, true)
	}
	return workflow.WithActivityOptions(ctx, options)
}

// steady is for activities that are safe to repeat. They are retried until they give an answer
// or a final error, so a store that is down stalls the run and loses nothing.
func steady(summary string) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		Summary:             summary,
		StartToCloseTimeout: 25 * time.Hour,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval:        200 * time.Millisecond,
			MaximumInterval:        10 * time.Second,
			NonRetryableErrorTypes: []string{wire.ErrorCanceled, wire.ErrorUnknown},
		},
	}
}

// onHost sends an activity to one host, and gives up if the host does not take it in time.
func onHost(ctx workflow.Context, host string, options workflow.ActivityOptions) workflow.ActivityOptions {
	options.TaskQueue = wire.HostQueue(workflow.GetInfo(ctx).TaskQueueName, host)
	options.ScheduleToStartTimeout = hostPatience
	return options
}

// hasChange reports whether the history was recorded with a change. In a new history it records a
// marker, so where and whether it is called is part of what a workflow schedules.
func hasChange(ctx workflow.Context, change string) bool {
	return workflow.GetVersion(ctx, change, workflow.DefaultVersion, 1) == 1
}

// logFailure logs an error that the workflow can do nothing about. A cancellation is no failure.
func logFailure(ctx workflow.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		workflow.GetLogger(ctx).Warn(what, "error", err)
	}
}

// unstarted reports whether an activity timed out waiting for a worker.
func unstarted(err error) bool {
	timeout, ok := errors.AsType[*temporal.TimeoutError](err)
	return ok && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START
}

func errorType(err error) string {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return failure.Type()
	}
	return ""
}

// fatal returns the reason to end the run that err is or carries, or nil.
func fatal(err error) *agent.Error {
	if errorType(err) == wire.ErrorFailed {
		return carriedBy(err)
	}
	reason, _ := errors.AsType[*agent.Error](err)
	return reason
}

// carriedBy returns the reason in the details of an activity's error.
func carriedBy(err error) *agent.Error {
	reason := agent.Errorf(agent.CodeInternal, "%v", err)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		_ = failure.Details(reason) // without details, the error's own text is the reason
	}
	return reason
}
