package memory

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

func (x *execution) reference() *commonpb.WorkflowExecution {
	return &commonpb.WorkflowExecution{WorkflowId: x.workflowID, RunId: x.id}
}

func (x *execution) describe() *workflowpb.WorkflowExecutionInfo {
	info := &workflowpb.WorkflowExecutionInfo{
		Execution:  x.reference(),
		FirstRunId: x.firstID,
		Type:       &commonpb.WorkflowType{Name: x.name},
		TaskQueue:  x.queue,
		Status:     x.status,
		StartTime:  timestamppb.New(x.started),
		Memo:       proto.CloneOf(x.currentMemo()),
	}
	if !x.open() {
		info.CloseTime = timestamppb.New(x.closed)
	}
	if x.parent != nil {
		info.ParentExecution = x.parent.execution.reference()
	}
	return info
}

func (s *Server) describeWorkflow(r *workflowservice.DescribeWorkflowExecutionRequest) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	x, err := s.find(r.GetExecution().GetWorkflowId(), r.GetExecution().GetRunId())
	if err != nil {
		return nil, err
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{
		WorkflowExecutionInfo: x.describe(),
		ExecutionConfig:       &workflowpb.WorkflowExecutionConfig{TaskQueue: &taskqueuepb.TaskQueue{Name: x.queue}},
	}, nil
}

// describeQueue stamps its poller with the real time, which is what a client compares it with.
func (s *Server) describeQueue(r *workflowservice.DescribeTaskQueueRequest) (*workflowservice.DescribeTaskQueueResponse, error) {
	response := new(workflowservice.DescribeTaskQueueResponse)
	if s.workers[r.GetTaskQueue().GetName()] != nil {
		response.Pollers = []*taskqueuepb.PollerInfo{{Identity: "memory", LastAccessTime: timestamppb.Now()}}
	}
	return response, nil
}

var comparison = regexp.MustCompile(`^(WorkflowType|WorkflowId|TaskQueue|ExecutionStatus) (!?=) '([^']*)'$`)

// listWorkflows refuses other queries as a namespace does that lacks their search attributes.
func (s *Server) listWorkflows(r *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	matching := slices.Clone(s.executions)
	for clause := range strings.SplitSeq(r.GetQuery(), " AND ") {
		parts := comparison.FindStringSubmatch(clause)
		if clause == "" {
			continue
		}
		if since, isTime := strings.CutPrefix(clause, "CloseTime > "); isTime {
			after, err := time.Parse("'"+time.RFC3339+"'", since)
			if err != nil {
				return nil, serviceerror.NewInvalidArgument(err.Error())
			}
			matching = slices.DeleteFunc(matching, func(x *execution) bool { return !x.describe().GetCloseTime().AsTime().After(after) })
			continue
		}
		if parts == nil {
			return nil, serviceerror.NewInvalidArgument("without a Temporal server, a query can only compare WorkflowType, WorkflowId, TaskQueue and ExecutionStatus")
		}
		matching = slices.DeleteFunc(matching, func(x *execution) bool {
			fields := map[string]string{"WorkflowType": x.name, "WorkflowId": x.workflowID, "TaskQueue": x.queue, "ExecutionStatus": x.status.String()}
			return (fields[parts[1]] == parts[3]) != (parts[2] == "=")
		})
	}
	response := new(workflowservice.ListWorkflowExecutionsResponse)
	for _, x := range slices.Backward(matching) {
		response.Executions = append(response.Executions, x.describe())
	}
	return response, nil
}

// history has an execution's first event and its last, and none between.
func (s *Server) history(ctx context.Context, r *workflowservice.GetWorkflowExecutionHistoryRequest) (*workflowservice.GetWorkflowExecutionHistoryResponse, error) {
	var x *execution
	var err error
	s.look(func() { x, err = s.find(r.GetExecution().GetWorkflowId(), r.GetExecution().GetRunId()) })
	if err != nil {
		return nil, err
	}
	onlyLast := r.GetHistoryEventFilterType() == enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT || len(r.GetNextPageToken()) > 0
	if r.GetWaitNewEvent() && onlyLast {
		if err := s.poll(ctx, func() bool { return !x.open() }); err != nil {
			return nil, err
		}
	}
	response := &workflowservice.GetWorkflowExecutionHistoryResponse{History: new(historypb.History)}
	s.look(func() {
		if !onlyLast {
			response.History.Events = append(response.History.Events, x.firstEvent())
		}
		if !x.open() {
			response.History.Events = append(response.History.Events, x.lastEvent())
		} else if r.GetWaitNewEvent() {
			response.NextPageToken = []byte("last")
		}
	})
	return response, nil
}

func (x *execution) firstEvent() *historypb.HistoryEvent {
	return &historypb.HistoryEvent{
		EventId:   1,
		EventTime: timestamppb.New(x.started),
		EventType: enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED,
		Attributes: &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{
			WorkflowExecutionStartedEventAttributes: &historypb.WorkflowExecutionStartedEventAttributes{
				WorkflowType:            &commonpb.WorkflowType{Name: x.name},
				TaskQueue:               &taskqueuepb.TaskQueue{Name: x.queue},
				Input:                   x.input,
				Memo:                    x.memo,
				Attempt:                 x.attempt,
				FirstExecutionRunId:     x.firstID,
				ContinuedExecutionRunId: x.previousID,
			},
		},
	}
}

func (x *execution) lastEvent() *historypb.HistoryEvent {
	event := &historypb.HistoryEvent{EventId: 2, EventTime: timestamppb.New(x.closed)}
	var next string
	if x.successor != nil {
		next = x.successor.id
	}
	switch x.status {
	case enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		event.EventType = enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED
		event.Attributes = &historypb.HistoryEvent_WorkflowExecutionCompletedEventAttributes{
			WorkflowExecutionCompletedEventAttributes: &historypb.WorkflowExecutionCompletedEventAttributes{Result: x.result},
		}
	case enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		event.EventType = enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW
		event.Attributes = &historypb.HistoryEvent_WorkflowExecutionContinuedAsNewEventAttributes{
			WorkflowExecutionContinuedAsNewEventAttributes: &historypb.WorkflowExecutionContinuedAsNewEventAttributes{NewExecutionRunId: next},
		}
	case enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED:
		event.EventType = enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED
		event.Attributes = &historypb.HistoryEvent_WorkflowExecutionCanceledEventAttributes{
			WorkflowExecutionCanceledEventAttributes: &historypb.WorkflowExecutionCanceledEventAttributes{Details: x.failure().GetCanceledFailureInfo().GetDetails()},
		}
	case enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED:
		event.EventType = enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED
		event.Attributes = &historypb.HistoryEvent_WorkflowExecutionTerminatedEventAttributes{
			WorkflowExecutionTerminatedEventAttributes: new(historypb.WorkflowExecutionTerminatedEventAttributes),
		}
	case enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
		event.EventType = enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT
		event.Attributes = &historypb.HistoryEvent_WorkflowExecutionTimedOutEventAttributes{
			WorkflowExecutionTimedOutEventAttributes: new(historypb.WorkflowExecutionTimedOutEventAttributes),
		}
	default:
		event.EventType = enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED
		event.Attributes = &historypb.HistoryEvent_WorkflowExecutionFailedEventAttributes{
			WorkflowExecutionFailedEventAttributes: &historypb.WorkflowExecutionFailedEventAttributes{Failure: x.failure(), NewExecutionRunId: next},
		}
	}
	return event
}
