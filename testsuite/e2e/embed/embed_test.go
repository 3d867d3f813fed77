// Package embed_test checks reckon inside another program: on its worker, under its workflows and on a schedule.
package embed_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
	"github.com/reckon/reckon/workflows"
)

func TestMain(m *testing.M) { rig.Main(m, nil) }

type payment struct {
	Dollars int64 `json:"dollars"`
}

// shop is a program with a Temporal worker of its own, and reckon on it.
type shop struct {
	interceptor.WorkerInterceptorBase
	t        *testing.T
	temporal temporalclient.Client
	queue    string
	// reckon is a client on a queue whose worker has another store.
	reckon      *client.Client
	paid        atomic.Int64
	intercepted atomic.Int64
}

func (s *shop) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	s.intercepted.Add(1)
	return next
}

// order is the shop's workflow. Its activity has the name of one of reckon's.
func order(ctx workflow.Context, request agent.Request) (agent.Result, error) {
	own := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	if err := workflow.ExecuteActivity(own, "Finish").Get(ctx, &request.Instructions); err != nil {
		return agent.Result{}, err
	}
	return workflows.RunAgent(ctx, request, workflows.ChildOptions{ID: workflow.GetInfo(ctx).WorkflowExecution.ID + "-agent"})
}

func newShop(t *testing.T) *shop {
	t.Parallel()
	other := rig.InProcess(t, testsuite.Script(testsuite.Use("pay", payment{Dollars: 500}), testsuite.Say("done")), worker.Options{})
	s := &shop{t: t, temporal: other.Temporal, queue: "shop-" + rand.Text(), reckon: other.Client}
	pay := agent.NewTool("pay", "Pay.", func(_ context.Context, _ agent.Call, in payment) (string, error) {
		s.paid.Add(in.Dollars)
		return "paid", nil
	})
	config := other.Options.Config
	config.DataDir = t.TempDir()
	config.TaskQueue = s.queue
	agents, err := worker.New(s.temporal, worker.Options{
		Config:   config,
		Tools:    []agent.Tool{pay},
		Temporal: func(o *temporalworker.Options) { o.Interceptors = append(o.Interceptors, s) },
	})
	expect.NoError(t, err)
	own := temporalworker.New(s.temporal, s.queue, temporalworker.Options{Plugins: []temporalworker.Plugin{agents.Plugin()}})
	own.RegisterWorkflow(order)
	own.RegisterActivityWithOptions(func() (string, error) { return "Be brief.", nil }, activity.RegisterOptions{Name: "Finish"})
	expect.NoError(t, own.Start())
	t.Cleanup(own.Stop)
	return s
}

func (s *shop) order(request agent.Request) temporalclient.WorkflowRun {
	parent, err := s.temporal.ExecuteWorkflow(s.t.Context(), temporalclient.StartWorkflowOptions{TaskQueue: s.queue}, order, request)
	expect.NoError(s.t, err)
	return parent
}

// asked returns an order whose agent waits for approval.
func (s *shop) asked() (temporalclient.WorkflowRun, *client.Run) {
	parent := s.order(agent.Request{Prompt: "pay", Tools: agent.ToolSet{Ask: []string{"pay"}}})
	run := s.reckon.Get(parent.GetID() + "-agent")
	rig.Eventually(s.t, "the agent asks", func() bool {
		status, err := run.Status(s.t.Context())
		return err == nil && status.State == agent.StateNeedsApproval
	})
	return parent, run
}

func (s *shop) ends(parent temporalclient.WorkflowRun, want agent.Outcome) (result agent.Result) {
	s.t.Helper()
	expect.NoError(s.t, parent.Get(s.t.Context(), &result))
	if result.Outcome != want {
		s.t.Fatalf("the result is %+v, want %s", result, want)
	}
	return result
}

// reset takes a workflow back to its first workflow task, or its last.
func (s *shop) reset(id string, last bool) temporalclient.WorkflowRun {
	var tasks []int64
	for _, event := range rig.History(s.t, s.temporal, id) {
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			tasks = append(tasks, event.GetEventId())
		}
	}
	if last {
		slices.Reverse(tasks)
	}
	reset, err := s.temporal.ResetWorkflowExecution(s.t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace:                 "default",
		WorkflowExecution:         &commonpb.WorkflowExecution{WorkflowId: id},
		WorkflowTaskFinishEventId: tasks[0],
		RequestId:                 rand.Text(),
	})
	expect.NoError(s.t, err)
	return s.temporal.GetWorkflow(s.t.Context(), id, reset.GetRunId())
}

