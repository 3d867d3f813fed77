package workflows

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ref   = wire.Ref{Key: "key", Store: "store"}
)

const forever = 1000 * time.Hour

// world runs a workflow in skipped time, among stub activities. Unless a test replaces them, they
// admit the run, have the model answer at once, and let every call succeed.
type world struct {
	t   *testing.T
	env *testsuite.TestWorkflowEnvironment
	// opened is what preflight answers.
	opened wire.PreflightOutput
	// away says until when the workers of a host take no task.
	away map[string]time.Duration
	// takes says how long each activity of a name lasts.
	takes map[string]time.Duration

	mutex sync.Mutex
	tasks []task
	memos []agent.Status
	// woken lists the workflows that were sent the signal to wake up.
	woken []string
	// canceled lists those that were asked to stop.
	canceled []string
}

// task is an activity that a workflow has scheduled.
type task struct {
	name    string
	host    string
	at      time.Duration
	options workflow.ActivityOptions
	input   []byte
	marks   []string
}

func newWorld(t *testing.T) *world {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(logs.Temporal(zap.NewNop()))
	w := &world{
		t:      t,
		env:    suite.NewTestWorkflowEnvironment(),
		opened: wire.PreflightOutput{Ref: ref, Timeout: time.Hour},
		away:   map[string]time.Duration{},
		takes:  map[string]time.Duration{},
	}
	w.env.SetStartTime(epoch)
	w.env.SetTestTimeout(time.Minute)
	w.env.SetWorkerOptions(worker.Options{
		DeadlockDetectionTimeout: time.Minute,
		Interceptors:             []interceptor.WorkerInterceptor{&queues{world: w}},
	})
	Register(w.env)
	stub(w, wire.Preflight, func(wire.PreflightInput) (wire.PreflightOutput, error) { return w.opened, nil })
	stub(w, wire.Finish, func(in wire.FinishInput) (agent.Result, error) {
		return policy.Judge(agent.Result{Error: in.Error}), nil
	})
	script(w, wire.AskModel, answer)
	script(w, wire.Receive, wire.ReceiveOutput{})
	script(w, wire.Compact, wire.AskModelOutput{})
	script(w, wire.CallTool, wire.CallToolOutput{})
	script(w, wire.Conclude, wire.ConcludeOutput{})
	script(w, wire.Halt, wire.Marked{})
	script(w, wire.PingHost, wire.None{})
	script(w, wire.Notify, wire.None{})
	script(w, wire.Report, wire.None{})
	script(w, wire.EndedChildren, nil)
	script(w, wire.Decide, accepted)
	stub(w, wire.Inspect, func(in wire.InspectInput) (wire.InspectOutput, error) {
		return wire.InspectOutput{Next: in.Attempt + 1}, nil
	})
	return w
}

var (
	answer   = wire.AskModelOutput{Final: true}
	accepted = wire.DecideOutput{Ack: agent.Ack{Accepted: true}}
	// workerDied is how Temporal reports an activity whose worker has gone.
	workerDied = temporal.NewTimeoutError(enumspb.TIMEOUT_TYPE_HEARTBEAT, nil)
)

// stub serves an activity, one task at a time.
func stub[In, Out any](w *world, op wire.Op[In, Out], serve func(In) (Out, error)) {
	var turn sync.Mutex
	w.env.RegisterActivityWithOptions(func(_ context.Context, in In, _ []string) (Out, error) {
		turn.Lock()
		defer turn.Unlock()
		return serve(in)
	}, activity.RegisterOptions{Name: string(op), DisableAlreadyRegisteredCheck: true})
}

// script has an activity give the outputs in turn, and the last from then on.
func script[In, Out any](w *world, op wire.Op[In, Out], outputs ...Out) {
	stub(w, op, func(In) (Out, error) {
		out := outputs[0]
		if len(outputs) > 1 {
			outputs = outputs[1:]
		}
		return out, nil
	})
}

// failFirst has an activity fail so many times, and then give the zero output.
func failFirst[In, Out any](w *world, op wire.Op[In, Out], times int, failure error) {
	stub(w, op, func(In) (out Out, err error) {
		times--
		if times >= 0 {
			return out, failure
		}
		return out, nil
	})
}

