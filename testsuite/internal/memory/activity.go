package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/testsuite/internal/activityenv"
)

// task is an activity that has been scheduled and has yet to end.
type task struct {
	owner     *execution
	id, name  string
	input     *commonpb.Payloads
	options   workflow.ActivityOptions
	scheduled time.Time
	deliver   func(*commonpb.Payloads, error)

	attempt int32
	// queued is set while it waits for a worker, and try while one has it.
	queued bool
	try    *try
	// stage limits the wait for a worker, the try, or the pause after it. overall limits all.
	stage, overall *timer
	canceled       bool
	lastFailure    error
}

// try is one delivery of a task to a worker.
type try struct {
	worker *Worker
	task   *task
	number int32
	cancel context.CancelFunc
}

func timeout(kind enumspb.TimeoutType) error { return temporal.NewTimeoutError(kind, nil) }

func (s *Server) schedule(t *task) {
	t.scheduled = s.Now()
	s.tasks = append(s.tasks, t)
	if limit := t.options.ScheduleToCloseTimeout; limit > 0 {
		t.overall = s.after(t.owner, limit, func() {
			kind := enumspb.TIMEOUT_TYPE_SCHEDULE_TO_CLOSE
			if t.queued {
				kind = enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START
			}
			t.end(nil, timeout(kind))
		})
	}
	t.enqueue()
}

// limit replaces the timer of the task's stage. Zero means no limit.
func (t *task) limit(length time.Duration, fire func()) {
	s := t.owner.server
	s.stopTimers(t.stage)
	if length > 0 {
		t.stage = s.after(t.owner, length, fire)
	}
}

func (t *task) enqueue() {
	t.queued = true
	t.limit(t.options.ScheduleToStartTimeout, func() { t.end(nil, timeout(enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START)) })
}

// startTasks gives each task that waits to the worker of its queue.
func (s *Server) startTasks() {
	for _, t := range s.tasks {
		w := s.workers[t.options.TaskQueue]
		if t.queued && w != nil && len(w.activities) > 0 {
			t.start(w)
		}
	}
}

func (t *task) start(w *Worker) {
	s := w.server
	ctx, cancel := context.WithCancel(context.Background())
	t.attempt++
	current := &try{worker: w, task: t, number: t.attempt, cancel: cancel}
	t.queued = false
	t.try = current
	t.limit(t.options.StartToCloseTimeout, func() { t.fail(timeout(enumspb.TIMEOUT_TYPE_START_TO_CLOSE)) })
	registrations := w.activities
	w.tries.Add(1)
	s.tries.Go(func() {
		defer w.tries.Done()
		result, err := current.run(ctx, registrations)
		s.change(func() {
			switch {
			case t.try != current:
			case err == nil:
				t.end(result, nil)
			default:
				t.fail(err)
			}
		})
	})
}

func (r *try) run(ctx context.Context, registrations []func(activityRegistry)) (*commonpb.Payloads, error) {
	register := func(env *testsuite.TestActivityEnvironment) {
		for _, add := range registrations {
			add(env)
		}
	}
	result, err := activityenv.Try{Name: r.task.name, Input: r.task.input, Register: register, Describe: r.describe}.Run(ctx, quietSuite())
	if wrapped, ok := errors.AsType[*temporal.ActivityError](err); ok {
		return nil, wrapped.Unwrap()
	}
	return result, err
}

// abandon stops waiting for the current try, and tells it so.
func (t *task) abandon() {
	if t.try != nil {
		t.try.cancel()
		t.try = nil
	}
}

// fail ends the current try, and applies the retry policy.
func (t *task) fail(err error) {
	pause, again := retryAfter(t.options.RetryPolicy, t.attempt, err)
	switch {
	case t.canceled && again:
		t.end(nil, temporal.NewCanceledError())
	case !again:
		t.end(nil, err)
	default:
		t.abandon()
		t.lastFailure = err
		t.limit(pause, t.enqueue)
	}
}

// retryAfter applies a policy, with Temporal's defaults, to the failure of an attempt.
func retryAfter(policy *temporal.RetryPolicy, attempt int32, err error) (pause time.Duration, again bool) {
	policy = cmp.Or(policy, new(temporal.RetryPolicy))
	if policy.MaximumAttempts > 0 && attempt >= policy.MaximumAttempts {
		return 0, false
	}
	if failure := failures.ErrorToFailure(err).GetApplicationFailureInfo(); failure != nil {
		if failure.GetNonRetryable() || slices.Contains(policy.NonRetryableErrorTypes, failure.GetType()) {
			return 0, false
		}
		if asked := failure.GetNextRetryDelay().AsDuration(); asked > 0 {
			return asked, true
		}
	}
	first := cmp.Or(policy.InitialInterval, time.Second)
	grown := float64(first) * math.Pow(cmp.Or(policy.BackoffCoefficient, 2), float64(attempt-1))
	return time.Duration(min(grown, float64(cmp.Or(policy.MaximumInterval, 100*first)))), true
}

// cancel is the workflow's. It waits for a try under way only if the options ask for that.
func (t *task) cancel() {
	t.canceled = true
	if t.try != nil && t.options.WaitForCancellation {
		t.try.cancel()
		return
	}
	t.end(nil, temporal.NewCanceledError())
}

func (t *task) remove() {
	s := t.owner.server
	t.abandon()
	s.stopTimers(t.stage, t.overall)
	s.tasks = slices.DeleteFunc(s.tasks, func(other *task) bool { return other == t })
}

func (t *task) end(result *commonpb.Payloads, err error) {
	t.remove()
	if _, canceled := errors.AsType[*temporal.CanceledError](err); err != nil && !canceled {
		err = failures.FailureToError(&failurepb.Failure{
			Message: "activity error",
			Cause:   failures.ErrorToFailure(err),
			FailureInfo: &failurepb.Failure_ActivityFailureInfo{ActivityFailureInfo: &failurepb.ActivityFailureInfo{
				ActivityType: &commonpb.ActivityType{Name: t.name},
				ActivityId:   t.id,
			}},
		})
	}
	t.owner.post(func() { t.deliver(result, err) })
}

func (t *task) describe() string {
	what := fmt.Sprintf("the activity %s of %s", t.name, t.owner.workflowID)
	if t.options.Summary != "" {
		what += fmt.Sprintf(" (%q)", t.options.Summary)
	}
	switch {
	case t.try != nil:
		return what + " is under way"
	case t.queued:
		return fmt.Sprintf("%s has no worker on the task queue %q", what, t.options.TaskQueue)
	default:
		return fmt.Sprintf("%s has failed %d times: %q", what, t.attempt, t.lastFailure.Error())
	}
}

func (r *try) describe(info *activity.Info) {
	t := r.task
	info.Namespace = namespace
	info.WorkflowType = &workflow.Type{Name: t.owner.name}
	info.WorkflowExecution = t.owner.identity()
	info.ActivityID = t.id
	info.TaskQueue = t.options.TaskQueue
	info.Attempt = r.number
	info.ScheduledTime = t.scheduled
}
