package memory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/testsuite/internal/activityenv"
)

// tick is the timer on which an environment hands control back. It fires at once if the workflow
// has nothing to do, and after this much real time if a local activity is still under way.
const tick = time.Minute

// start is how an execution begins. All the executions of one workflow share most of it.
type start struct {
	workflowID, name, queue string
	input                   *commonpb.Payloads
	memo                    *commonpb.Memo
	retry                   *temporal.RetryPolicy
	reuse                   enumspb.WorkflowIdReusePolicy
	// deadline ends the whole workflow, and runTimeout one execution. Zero means never.
	deadline   time.Time
	runTimeout time.Duration
	parent     *parent

	firstID, previousID string
	attempt             int32
}

// execution is one run of a workflow.
type execution struct {
	interceptor.WorkerInterceptorBase
	start
	server  *Server
	id      string
	started time.Time

	// env is nil until a worker has taken the execution. backlog is what has arrived by then.
	env     *testsuite.TestWorkflowEnvironment
	info    *workflow.Info
	backlog []func()
	paused  bool // between two attempts
	inputs  chan func()
	idle    chan struct{}
	updates map[string]*update
	serial  int

	cancelRequested bool
	// forced is the status with which it is being closed from outside.
	forced enumspb.WorkflowExecutionStatus
	status enumspb.WorkflowExecutionStatus
	closed time.Time
	result *commonpb.Payloads
	err    error
	// successor continues it, or tries it again.
	successor *execution
}

func (x *execution) open() bool { return x.status == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING }

func (x *execution) identity() workflow.Execution {
	return workflow.Execution{ID: x.workflowID, RunID: x.id}
}

// find returns an execution, the latest if id is empty, or an error that the SDK knows.
func (s *Server) find(workflowID, id string) (*execution, error) {
	x := s.latest[workflowID]
	if x != nil && id == "" {
		return x, nil
	}
	for _, x := range s.executions {
		if x.workflowID == workflowID && x.id == id {
			return x, nil
		}
	}
	return nil, serviceerror.NewNotFound("workflow not found for ID: " + workflowID)
}

var errClosed = serviceerror.NewNotFound("workflow execution already completed")

func (s *Server) findOpen(workflowID, id string) (*execution, error) {
	x, err := s.find(workflowID, id)
	if err == nil && !x.open() {
		return nil, errClosed
	}
	return x, err
}

// admit starts a workflow, unless its id is taken.
func (s *Server) admit(from start) (*execution, error) {
	if s.stopped {
		return nil, serviceerror.NewFailedPrecondition("the test has ended")
	}
	if last := s.latest[from.workflowID]; last != nil {
		succeeded := last.status == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
		barred := from.reuse == enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE ||
			from.reuse == enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY && succeeded
		if last.open() || barred {
			return nil, serviceerror.NewWorkflowExecutionAlreadyStarted("the workflow id "+from.workflowID+" is taken", "", last.id)
		}
	}
	from.attempt = 1
	return s.execute(from, 0), nil
}

// execute makes an execution the latest of its id, to begin after a pause.
func (s *Server) execute(from start, pause time.Duration) *execution {
	x := &execution{
		start:   from,
		server:  s,
		id:      uuid.NewString(),
		started: s.Now(),
		paused:  pause > 0,
		updates: map[string]*update{},
		status:  enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING,
	}
	x.firstID = cmp.Or(x.firstID, x.id)
	s.executions = append(s.executions, x)
	s.latest[x.workflowID] = x
	timeOut := func() { x.force(enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT) }
	if !x.deadline.IsZero() {
		s.after(x, x.deadline.Sub(x.started), timeOut)
	}
	if x.runTimeout > 0 {
		s.after(x, pause+x.runTimeout, timeOut)
	}
	if x.paused {
		s.after(x, pause, func() {
			x.paused = false
			x.begin()
		})
	}
	s.next(x.begin)
	return x
}

// begin runs the workflow's first task, if it has yet to and a worker serves its queue.
func (x *execution) begin() {
	w := x.server.workers[x.queue]
	if x.env != nil || !x.open() || x.paused || w == nil {
		return
	}
	x.inputs = make(chan func())
	x.idle = make(chan struct{})
	x.env = quietSuite().NewTestWorkflowEnvironment()
	x.env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{x}, DeadlockDetectionTimeout: time.Minute})
	x.env.SetStartWorkflowOptions(temporalclient.StartWorkflowOptions{ID: x.workflowID, TaskQueue: x.queue})
	x.env.SetWorkflowRunTimeout(0)
	x.env.SetTestTimeout(2 * tick)
	for _, register := range w.workflows {
		register(x.env)
	}
	for _, register := range w.activities {
		register(x.env) // a workflow may name an activity by its function
	}
	x.env.RegisterDelayedCallback(x.awaitInput, tick)
	go x.serve()
	x.awaitIdle()
	for _, input := range x.backlog {
		x.post(input)
	}
	x.backlog = nil
}

