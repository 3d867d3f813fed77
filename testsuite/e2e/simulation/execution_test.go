//go:build crashpoints

package simulation

import (
	"errors"
	"log/slog"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite/internal/activityenv"
	"github.com/reckon/reckon/workflows"
)

// signalNudge gives the workflow a task, in which it sees what the simulation has changed.
const signalNudge = "simulation.nudge"

var payloads = converter.GetDefaultDataConverter()

func quietSuite() *testsuite.WorkflowTestSuite {
	suite := new(testsuite.WorkflowTestSuite)
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	return suite
}

// event is an entry in an execution's history. Replaying a prefix of them gives the workflow as
// it was, which is what a reset and a restore of Temporal do.
type event struct {
	// ended is the number of an activity that has ended, counted from 1.
	ended  int
	result *commonpb.Payloads
	err    error

	signal  string
	payload *commonpb.Payload
	cancel  bool
	elapsed time.Duration
}

// task is an activity that a workflow has scheduled.
type task struct {
	execution *execution
	number    int
	name      string
	input     *commonpb.Payloads
	options   workflow.ActivityOptions
	scheduled time.Time

	// tries counts the deliveries. current is the one that Temporal waits for, and waitsFrom is
	// since when there has been none.
	tries     int
	current   *delivery
	waitsFrom time.Time
	ending    *event
	over      bool
}

// start is how an execution begins.
type start struct {
	workflowID, first, continues string
	input                        *commonpb.Payloads
	// shortHistory makes the workflow continue as new after its first round.
	shortHistory bool
	// markers are those of the history that it replays, and then its own.
	markers []marker
}

// execution is the real workflow in the SDK's test environment. It moves only when it is given an
// event, and its activities become tasks for the simulation to deliver.
type execution struct {
	interceptor.WorkerInterceptorBase
	start
	id      string
	history []event
	tasks   []*task
	// markersRead counts the side effects so far.
	markersRead int

	env    *testsuite.TestWorkflowEnvironment
	inputs chan func() time.Duration
	idle   chan struct{}

	terminated, closed bool
	result             *agent.Result
	next               *workflow.ContinueAsNewError
	position           wire.RunPosition
}

func newExecution(id string, from start) *execution {
	x := &execution{start: from, id: id, inputs: make(chan func() time.Duration), idle: make(chan struct{})}
	x.env = quietSuite().NewTestWorkflowEnvironment()
	x.env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{x}})
	x.env.SetContinueAsNewSuggested(from.shortHistory)
	workflows.Register(x.env)
	x.env.RegisterDelayedCallback(x.awaitInput, time.Microsecond)
	go func() {
		x.env.ExecuteWorkflow(agent.WorkflowType, activityenv.RawValues(from.input)...)
		x.readResult()
		x.closed = true
		close(x.idle)
	}()
	<-x.idle
	return x
}

// awaitInput runs on a timer, which the environment fires only once the workflow has nothing to do.
func (x *execution) awaitInput() {
	x.idle <- struct{}{}
	elapsed := (<-x.inputs)()
	x.env.RegisterDelayedCallback(x.awaitInput, elapsed+time.Microsecond)
}

// do returns once the workflow has dealt with an input.
func (x *execution) do(input func() (elapsed time.Duration)) {
	if !x.closed {
		x.inputs <- input
		<-x.idle
	}
}

func (x *execution) apply(e event) {
	if x.closed {
		return
	}
	x.history = append(x.history, e)
	x.do(func() time.Duration {
		switch {
		case e.ended > 0:
			x.tasks[e.ended-1].ending = &e
			x.env.SignalWorkflow(signalNudge, nil)
		case e.signal != "":
			x.env.SignalWorkflow(e.signal, converter.NewRawValue(e.payload))
		case e.cancel:
			x.env.CancelWorkflow()
		}
		return e.elapsed
	})
}

func (x *execution) terminate() {
	x.do(func() time.Duration {
		x.position = query[wire.RunPosition](x, wire.QueryPosition)
		x.terminated = true
		x.env.SignalWorkflow(signalNudge, nil)
		return 0
	})
}

func (x *execution) status() (status agent.Status) {
	x.do(func() time.Duration {
		status = query[agent.Status](x, wire.QueryStatus)
		return 0
	})
	return status
}

func (x *execution) readResult() {
	if x.terminated {
		return
	}
	x.position = query[wire.RunPosition](x, wire.QueryPosition)
	if !errors.As(x.env.GetWorkflowError(), &x.next) {
		x.result = query[agent.Status](x, wire.QueryStatus).Result
	}
}

func query[T any](x *execution, name string) (answer T) {
	value, err := x.env.QueryWorkflow(name)
	if err == nil {
		err = value.Get(&answer)
	}
	if err != nil {
		panic(err)
	}
	return answer
}

func (x *execution) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbound{interceptor.WorkflowInboundInterceptorBase{Next: next}, x}
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	x *execution
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return i.Next.Init(&outbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}, i.x})
}

// ExecuteWorkflow runs the workflow on the side, so that it can be terminated.
func (i *inbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (result any, err error) {
	var returned bool
	workflow.Go(ctx, func(ctx workflow.Context) {
		result, err = i.Next.ExecuteWorkflow(ctx, in)
		returned = true
	})
	firm, _ := workflow.NewDisconnectedContext(ctx)
	_ = workflow.Await(firm, func() bool { return returned || i.x.terminated })
	return result, err
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	x *execution
}

func (o *outbound) GetInfo(ctx workflow.Context) *workflow.Info {
	info := *o.Next.GetInfo(ctx)
	info.WorkflowExecution = workflow.Execution{ID: o.x.workflowID, RunID: o.x.id}
	info.FirstRunID = o.x.first
	info.ContinuedExecutionRunID = o.x.continues
	info.TaskQueueName = agent.DefaultTaskQueue
	return &info
}

func (o *outbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	if ctx.Err() != nil {
		settable.SetError(temporal.NewCanceledError())
		return future
	}
	input, err := payloads.ToPayloads(args...)
	if err != nil {
		panic(err)
	}
	t := &task{
		execution: o.x, number: len(o.x.tasks) + 1, name: name, input: input,
		options: workflow.GetActivityOptions(ctx), scheduled: time.Now(), waitsFrom: time.Now(),
	}
	o.x.tasks = append(o.x.tasks, t)
	workflow.Go(ctx, func(ctx workflow.Context) {
		canceled := workflow.Await(ctx, func() bool { return t.ending != nil })
		t.over = true
		switch {
		case canceled != nil:
			settable.SetError(temporal.NewCanceledError())
		case t.ending.err != nil:
			settable.SetError(t.ending.err)
		default:
			settable.SetValue(t.ending.result)
		}
	})
	return future
}
