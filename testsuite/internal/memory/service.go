package memory

import (
	"context"
	"errors"
	"path"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// longPoll is how long a call waits before it tells the SDK to ask again.
const longPoll = 20 * time.Second

// Connect returns a client of the SDK's. No call of its reaches a network.
func (s *Server) Connect() (temporalclient.Client, error) {
	return temporalclient.NewLazyClient(temporalclient.Options{
		HostPort:          "passthrough:///memory",
		Namespace:         namespace,
		Logger:            silence,
		ConnectionOptions: temporalclient.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(s.intercept)}},
	})
}

func (s *Server) intercept(ctx context.Context, method string, request, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
	var response proto.Message
	err := ctx.Err()
	if err == nil {
		response, err = s.answer(ctx, method, request)
	}
	switch {
	case err == nil:
		proto.Merge(reply.(proto.Message), response)
		return nil
	case errors.Is(err, ctx.Err()):
		return status.FromContextError(err).Err()
	default:
		return serviceerror.ToStatus(err).Err()
	}
}

func (s *Server) answer(ctx context.Context, method string, request any) (proto.Message, error) {
	switch r := request.(type) {
	case *workflowservice.GetSystemInfoRequest:
		return new(workflowservice.GetSystemInfoResponse), nil
	case *workflowservice.StartWorkflowExecutionRequest:
		return changing(s, r, s.startWorkflow)
	case *workflowservice.SignalWithStartWorkflowExecutionRequest:
		return changing(s, r, s.signalWithStart)
	case *workflowservice.SignalWorkflowExecutionRequest:
		signal := func(x *execution) { x.signal(r.GetSignalName(), r.GetInput()) }
		return new(workflowservice.SignalWorkflowExecutionResponse), s.withOpen(r.GetWorkflowExecution(), signal)
	case *workflowservice.RequestCancelWorkflowExecutionRequest:
		return new(workflowservice.RequestCancelWorkflowExecutionResponse), s.withOpen(r.GetWorkflowExecution(), (*execution).cancel)
	case *workflowservice.TerminateWorkflowExecutionRequest:
		return new(workflowservice.TerminateWorkflowExecutionResponse), s.withOpen(r.GetWorkflowExecution(), (*execution).terminate)
	case *workflowservice.QueryWorkflowRequest:
		return changing(s, r, s.queryWorkflow)
	case *workflowservice.UpdateWorkflowExecutionRequest:
		return s.updateWorkflow(ctx, r)
	case *workflowservice.PollWorkflowExecutionUpdateRequest:
		return s.pollUpdate(ctx, r)
	case *workflowservice.ExecuteMultiOperationRequest:
		return s.updateWithStart(ctx, r)
	case *workflowservice.DescribeWorkflowExecutionRequest:
		return changing(s, r, s.describeWorkflow)
	case *workflowservice.ListWorkflowExecutionsRequest:
		return changing(s, r, s.listWorkflows)
	case *workflowservice.DescribeTaskQueueRequest:
		return changing(s, r, s.describeQueue)
	case *workflowservice.GetWorkflowExecutionHistoryRequest:
		return s.history(ctx, r)
	}
	return nil, serviceerror.NewUnimplemented(path.Base(method) + " needs a Temporal server; use testsuite.NewHarness")
}

// changing serves a call that does not wait.
func changing[In, Out any](s *Server, request In, serve func(In) (Out, error)) (response Out, err error) {
	s.change(func() { response, err = serve(request) })
	return response, err
}

func (s *Server) withOpen(named *commonpb.WorkflowExecution, do func(*execution)) (err error) {
	s.change(func() {
		var x *execution
		x, err = s.findOpen(named.GetWorkflowId(), named.GetRunId())
		if err == nil {
			do(x)
		}
	})
	return err
}

// poll is [Server.await] for a long poll, which ends in no error if it has only lasted its time.
func (s *Server) poll(ctx context.Context, holds func() bool) error {
	polling, stop := context.WithTimeout(ctx, longPoll)
	defer stop()
	if s.await(polling, holds) != nil {
		return ctx.Err()
	}
	return nil
}