// serve is the goroutine of the execution's environment.
func (x *execution) serve() {
	defer close(x.idle)
	defer func() {
		if cause := recover(); cause != nil { // the environment's way to refuse an unknown type
			x.err = fmt.Errorf("%v", cause)
			x.server.options.Report(fmt.Errorf("the workflow %s cannot run on the task queue %q: %w", x.name, x.queue, x.err))
		}
	}()
	x.env.ExecuteWorkflow(x.name, activityenv.RawValues(x.input)...)
	x.err = errors.Unwrap(x.env.GetWorkflowError())
	// An activity's panic may be the cause of an error, and is no fault of the workflow's.
	if crash, ok := x.err.(*temporal.PanicError); ok { //nolint:errorlint
		x.server.options.Report(fmt.Errorf("the workflow %s panicked: %w\n%s", x.name, crash, crash.StackTrace()))
	}
}

func (x *execution) awaitInput() {
	x.idle <- struct{}{}
	(<-x.inputs)()
	x.env.RegisterDelayedCallback(x.awaitInput, tick)
}

func (x *execution) awaitIdle() {
	if _, running := <-x.idle; !running {
		x.finish()
	}
}

// step runs input in the environment, and returns once the workflow has dealt with it.
func (x *execution) step(input func()) {
	switch {
	case !x.open():
	case x.env == nil:
		x.backlog = append(x.backlog, input)
	default:
		x.inputs <- input
		x.awaitIdle()
	}
}

// post is a step for after the one that may be under way.
func (x *execution) post(input func()) { x.server.next(func() { x.step(input) }) }

func (x *execution) signal(name string, input *commonpb.Payloads) {
	var value any
	if values := activityenv.RawValues(input); len(values) > 0 {
		value = values[0]
	}
	x.step(func() { x.env.SignalWorkflow(name, value) })
}

func (x *execution) cancel() {
	if !x.cancelRequested {
		x.cancelRequested = true
		x.step(func() { x.env.CancelWorkflow() })
	}
}

func (x *execution) terminate() { x.force(enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED) }

// force closes an execution without its say.
func (x *execution) force(status enumspb.WorkflowExecutionStatus) {
	if !x.open() {
		return
	}
	x.forced = status
	if x.env == nil {
		x.finish()
		return
	}
	x.step(func() {})
}

func (x *execution) query(name string, arguments *commonpb.Payloads) (answer *commonpb.Payloads, err error) {
	if x.info == nil {
		return nil, serviceerror.NewWorkflowNotReady("the workflow has not begun")
	}
	ask := func() {
		value, failure := x.env.QueryWorkflow(name, activityenv.RawValues(arguments)...)
		var raw converter.RawValue
		if failure == nil {
			failure = value.Get(&raw)
		}
		if failure != nil {
			err = serviceerror.NewQueryFailed(failure.Error())
			return
		}
		answer, err = payloads.ToPayloads(raw)
	}
	if x.open() {
		x.step(ask)
	} else {
		ask()
	}
	return answer, err
}

func (x *execution) currentMemo() *commonpb.Memo {
	if x.info == nil {
		return x.memo
	}
	return x.info.Memo
}

// finish records how an execution has closed, and sets off what follows from that.
func (x *execution) finish() {
	s := x.server
	x.closed = s.Now()
	x.status = x.closingStatus()
	s.timers = slices.DeleteFunc(s.timers, func(t *timer) bool { return t.owner == x })
	for _, t := range slices.Clone(s.tasks) {
		if t.owner == x {
			t.remove()
		}
	}
	x.closeChildren()
	x.successor = x.succeed()
	if x.successor == nil && x.parent != nil {
		x.reportToParent()
	}
}

func (x *execution) closingStatus() enumspb.WorkflowExecutionStatus {
	_, canceled := errors.AsType[*temporal.CanceledError](x.err)
	switch {
	case x.forced != enumspb.WORKFLOW_EXECUTION_STATUS_UNSPECIFIED:
		return x.forced
	case x.err == nil:
		return enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
	case workflow.IsContinueAsNewError(x.err):
		return enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW
	case canceled && x.cancelRequested:
		return enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED
	default:
		return enumspb.WORKFLOW_EXECUTION_STATUS_FAILED
	}
}

// succeed starts the execution that continues a closed one or tries it again, if there is to be one.
func (x *execution) succeed() *execution {
	from := x.start
	from.previousID = x.id
	from.memo = x.currentMemo()
	if continued, ok := errors.AsType[*workflow.ContinueAsNewError](x.err); ok {
		from.name = continued.WorkflowType.Name
		from.queue = cmp.Or(continued.TaskQueueName, x.queue)
		from.input = continued.Input
		from.attempt = 1
		return x.server.execute(from, continued.BackoffStartInterval)
	}
	if x.status != enumspb.WORKFLOW_EXECUTION_STATUS_FAILED || x.retry == nil {
		return nil
	}
	pause, again := retryAfter(x.retry, x.attempt, x.err)
	if !again {
		return nil
	}
	from.attempt++
	return x.server.execute(from, pause)
}
