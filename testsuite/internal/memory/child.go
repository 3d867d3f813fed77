package memory

import (
	"cmp"
	"errors"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	"go.temporal.io/sdk/internalbindings"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// parent is a child's tie to the execution that started it.
type parent struct {
	execution *execution
	onClose   enumspb.ParentClosePolicy
	deliver   internalbindings.ResultHandler
}

// ExecuteChildWorkflow lets the SDK make the future, since a selector takes no other, and gives the
// SDK the server as the place in which to start the child.
func (o *outbound) ExecuteChildWorkflow(ctx workflow.Context, name string, arguments ...any) workflow.ChildWorkflowFuture {
	options := workflow.GetChildWorkflowOptions(ctx)
	options.WorkflowID = cmp.Or(options.WorkflowID, o.x.id+"_"+o.x.nextSerial())
	return o.Next.ExecuteChildWorkflow(childContext{workflow.WithChildOptions(ctx, options), o.x}, name, arguments...)
}

type childContext struct {
	workflow.Context
	x *execution
}

func (c childContext) Value(key any) any {
	value := c.Context.Value(key)
	if env, ok := value.(internalbindings.WorkflowEnvironment); ok {
		return childStarter{env, c.x}
	}
	return value
}

type childStarter struct {
	internalbindings.WorkflowEnvironment
	x *execution
}

func (c childStarter) ExecuteChildWorkflow(params internalbindings.ExecuteWorkflowParams, deliver internalbindings.ResultHandler, started func(workflow.Execution, error)) {
	s := c.x.server
	from := start{
		workflowID: params.WorkflowID,
		name:       params.WorkflowType.Name,
		queue:      cmp.Or(params.TaskQueueName, c.x.queue),
		input:      params.Input,
		memo:       &commonpb.Memo{Fields: map[string]*commonpb.Payload{}},
		retry:      retryPolicy(params.RetryPolicy),
		reuse:      params.WorkflowIDReusePolicy,
		deadline:   s.deadlineIn(params.WorkflowExecutionTimeout),
		runTimeout: params.WorkflowRunTimeout,
		parent:     &parent{execution: c.x, onClose: params.ParentClosePolicy, deliver: deliver},
	}
	for name, value := range params.Memo {
		encoded, err := payloads.ToPayload(value)
		if err != nil {
			panic(err) // it fails the workflow's task
		}
		from.memo.Fields[name] = encoded
	}
	s.next(func() {
		if !c.x.open() {
			return
		}
		child, err := s.admit(from)
		if err == nil {
			c.x.step(func() { started(child.identity(), nil) })
			return
		}
		c.x.step(func() {
			taken := new(temporal.ChildWorkflowExecutionAlreadyStartedError)
			started(workflow.Execution{}, taken)
			deliver(nil, taken)
		})
	})
}

func (c childStarter) RequestCancelChildWorkflow(_, workflowID string) {
	s := c.x.server
	s.next(func() {
		if child, err := s.findOpen(workflowID, ""); err == nil {
			child.cancel()
		}
	})
}

func (x *execution) closeChildren() {
	for _, child := range x.server.executions {
		if child.parent == nil || child.parent.execution != x {
			continue
		}
		switch child.parent.onClose {
		case enumspb.PARENT_CLOSE_POLICY_ABANDON:
		case enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL:
			x.server.next(child.cancel)
		default:
			x.server.next(child.terminate)
		}
	}
}

func (x *execution) reportToParent() {
	var err error
	if x.status != enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED {
		err = failures.FailureToError(&failurepb.Failure{
			Message: "child workflow execution error",
			Cause:   x.failure(),
			FailureInfo: &failurepb.Failure_ChildWorkflowExecutionFailureInfo{ChildWorkflowExecutionFailureInfo: &failurepb.ChildWorkflowExecutionFailureInfo{
				Namespace:         namespace,
				WorkflowExecution: x.reference(),
				WorkflowType:      &commonpb.WorkflowType{Name: x.name},
			}},
		})
	}
	x.parent.execution.post(func() { x.parent.deliver(x.result, err) })
}

// failure says why an execution did not complete.
func (x *execution) failure() *failurepb.Failure {
	switch x.status {
	case enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED:
		return &failurepb.Failure{
			Message:     "terminated",
			FailureInfo: &failurepb.Failure_TerminatedFailureInfo{TerminatedFailureInfo: new(failurepb.TerminatedFailureInfo)},
		}
	case enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
		return failures.ErrorToFailure(timeout(enumspb.TIMEOUT_TYPE_START_TO_CLOSE))
	case enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED:
		canceled, _ := errors.AsType[*temporal.CanceledError](x.err)
		return failures.ErrorToFailure(canceled)
	default:
		return failures.ErrorToFailure(x.err)
	}
}