// activityError is an error as the activities give it, of a type that Temporal does not retry.
func activityError(kind string, code agent.Code, mark string) error {
	return temporal.NewNonRetryableApplicationError("it failed", kind, nil, agent.Error{Code: code, Reason: "why"}, wire.Marked{Mark: mark})
}

func effect(index int) wire.Call {
	return wire.Call{Step: 1, Kind: wire.KindTool, Index: index, Tool: "deploy", Class: agent.ClassEffect}
}

func read(index int) wire.Call {
	return wire.Call{Step: 1, Kind: wire.KindTool, Index: index, Tool: "look", Class: agent.ClassRead}
}

// modelCalls has the model make the calls, and then answer.
func (w *world) modelCalls(calls ...wire.Call) {
	script(w, wire.AskModel, wire.AskModelOutput{Calls: calls}, answer)
}

// callWaits has the model make one call, which waits once for a person.
func (w *world) callWaits(pending agent.Pending) {
	w.modelCalls(effect(0))
	script(w, wire.CallTool, wire.CallToolOutput{Pending: &pending}, wire.CallToolOutput{})
}

func (w *world) at(when time.Duration, do func()) { w.env.RegisterDelayedCallback(do, when) }

func (w *world) signalAt(when time.Duration, name string, payload any) {
	w.at(when, func() { w.env.SignalWorkflow(name, payload) })
}

// updateAt returns where the update's answer will be once the workflow has ended.
func updateAt[Out any](w *world, when time.Duration, name string, payload any) *Out {
	out := new(Out)
	w.at(when, func() {
		w.env.UpdateWorkflow(name, fmt.Sprint(name, when), &testsuite.TestUpdateCallback{
			OnAccept: func() {},
			OnReject: func(err error) { w.t.Errorf("%s was rejected: %v", name, err) },
			OnComplete: func(result any, err error) {
				if err != nil {
					w.t.Errorf("%s failed: %v", name, err)
				}
				*out, _ = result.(Out)
			},
		}, payload)
	})
	return out
}

// statusAt returns where the status of that time will be once the workflow has ended.
func (w *world) statusAt(when time.Duration) *agent.Status {
	status := new(agent.Status)
	w.at(when, func() { *status = query[agent.Status](w, wire.QueryStatus) })
	return status
}

func query[T any](w *world, name string) (value T) {
	encoded, err := w.env.QueryWorkflow(name)
	if err == nil {
		err = encoded.Get(&value)
	}
	if err != nil {
		w.t.Errorf("query %s: %v", name, err)
	}
	return value
}

// run takes a run to its end, which must have the code. No code means success.
func (w *world) run(want agent.Code) agent.Result {
	w.t.Helper()
	w.env.ExecuteWorkflow(agent.WorkflowType, agent.Request{Prompt: "Go."}, nil)
	return w.ended(want)
}

// runUntilContinued takes a run to the end of its first execution, and returns what that hands on.
func (w *world) runUntilContinued() (from carried) {
	w.t.Helper()
	w.env.ExecuteWorkflow(agent.WorkflowType, agent.Request{Prompt: "Go."}, nil)
	continued, ok := errors.AsType[*workflow.ContinueAsNewError](w.env.GetWorkflowError())
	if !ok {
		w.t.Fatalf("it ended with %v", w.env.GetWorkflowError())
	}
	if err := converter.GetDefaultDataConverter().FromPayload(continued.Input.GetPayloads()[1], &from); err != nil {
		w.t.Fatal(err)
	}
	return from
}

func (w *world) ended(want agent.Code) agent.Result {
	w.t.Helper()
	err := w.env.GetWorkflowError()
	result := query[agent.Status](w, wire.QueryStatus).Result
	if result == nil {
		w.t.Fatalf("the run has no result, after %s: %v", w.story(), err)
	}
	var got agent.Code
	if result.Error != nil {
		got = result.Error.Code
	}
	if got != want || (err == nil) != (want == "") {
		w.t.Fatalf("the run ended with %v and its workflow with %v, after %s; want %q", result.Error, err, w.story(), want)
	}
	return *result
}

