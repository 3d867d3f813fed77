package memory_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/testsuite/internal/memory"
)

type world struct {
	*memory.Server
	t       *testing.T
	client  client.Client
	worker  *memory.Worker
	reports chan error
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, reports: make(chan error, 10)}
	w.Server = memory.New(memory.Options{Report: func(err error) { w.reports <- err }})
	var err error
	w.client, err = w.Connect()
	w.check(err)
	w.worker = w.NewWorker()
	w.Serve(w.worker, "q")
	t.Cleanup(func() {
		w.check(w.Stop(context.Background()))
		w.client.Close()
	})
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) add(name string, function any) {
	w.worker.RegisterWorkflowWithOptions(function, workflow.RegisterOptions{Name: name})
}

func (w *world) start(name string, arguments ...any) client.WorkflowRun {
	w.t.Helper()
	run, err := w.client.ExecuteWorkflow(w.t.Context(), client.StartWorkflowOptions{ID: name, TaskQueue: "q"}, name, arguments...)
	w.check(err)
	return run
}

func (w *world) wantStatus(id string, want enumspb.WorkflowExecutionStatus) {
	w.t.Helper()
	described, err := w.client.DescribeWorkflowExecution(w.t.Context(), id, "")
	w.check(err)
	if got := described.GetWorkflowExecutionInfo().GetStatus(); got != want {
		w.t.Fatalf("%s is %s, want %s", id, got, want)
	}
}

func sleepForADay(ctx workflow.Context) error { return workflow.Sleep(ctx, 24*time.Hour) }

func TestSelectorTakesAChildThatContinuesAsNew(t *testing.T) {
	w := newWorld(t)
	w.add("count", func(ctx workflow.Context, n int) (int, error) {
		if err := sleepForADay(ctx); err != nil || n == 3 {
			return n, err
		}
		return 0, workflow.NewContinueAsNewError(ctx, "count", n+1)
	})
	w.add("parent", func(ctx workflow.Context) (n int, err error) {
		child := workflow.ExecuteChildWorkflow(ctx, "count", 1)
		workflow.NewSelector(ctx).AddFuture(child, func(f workflow.Future) { err = f.Get(ctx, &n) }).Select(ctx)
		return n, err
	})
	run := w.start("parent")
	w.check(w.Skip(71*time.Hour, time.Minute))
	w.wantStatus("parent", enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING)
	w.check(w.Skip(2*time.Hour, time.Minute))
	w.wantStatus("parent", enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	var n int
	w.check(run.Get(t.Context(), &n))
	if n != 3 {
		t.Errorf("the result is %d", n)
	}
}

func TestChildrenEndByTheirPoliciesAndTimeouts(t *testing.T) {
	w := newWorld(t)
	w.add("sleep", sleepForADay)
	w.add("parent", func(ctx workflow.Context) error {
		for _, options := range []workflow.ChildWorkflowOptions{
			{WorkflowID: "terminated"},
			{WorkflowID: "canceled", ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL},
			{WorkflowID: "abandoned", ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON},
			{WorkflowID: "late", WorkflowExecutionTimeout: time.Minute},
		} {
			workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), "sleep")
		}
		return workflow.Sleep(ctx, time.Hour)
	})
	w.start("parent")
	w.check(w.Skip(2*time.Hour, time.Minute))
	w.wantStatus("terminated", enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED)
	w.wantStatus("canceled", enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED)
	w.wantStatus("abandoned", enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING)
	w.wantStatus("late", enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT)
}

func TestActivityIsRetriedByItsPolicyAndLocalOnesRun(t *testing.T) {
	w := newWorld(t)
	var tries atomic.Int32
	fail := func(context.Context) error {
		tries.Add(1)
		return errors.New("no stock")
	}
	w.worker.RegisterActivity(fail)
	w.add("order", func(ctx workflow.Context) error {
		ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Minute})
		if err := workflow.ExecuteLocalActivity(ctx, func() error { return nil }).Get(ctx, nil); err != nil {
			return err
		}
		options := workflow.ActivityOptions{StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 3}}
		return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), fail).Get(ctx, nil)
	})
	run := w.start("order")
	w.check(w.Settle(time.Minute))
	w.wantStatus("order", enumspb.WORKFLOW_EXECUTION_STATUS_FAILED)
	err := run.Get(t.Context(), nil)
	if _, ok := errors.AsType[*temporal.ActivityError](err); !ok || tries.Load() != 3 || !strings.Contains(err.Error(), "no stock") {
		t.Errorf("%d tries ended in %v", tries.Load(), err)
	}
}

func TestBrokenWorkflowsAreReportedAndOtherCallsRefused(t *testing.T) {
	w := newWorld(t)
	w.add("broken", func(workflow.Context) error { panic("oops") })
	for name, want := range map[string]string{"broken": "panicked: oops", "missing": "missing cannot run"} {
		w.start(name)
		w.wantStatus(name, enumspb.WORKFLOW_EXECUTION_STATUS_FAILED)
		if report := <-w.reports; !strings.Contains(report.Error(), want) {
			t.Errorf("the report is %v", report)
		}
	}
	err := w.client.ScheduleClient().GetHandle(t.Context(), "daily").Delete(t.Context())
	if err == nil || !strings.Contains(err.Error(), "DeleteSchedule needs a Temporal server") {
		t.Errorf("the error is %v", err)
	}
}
