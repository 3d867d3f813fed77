package activities

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.uber.org/zap"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/wire"
)

const secret = "a-made-up-secret"

// withSecret is all of an engine that the translation of errors needs.
var withSecret = &engine.Engine{Secrets: &config.Secrets{Redactor: redact.New(secret)}}

func newSuite() *testsuite.WorkflowTestSuite {
	suite := new(testsuite.WorkflowTestSuite)
	suite.SetLogger(logs.Temporal(zap.NewNop()))
	return suite
}

// environment lets the SDK's test environment stand in for a worker.
type environment struct {
	*testsuite.TestActivityEnvironment
}

func (environment) RegisterDynamicActivity(any, activity.DynamicRegisterOptions) {}

func newEnvironment() environment { return environment{newSuite().NewTestActivityEnvironment()} }

// failWith returns what a workflow gets of an activity that fails with cause.
func failWith(t *testing.T, name string, cause error) *temporal.ApplicationError {
	t.Helper()
	env := newEnvironment()
	add(env, withSecret, wire.Op[wire.None, wire.None](name), func(context.Context, task.Task, wire.None) (wire.None, error) {
		return wire.None{}, cause
	})
	_, err := env.ExecuteActivity(name, wire.None{}, nil)
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok {
		t.Fatalf("%s gave %v", name, err)
	}
	return failure
}

func TestErrorsGetTheTypeAndTheRetriesOfTheirCause(t *testing.T) {
	for _, c := range []struct {
		cause error
		kind  string
		code  agent.Code
		pause time.Duration
		// final and finalForCall say that Temporal does not retry a turn, and a dispatch.
		final        bool
		finalForCall bool
	}{
		{cause: errors.New("it broke"), kind: "Retry"},
		{cause: &task.Later{Cause: errors.New("busy"), Pause: time.Minute}, kind: "Retry", pause: time.Minute},
		{cause: context.Canceled, kind: "Retry"},
		{cause: agent.Errorf(agent.CodeModelAuth, "no"), kind: wire.ErrorFailed, code: agent.CodeModelAuth, final: true, finalForCall: true},
		{cause: store.ErrEnded, kind: wire.ErrorFailed, code: agent.CodeTerminated, final: true, finalForCall: true},
		{cause: store.ErrUnavailable, kind: wire.ErrorStalled, pause: time.Second, finalForCall: true},
		{cause: task.ErrHandBack, kind: wire.ErrorHandedBack, code: agent.CodeToolUnavailable, pause: time.Second, finalForCall: true},
		{cause: task.ErrOtherStore, kind: wire.ErrorHandedBack, code: agent.CodeStoreMismatch, pause: time.Second, finalForCall: true},
	} {
		for name, final := range map[string]bool{string(wire.AskModel): c.final, string(wire.CallTool): c.finalForCall} {
			got := failWith(t, name, fmt.Errorf("wrapped: %w", c.cause))
			var reason agent.Error
			if err := got.Details(&reason, new(wire.Marked)); err != nil {
				t.Fatal(err)
			}
			if got.Type() != c.kind || got.NonRetryable() != final || got.NextRetryDelay() != c.pause || reason.Code != c.code {
				t.Errorf("%s with %q: got %v, after %v, with the code %q", name, c.cause, got, got.NextRetryDelay(), reason.Code)
			}
		}
	}
}

func TestNoSecretAndNoLongTextReachesAHistory(t *testing.T) {
	long := secret + strings.Repeat("x", 100<<10) + secret
	for _, cause := range []error{errors.New(long), agent.Errorf(agent.CodeSetupFailed, "%s", long), fmt.Errorf("%w: %s", task.ErrHandBack, long)} {
		failure := failWith(t, string(wire.CallTool), cause)
		recorded := temporal.GetDefaultFailureConverter().ErrorToFailure(failure).String()
		if strings.Contains(recorded, secret) || len(recorded) > 10<<10 {
			t.Errorf("a failure of type %s has %d bytes: %.200s", failure.Type(), len(recorded), recorded)
		}
	}
}

func TestInterruptedActivityIsRetriedWhateverItsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, cause := range []error{context.Canceled, agent.Errorf(agent.CodeSetupFailed, "killed"), store.ErrEnded} {
		err := translate(ctx, withSecret, cause, true, wire.Marked{Mark: "last"})
		failure, ok := errors.AsType[*temporal.ApplicationError](err)
		if !ok || failure.Type() != "Interrupted" || failure.NonRetryable() || errors.Is(err, context.Canceled) {
			t.Fatalf("%v becomes %v", cause, err)
		}
		var marked wire.Marked
		if err := failure.Details(new(agent.Error), &marked); err != nil || marked.Mark != "last" {
			t.Errorf("the mark is %q, with the error %v", marked.Mark, err)
		}
	}
}

func TestOnlyAnActivityThatLastsSendsHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var beats heartbeats
		env := newEnvironment()
		env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{&beats}})
		add(env, withSecret, wire.Op[time.Duration, wire.None]("Last"), func(_ context.Context, _ task.Task, length time.Duration) (wire.None, error) {
			time.Sleep(length)
			return wire.None{}, nil
		})
		for length, want := range map[time.Duration]int32{29 * time.Second: 0, 100 * time.Second: 3} {
			if _, err := env.ExecuteActivity("Last", length, nil); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Hour)
			if got := beats.count.Swap(0); got != want {
				t.Errorf("an activity of %v sent %d heartbeats, want %d", length, got, want)
			}
		}
	})
}

// heartbeats gives each activity the default timeout, and counts its heartbeats.
type heartbeats struct {
	interceptor.WorkerInterceptorBase
	interceptor.ActivityInboundInterceptorBase
	count atomic.Int32
}

func (h *heartbeats) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	h.Next = next
	return h
}

func (h *heartbeats) Init(next interceptor.ActivityOutboundInterceptor) error {
	return h.Next.Init(&counted{interceptor.ActivityOutboundInterceptorBase{Next: next}, h})
}

type counted struct {
	interceptor.ActivityOutboundInterceptorBase
	beats *heartbeats
}

func (c *counted) RecordHeartbeat(context.Context, ...any) { c.beats.count.Add(1) }

func (c *counted) GetInfo(ctx context.Context) activity.Info {
	info := c.Next.GetInfo(ctx)
	info.HeartbeatTimeout = wire.DefaultHeartbeat
	return info
}

func TestLongPollEndsWhenTheWorkerStops(t *testing.T) {
	env := newEnvironment()
	stop := make(chan struct{})
	env.SetWorkerStopChannel(stop)
	add(env, withSecret, "Poll", untilWorkerStops(func(ctx context.Context, _ task.Task, _ inquiry) (response, error) {
		close(stop)
		<-ctx.Done()
		return response{Elsewhere: ctx.Err().Error()}, nil
	}))
	value, err := env.ExecuteActivity("Poll", inquiry{}, nil)
	expect.NoError(t, err)
	var got response
	expect.NoError(t, value.Get(&got))
	expect.Equal(t, "what the poll ended with", got.Elsewhere, context.Canceled.Error())
}