func TestAgentRunsOnTheProgramsWorkerAndIsReachedFromAnotherQueue(t *testing.T) {
	s := newShop(t)
	parent, run := s.asked()
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{Approved: true, Arguments: `{"dollars": 5}`}))
	s.ends(parent, agent.Succeeded)
	var roles []string
	for message, err := range run.Transcript(t.Context()) {
		expect.NoError(t, err)
		roles = append(roles, message.Role)
	}
	if s.paid.Load() != 5 || s.intercepted.Load() == 0 || !slices.Contains(roles, "tool") {
		t.Errorf("paid $%d, intercepted %d activities, and read %v", s.paid.Load(), s.intercepted.Load(), roles)
	}
}

func TestWorkflowGetsEveryOutcomeAsAResult(t *testing.T) {
	s := newShop(t)
	if result := s.ends(s.order(agent.Request{}), agent.Failed); result.Error.Code != agent.CodeInvalidRequest {
		t.Errorf("a request with no prompt failed with %v", result.Error)
	}

	parent, _ := s.asked()
	expect.NoError(t, s.temporal.CancelWorkflow(t.Context(), parent.GetID(), ""))
	s.ends(parent, agent.Canceled)

	parent, run := s.asked()
	expect.NoError(t, s.temporal.TerminateWorkflow(t.Context(), run.ID(), "", "a test"))
	s.ends(parent, agent.Unknown)

	parent, run = s.asked()
	expect.NoError(t, s.temporal.TerminateWorkflow(t.Context(), parent.GetID(), "", "a test"))
	rig.Result(t, run, agent.Canceled)
}

func TestResetOfTheParentNeverRunsTheAgentAgain(t *testing.T) {
	s := newShop(t)
	parent, run := s.asked()
	parent = s.reset(parent.GetID(), true)
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{Approved: true}))
	s.ends(parent, agent.Succeeded)

	err := s.reset(parent.GetID(), false).Get(t.Context(), nil)
	if err == nil || !strings.Contains(err.Error(), string(agent.CodeIDConflict)) || s.paid.Load() != 500 {
		t.Errorf("paid $%d, and the parent ended with %v", s.paid.Load(), err)
	}
}

func TestEachFiringOfAScheduleIsARunOfItsOwn(t *testing.T) {
	s := newShop(t)
	schedule, err := s.temporal.ScheduleClient().Create(t.Context(), temporalclient.ScheduleOptions{
		ID:               s.queue,
		Spec:             temporalclient.ScheduleSpec{Intervals: []temporalclient.ScheduleIntervalSpec{{Every: time.Second}}},
		RemainingActions: 2,
		Action: &temporalclient.ScheduleWorkflowAction{
			ID:        s.queue,
			Workflow:  agent.WorkflowType,
			TaskQueue: s.queue,
			Args:      []any{agent.Request{Prompt: "pay"}},
		},
	})
	expect.NoError(t, err)
	var fired []temporalclient.ScheduleActionResult
	rig.Eventually(t, "it has fired twice", func() bool {
		described, err := schedule.Describe(t.Context())
		if err == nil {
			fired = described.Info.RecentActions
		}
		return len(fired) == 2
	})
	for _, firing := range fired {
		rig.Result(t, s.reckon.Get(firing.StartWorkflowResult.WorkflowID), agent.Succeeded)
	}
	expect.NoError(t, schedule.Delete(t.Context()))
	if s.paid.Load() != 1000 {
		t.Errorf("two firings paid $%d", s.paid.Load())
	}
}

func TestCommandEditsAnApprovalOnTheRunsQueue(t *testing.T) {
	s := newShop(t)
	parent, run := s.asked()
	f := rig.NewFleet(t, rig.Shared(t), nil)
	for _, c := range []struct {
		arguments string
		status    int
	}{{"", 2}, {`{"dollars":"all"}`, 1}, {`{"dollars":5}`, 0}} {
		p := f.Command("approve", run.ID(), "--arguments", c.arguments)
		if status := p.Wait(t); status != c.status {
			t.Fatalf("%q gave status %d: %s", c.arguments, status, p.Stderr())
		}
	}
	s.ends(parent, agent.Succeeded)
	p := f.Command("transcript", run.ID())
	if p.Wait(t) != 0 || !strings.Contains(p.Stdout(), "A person changed") || s.paid.Load() != 5 {
		t.Errorf("paid $%d, and the transcript is: %s%s", s.paid.Load(), p.Stdout(), p.Stderr())
	}
}

func TestDecisionWithNoWorkerSaysSo(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, rig.Shared(t), nil)
	err := f.Start(agent.Request{Prompt: "go"}).Steer(t.Context(), agent.Steer{Text: "hurry"})
	if !errors.Is(err, client.ErrNoWorker) {
		t.Errorf("got %v, want ErrNoWorker", err)
	}
}