func (w *world) elapsed() time.Duration { return w.env.Now().Sub(epoch) }

// story lists the activities in the order in which they were scheduled, each with its host.
func (w *world) story() string {
	var names []string
	for _, task := range w.tasks {
		names = append(names, strings.TrimSuffix(task.name+"@"+task.host, "@"))
	}
	return strings.Join(names, " ")
}

func tasksOf[In, Out any](w *world, op wire.Op[In, Out]) []task {
	return slices.DeleteFunc(slices.Clone(w.tasks), func(task task) bool { return task.name != string(op) })
}

func timesOf[In, Out any](w *world, op wire.Op[In, Out]) (times []time.Duration) {
	for _, task := range tasksOf(w, op) {
		times = append(times, task.at)
	}
	return times
}

func inputsOf[In, Out any](w *world, op wire.Op[In, Out]) (inputs []In) {
	for _, task := range tasksOf(w, op) {
		var in In
		if err := json.Unmarshal(task.input, &in); err != nil {
			w.t.Fatal(err)
		}
		inputs = append(inputs, in)
	}
	return inputs
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// queues adds what the test environment lacks: task queues that nobody serves, and activities
// that take skipped time. It also keeps the world's records.
type queues struct {
	interceptor.WorkerInterceptorBase
	world *world
}

func (q *queues) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	in := &inbound{world: q.world}
	in.Next = next
	return in
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	world *world
}

func (in *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	out := &outbound{world: in.world}
	out.Next = next
	return in.Next.Init(out)
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	world *world
}

func (o *outbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	scheduled := task{name: name, at: workflow.Now(ctx).Sub(epoch), options: workflow.GetActivityOptions(ctx)}
	_, scheduled.host, _ = strings.Cut(scheduled.options.TaskQueue, "@")
	scheduled.input, _ = json.Marshal(args[0]) // inputsOf fails on what did not encode
	if len(args) > 1 {
		scheduled.marks = args[1].([]string)
	}
	o.world.mutex.Lock()
	o.world.tasks = append(o.world.tasks, scheduled)
	o.world.mutex.Unlock()

	future, outcome := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		if err := o.world.delay(ctx, scheduled); err != nil {
			outcome.SetError(err)
			return
		}
		// The environment measures heartbeats in real time, and stubs send none.
		outcome.Chain(o.Next.ExecuteActivity(workflow.WithHeartbeatTimeout(ctx, 0), name, args...))
	})
	return future
}

func (w *world) delay(ctx workflow.Context, scheduled task) error {
	wait := max(w.away[scheduled.host]-scheduled.at, 0)
	patience := scheduled.options.ScheduleToStartTimeout
	if patience == 0 || wait <= patience {
		return errors.Join(workflow.Sleep(ctx, wait+w.takes[scheduled.name]), ctx.Err())
	}
	if err := workflow.Sleep(ctx, patience); err != nil {
		return err
	}
	return temporal.NewTimeoutError(enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START, nil)
}

func (o *outbound) UpsertMemo(ctx workflow.Context, memo map[string]any) error {
	o.world.memos = append(o.world.memos, memo[wire.MemoStatus].(agent.Status))
	return o.Next.UpsertMemo(ctx, memo)
}

func (o *outbound) SignalExternalWorkflow(ctx workflow.Context, id, execution, name string, payload any) workflow.Future {
	if name != wire.SignalWake {
		return o.Next.SignalExternalWorkflow(ctx, id, execution, name, payload)
	}
	o.world.woken = append(o.world.woken, id)
	future, outcome := workflow.NewFuture(ctx)
	outcome.SetError(errors.New("the workflow has closed"))
	return future
}

// RequestCancelExternalWorkflow only records, since the environment ends a canceled child at once.
func (o *outbound) RequestCancelExternalWorkflow(ctx workflow.Context, id, _ string) workflow.Future {
	o.world.canceled = append(o.world.canceled, id)
	future, outcome := workflow.NewFuture(ctx)
	outcome.SetValue(nil)
	return future
}
