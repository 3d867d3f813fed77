package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

const (
	open       = enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
	completed  = enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
	failed     = enumspb.WORKFLOW_EXECUTION_STATUS_FAILED
	terminated = enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED
)

var errMissing = serviceerror.NewNotFound("no such workflow")

// server stands in for a Temporal connection, in memory and in skipped time.
type server struct {
	temporalclient.Client
	t *testing.T

	mutex sync.Mutex
	// runs are listed in this order.
	runs []*execution
	// unserved means that no worker polls, and unindexed that the search attributes are missing.
	unserved  bool
	unindexed bool
	// idle is one queue that no worker polls, and died is when its worker was killed, if that was lately.
	idle string
	died time.Time
	// ack answers each decision on an open run.
	ack agent.Ack
	// started sees each new run.
	started      func(*execution)
	terminateErr error
	console      map[string]func(inquiry any) (any, error)
	// changes lists what the client has asked to be done, and consoles the workflow of each inquiry.
	changes  []string
	consoles []string
	queries  []string
}

type execution struct {
	id     string
	kind   string
	queue  string
	status enumspb.WorkflowExecutionStatus
	scope  agent.Scope
	memo   *agent.Status
	input  []any
	// closed ends a wait for the result. The workflow's error follows from the result, unless it has none.
	closed chan struct{}
	result agent.Result
}

func withServer(t *testing.T, test func(t *testing.T, s *server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		test(t, &server{t: t, ack: agent.Ack{Accepted: true}, console: map[string]func(any) (any, error){}})
	})
}

func (s *server) add(id string, status enumspb.WorkflowExecutionStatus, memo *agent.Status) *execution {
	run := &execution{id: id, kind: agent.WorkflowType, status: status, memo: memo, closed: make(chan struct{})}
	if memo != nil {
		run.scope = memo.Scope
	}
	if status != open {
		close(run.closed)
	}
	s.runs = append(s.runs, run)
	return run
}

// succeedAfter closes a run's workflow in the background.
func (s *server) succeedAfter(wait time.Duration, run *execution) {
	time.AfterFunc(wait, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		run.status = completed
		run.result = agent.Result{Outcome: agent.Succeeded, Text: "the answer"}
		close(run.closed)
	})
}

// serve answers an operation of the console. An *agent.Error is a refusal.
func serve[In, Out any](s *server, op wire.ConsoleOp[In, Out], answer func(In) (Out, error)) {
	s.console[string(op)] = func(inquiry any) (any, error) {
		out, err := answer(inquiry.(wire.Inquiry[In]).Input)
		if refusal, ok := errors.AsType[*agent.Error](err); ok {
			return wire.Response[Out]{Refusal: refusal}, nil
		}
		return wire.Response[Out]{Output: out}, err
	}
}

func serveList[T any](s *server, op wire.ConsoleOp[string, wire.Page[T]], items ...T) {
	serve(s, op, func(string) (wire.Page[T], error) { return wire.Page[T]{Items: items}, nil })
}

func (s *server) find(id string) *execution {
	for _, run := range s.runs {
		if run.id == id {
			return run
		}
	}
	return nil
}

func (s *server) encode(values ...any) *commonpb.Payloads {
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(values...)
	if err != nil {
		s.t.Error(err)
	}
	return payloads
}

func (s *server) info(run *execution) *workflowpb.WorkflowExecutionInfo {
	memo := map[string]*commonpb.Payload{wire.MemoScope: s.encode(run.scope).Payloads[0]}
	if run.memo != nil {
		memo[wire.MemoStatus] = s.encode(run.memo).Payloads[0]
	}
	return &workflowpb.WorkflowExecutionInfo{
		Execution:  &commonpb.WorkflowExecution{WorkflowId: run.id, RunId: "first"},
		FirstRunId: "first",
		TaskQueue:  run.queue,
		Type:       &commonpb.WorkflowType{Name: run.kind},
		Status:     run.status,
		Memo:       &commonpb.Memo{Fields: memo},
	}
}

func (s *server) DescribeWorkflowExecution(_ context.Context, id, _ string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	run := s.find(id)
	if run == nil {
		return nil, errMissing
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: s.info(run)}, nil
}

// ListWorkflow gives one run a page, and narrows nothing.
func (s *server) ListWorkflow(_ context.Context, request *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	s.queries = append(s.queries, request.Query)
	if s.unindexed && strings.Contains(request.Query, "Reckon") {
		return nil, serviceerror.NewInvalidArgument("unknown search attribute")
	}
	page := &workflowservice.ListWorkflowExecutionsResponse{}
	if at := len(request.NextPageToken); at < len(s.runs) {
		page.Executions = append(page.Executions, s.info(s.runs[at]))
		page.NextPageToken = make([]byte, at+1)
	}
	return page, nil
}

func (s *server) DescribeTaskQueue(_ context.Context, queue string, _ enumspb.TaskQueueType) (*workflowservice.DescribeTaskQueueResponse, error) {
	polled := time.Now()
	if queue == s.idle && !s.died.IsZero() {
		polled = s.died
	} else if s.unserved || queue == s.idle {
		polled = polled.Add(-2 * time.Minute)
	}
	return &workflowservice.DescribeTaskQueueResponse{Pollers: []*taskqueuepb.PollerInfo{{LastAccessTime: timestamppb.New(polled)}}}, nil
}

