package testsuite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"google.golang.org/grpc"
)

// cleanupPatience bounds each call of the cleanup, since the server may be gone by then.
const cleanupPatience = 5 * time.Second

// startedWorkflows notes the workflows of a [Harness] as they pass through its connection. A list
// would lag, and on a shared task queue would have other people's.
type startedWorkflows struct {
	// ownQueue says that nothing else uses the task queue, so all that the worker serves is the test's.
	ownQueue bool

	mutex sync.Mutex
	// ids says of each whether it is surely the test's. A child's id may turn out to be taken.
	ids map[string]bool
}

func (s *startedWorkflows) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if task, ok := request.(*workflowservice.RespondWorkflowTaskCompletedRequest); ok {
		for _, command := range task.GetCommands() {
			s.note(command.GetStartChildWorkflowExecutionCommandAttributes().GetWorkflowId(), false)
		}
	}
	if err != nil {
		return err
	}
	switch r := reply.(type) {
	case *workflowservice.StartWorkflowExecutionResponse:
		s.note(request.(*workflowservice.StartWorkflowExecutionRequest).GetWorkflowId(), r.GetStarted())
	case *workflowservice.SignalWithStartWorkflowExecutionResponse:
		s.note(request.(*workflowservice.SignalWithStartWorkflowExecutionRequest).GetWorkflowId(), r.GetStarted())
	case *workflowservice.ExecuteMultiOperationResponse:
		operations := request.(*workflowservice.ExecuteMultiOperationRequest).GetOperations()
		for i, response := range r.GetResponses() {
			s.note(operations[i].GetStartWorkflow().GetWorkflowId(), response.GetStartWorkflow().GetStarted())
		}
	case *workflowservice.PollWorkflowTaskQueueResponse:
		s.note(r.GetWorkflowExecution().GetWorkflowId(), s.ownQueue)
	}
	return nil
}

func (s *startedWorkflows) note(id string, surely bool) {
	if id != "" {
		s.ids[id] = s.ids[id] || surely
	}
}

// terminate ends those that are open, and their descendants among the rest.
func (s *startedWorkflows) terminate(temporal temporalclient.Client) error {
	s.mutex.Lock()
	ids := maps.Clone(s.ids)
	s.mutex.Unlock()
	for id, surely := range ids {
		if err := terminateIfOurs(temporal, id, surely, ids); err != nil {
			return fmt.Errorf("terminate the workflow %s: %w", id, err)
		}
	}
	return nil
}

func terminateIfOurs(temporal temporalclient.Client, id string, surely bool, ids map[string]bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupPatience)
	defer cancel()
	if !surely {
		described, err := temporal.DescribeWorkflowExecution(ctx, id, "")
		info := described.GetWorkflowExecutionInfo()
		descends := ids[info.GetRootExecution().GetWorkflowId()] || ids[info.GetParentExecution().GetWorkflowId()]
		if err != nil || !descends || info.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
			return ignoreNotFound(err)
		}
	}
	return ignoreNotFound(temporal.TerminateWorkflow(ctx, id, "", "the test has ended"))
}

func ignoreNotFound(err error) error {
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return nil
	}
	return err
}