func (s *Server) deadlineIn(limit time.Duration) time.Time {
	if limit <= 0 {
		return time.Time{}
	}
	return s.Now().Add(limit)
}

func retryPolicy(p *commonpb.RetryPolicy) *temporal.RetryPolicy {
	if p == nil {
		return nil
	}
	return &temporal.RetryPolicy{
		InitialInterval:        p.GetInitialInterval().AsDuration(),
		BackoffCoefficient:     p.GetBackoffCoefficient(),
		MaximumInterval:        p.GetMaximumInterval().AsDuration(),
		MaximumAttempts:        p.GetMaximumAttempts(),
		NonRetryableErrorTypes: p.GetNonRetryableErrorTypes(),
	}
}

func (s *Server) startWorkflow(r *workflowservice.StartWorkflowExecutionRequest) (*workflowservice.StartWorkflowExecutionResponse, error) {
	if r.GetCronSchedule() != "" || r.GetWorkflowStartDelay().AsDuration() > 0 {
		return nil, serviceerror.NewUnimplemented("a cron schedule or a start delay needs a Temporal server; use testsuite.NewHarness")
	}
	if running, err := s.findOpen(r.GetWorkflowId(), ""); err == nil {
		switch r.GetWorkflowIdConflictPolicy() {
		case enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING:
			return &workflowservice.StartWorkflowExecutionResponse{RunId: running.id}, nil
		case enumspb.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING:
			running.terminate()
		}
	}
	x, err := s.admit(start{
		workflowID: r.GetWorkflowId(),
		name:       r.GetWorkflowType().GetName(),
		queue:      r.GetTaskQueue().GetName(),
		input:      r.GetInput(),
		memo:       r.GetMemo(),
		retry:      retryPolicy(r.GetRetryPolicy()),
		reuse:      r.GetWorkflowIdReusePolicy(),
		deadline:   s.deadlineIn(r.GetWorkflowExecutionTimeout().AsDuration()),
		runTimeout: r.GetWorkflowRunTimeout().AsDuration(),
	})
	if err != nil {
		return nil, err
	}
	return &workflowservice.StartWorkflowExecutionResponse{RunId: x.id, Started: true}, nil
}

func (s *Server) signalWithStart(r *workflowservice.SignalWithStartWorkflowExecutionRequest) (*workflowservice.SignalWithStartWorkflowExecutionResponse, error) {
	started, err := s.startWorkflow(&workflowservice.StartWorkflowExecutionRequest{
		WorkflowId:               r.GetWorkflowId(),
		WorkflowType:             r.GetWorkflowType(),
		TaskQueue:                r.GetTaskQueue(),
		Input:                    r.GetInput(),
		Memo:                     r.GetMemo(),
		RetryPolicy:              r.GetRetryPolicy(),
		WorkflowIdReusePolicy:    r.GetWorkflowIdReusePolicy(),
		WorkflowIdConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		WorkflowExecutionTimeout: r.GetWorkflowExecutionTimeout(),
		WorkflowRunTimeout:       r.GetWorkflowRunTimeout(),
		WorkflowStartDelay:       r.GetWorkflowStartDelay(),
		CronSchedule:             r.GetCronSchedule(),
	})
	if err != nil {
		return nil, err
	}
	s.latest[r.GetWorkflowId()].signal(r.GetSignalName(), r.GetSignalInput())
	return &workflowservice.SignalWithStartWorkflowExecutionResponse{RunId: started.GetRunId(), Started: started.GetStarted()}, nil
}

func (s *Server) queryWorkflow(r *workflowservice.QueryWorkflowRequest) (*workflowservice.QueryWorkflowResponse, error) {
	x, err := s.find(r.GetExecution().GetWorkflowId(), r.GetExecution().GetRunId())
	if err != nil {
		return nil, err
	}
	answer, err := x.query(r.GetQuery().GetQueryType(), r.GetQuery().GetQueryArgs())
	return &workflowservice.QueryWorkflowResponse{QueryResult: answer}, err
}