func (s *server) ExecuteWorkflow(_ context.Context, options temporalclient.StartWorkflowOptions, kind any, args ...any) (temporalclient.WorkflowRun, error) {
	if s.find(options.ID) != nil {
		return nil, serviceerror.NewWorkflowExecutionAlreadyStarted("taken", "", "first")
	}
	s.changes = append(s.changes, fmt.Sprintf("start %s on %s", kind, options.TaskQueue))
	run := s.add(options.ID, open, nil)
	run.input = args
	run.scope, _ = options.Memo[wire.MemoScope].(agent.Scope)
	if s.started != nil {
		s.started(run)
	}
	return workflowRun{get: outcome{value: s.ack}.Get}, nil
}

func (s *server) GetWorkflow(_ context.Context, id, _ string) temporalclient.WorkflowRun {
	run := s.find(id)
	return workflowRun{get: func(ctx context.Context, into any) error {
		select {
		case <-run.closed:
		case <-ctx.Done():
			return ctx.Err()
		}
		switch run.result.Outcome {
		case agent.Succeeded:
			return outcome{value: run.result}.Get(ctx, into)
		case "":
			return &temporal.WorkflowExecutionError{}
		}
		failures := temporal.GetDefaultFailureConverter()
		cause := failures.FailureToError(failures.ErrorToFailure(policy.Failure(run.result)))
		return errors.Join(&temporal.WorkflowExecutionError{}, cause)
	}}
}

func (s *server) GetWorkflowHistory(_ context.Context, id, _ string, _ bool, _ enumspb.HistoryEventFilterType) temporalclient.HistoryEventIterator {
	run := s.find(id)
	return onlyStart{started: &historypb.WorkflowExecutionStartedEventAttributes{
		WorkflowType: &commonpb.WorkflowType{Name: run.kind},
		Input:        s.encode(run.input...),
	}}
}

func (s *server) QueryWorkflow(ctx context.Context, _, _, _ string, _ ...any) (converter.EncodedValue, error) {
	if s.unserved {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return temporalclient.NewValue(s.encode(agent.Status{State: agent.StateRunning, Turn: 99})), nil
}

// change records what is asked of an open run.
func (s *server) change(what, id string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	run := s.find(id)
	if run == nil || run.status != open {
		return errMissing
	}
	s.changes = append(s.changes, what+" "+id)
	return nil
}

func (s *server) UpdateWorkflow(ctx context.Context, update temporalclient.UpdateWorkflowOptions) (temporalclient.WorkflowUpdateHandle, error) {
	if !s.died.IsZero() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return outcome{value: s.ack}, s.change(update.UpdateName, update.WorkflowID)
}

func (s *server) SignalWorkflow(_ context.Context, id, _, name string, _ any) error {
	return s.change(name, id)
}

func (s *server) CancelWorkflow(_ context.Context, id, _ string) error { return s.change("cancel", id) }

func (s *server) TerminateWorkflow(context.Context, string, string, string, ...any) error {
	s.changes = append(s.changes, "terminate")
	return s.terminateErr
}

type startOperation struct {
	temporalclient.WithStartWorkflowOperation
	id    string
	queue string
}

func (s *server) NewWithStartWorkflowOperation(options temporalclient.StartWorkflowOptions, _ any, _ ...any) temporalclient.WithStartWorkflowOperation {
	return startOperation{id: options.ID, queue: options.TaskQueue}
}

func (s *server) UpdateWithStartWorkflow(ctx context.Context, options temporalclient.UpdateWithStartWorkflowOptions) (temporalclient.WorkflowUpdateHandle, error) {
	if s.unserved || options.StartWorkflowOperation.(startOperation).queue == s.idle {
		<-ctx.Done()
		return nil, temporalclient.NewWorkflowUpdateServiceTimeoutOrCanceledError(ctx.Err())
	}
	s.mutex.Lock()
	s.consoles = append(s.consoles, options.StartWorkflowOperation.(startOperation).id)
	s.mutex.Unlock()
	value, err := s.console[options.UpdateOptions.UpdateName](options.UpdateOptions.Args[0])
	return outcome{value: value, err: err}, nil
}

type outcome struct {
	temporalclient.WorkflowUpdateHandle
	value any
	err   error
}

func (o outcome) Get(_ context.Context, into any) error {
	encoded, err := json.Marshal(o.value)
	if err != nil || o.err != nil {
		return errors.Join(err, o.err)
	}
	return json.Unmarshal(encoded, into)
}

type workflowRun struct {
	temporalclient.WorkflowRun
	get func(context.Context, any) error
}

func (r workflowRun) Get(ctx context.Context, into any) error { return r.get(ctx, into) }

type onlyStart struct {
	started *historypb.WorkflowExecutionStartedEventAttributes
}

func (onlyStart) HasNext() bool { return true }

func (h onlyStart) Next() (*historypb.HistoryEvent, error) {
	attributes := &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{WorkflowExecutionStartedEventAttributes: h.started}
	return &historypb.HistoryEvent{Attributes: attributes}, nil
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantCode checks that err is a refusal with the code, or nil for no code.
func wantCode(t *testing.T, what string, err error, code agent.Code) {
	t.Helper()
	if code == "" && err != nil || code != "" && !refusedAs(err, code) {
		t.Fatalf("%s: the error is %v, want %q", what, err, code)
	}
}

// drain returns the items that come before the end or the first error.
func drain[T any](items iter.Seq2[T, error]) (all []T, err error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}
