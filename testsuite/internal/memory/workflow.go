package memory

import (
	"cmp"
	"strconv"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/protobuf/proto"
)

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

// ExecuteWorkflow runs the workflow on the side, so that it can be closed from outside.
func (i *inbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	x := i.x
	x.introduce(workflow.GetInfo(ctx))
	var result any
	var err error
	var returned bool
	workflow.Go(ctx, func(ctx workflow.Context) {
		result, err = i.Next.ExecuteWorkflow(ctx, in)
		returned = true
	})
	firm, _ := workflow.NewDisconnectedContext(ctx)
	_ = workflow.Await(firm, func() bool { return returned || x.forced != enumspb.WORKFLOW_EXECUTION_STATUS_UNSPECIFIED })
	if !returned {
		return nil, nil
	}
	if err == nil && result != nil {
		x.result, err = payloads.ToPayloads(result)
	}
	return nil, err
}

// introduce fills in what the environment cannot be told. The environment keeps the memo there.
func (x *execution) introduce(info *workflow.Info) {
	x.info = info
	info.Namespace = namespace
	info.WorkflowExecution = x.identity()
	info.FirstRunID = x.firstID
	info.OriginalRunID = x.id
	info.ContinuedExecutionRunID = x.previousID
	info.WorkflowStartTime = x.started
	info.Attempt = x.attempt
	info.RetryPolicy = x.retry
	info.Memo = proto.CloneOf(x.memo)
	if x.parent != nil {
		info.ParentWorkflowNamespace = namespace
		info.ParentWorkflowExecution = new(x.parent.execution.identity())
	}
}

// outbound gives the server what a workflow would send to Temporal.
type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	x *execution
}

func (x *execution) nextSerial() string {
	x.serial++
	return strconv.Itoa(x.serial)
}

// onCancel calls undo if ctx is canceled before the future is ready.
func onCancel(ctx workflow.Context, future workflow.Future, undo func()) {
	workflow.Go(ctx, func(ctx workflow.Context) {
		if workflow.Await(ctx, future.IsReady) != nil && !future.IsReady() {
			undo()
		}
	})
}

func (o *outbound) Now(workflow.Context) time.Time { return o.x.server.Now() }

func (o *outbound) NewTimer(ctx workflow.Context, length time.Duration) workflow.Future {
	return o.NewTimerWithOptions(ctx, length, workflow.TimerOptions{})
}

// NewTimerWithOptions also serves Sleep and the awaits that have a timeout.
func (o *outbound) NewTimerWithOptions(ctx workflow.Context, length time.Duration, _ workflow.TimerOptions) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	if length <= 0 {
		settable.Set(nil, nil)
		return future
	}
	s := o.x.server
	set := s.after(o.x, length, func() { o.x.step(func() { settable.Set(nil, nil) }) })
	onCancel(ctx, future, func() {
		s.stopTimers(set)
		settable.SetError(temporal.NewCanceledError())
	})
	return future
}

func (o *outbound) ExecuteActivity(ctx workflow.Context, name string, arguments ...any) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	input, err := payloads.ToPayloads(arguments...)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		settable.SetError(err)
		return future
	}
	options := workflow.GetActivityOptions(ctx)
	options.TaskQueue = cmp.Or(options.TaskQueue, o.x.queue)
	t := &task{owner: o.x, id: cmp.Or(options.ActivityID, o.x.nextSerial()), name: name, input: input, options: options}
	t.deliver = func(result *commonpb.Payloads, err error) {
		if !future.IsReady() { // a cancel can cross the result
			settable.Set(result, err)
		}
	}
	o.x.server.schedule(t)
	onCancel(ctx, future, t.cancel)
	return future
}

func (o *outbound) SignalExternalWorkflow(ctx workflow.Context, workflowID, id, name string, argument any) workflow.Future {
	input, err := payloads.ToPayloads(argument)
	if err != nil {
		future, settable := workflow.NewFuture(ctx)
		settable.SetError(err)
		return future
	}
	return o.reach(ctx, workflowID, id, func(other *execution) { other.signal(name, input) })
}

func (o *outbound) SignalChildWorkflow(ctx workflow.Context, workflowID, name string, argument any) workflow.Future {
	return o.SignalExternalWorkflow(ctx, workflowID, "", name, argument)
}

func (o *outbound) RequestCancelExternalWorkflow(ctx workflow.Context, workflowID, id string) workflow.Future {
	return o.reach(ctx, workflowID, id, (*execution).cancel)
}

// reach does something to another workflow. The future fails if that one is not open.
func (o *outbound) reach(ctx workflow.Context, workflowID, id string, do func(*execution)) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	s := o.x.server
	s.next(func() {
		other, err := s.findOpen(workflowID, id)
		if err == nil {
			do(other)
		} else {
			err = new(temporal.UnknownExternalWorkflowExecutionError)
		}
		o.x.post(func() { settable.Set(nil, err) })
	})
	return future
}
