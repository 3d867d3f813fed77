package cli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// server stands in for the connection to Temporal, so that a command dials nothing.
type server struct {
	temporalclient.Client
	// unserved means that no worker polls.
	unserved bool
	t        *testing.T
	// runs are listed in this order. One with a result has ended.
	runs []agent.Status
	// ack answers each decision, and answers has the output of each operation of the console.
	ack     agent.Ack
	answers map[string]any
	// sent holds the requests, decisions and inquiries that reached the server, and queues where
	// runs were started.
	sent   []any
	queues []string
}

func newServer(t *testing.T, runs ...agent.Status) *server {
	t.Setenv("RECKON_DATA_DIR", t.TempDir())
	t.Setenv("RECKON_CONFIG", "")
	// With an address, no run counts as local, and so no model's endpoint is asked.
	t.Setenv("TEMPORAL_ADDRESS", "never-dialed")
	t.Setenv(modelVariable, "")
	return &server{t: t, runs: runs, ack: agent.Ack{Accepted: true}, answers: map[string]any{}}
}

// screen is what a command leaves behind.
type screen struct {
	stdout string
	stderr string
}

// reckon runs a command line, which must end with the status.
func (s *server) reckon(want exitStatus, args ...string) screen {
	s.t.Helper()
	var stdout, stderr strings.Builder
	options := temporalclient.Options{DataConverter: converter.GetDefaultDataConverter()}
	a := &app{stdout: &stdout, stderr: &stderr, connection: &connection{temporal: s, options: options}}
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(s.t.Context())
	if got := a.report(s.t.Context(), command, err); got != int(want) {
		s.t.Errorf("reckon %q ended with %d, want %d:\n%s%s", args, got, want, &stdout, &stderr)
	}
	return screen{stdout: stdout.String(), stderr: stderr.String()}
}

func (s *server) find(id string) (agent.Status, error) {
	for _, run := range s.runs {
		if run.RunID == id {
			return run, nil
		}
	}
	return agent.Status{}, serviceerror.NewNotFound("no such workflow")
}

func (s *server) info(run agent.Status) *workflowpb.WorkflowExecutionInfo {
	memo, err := converter.GetDefaultDataConverter().ToPayload(run)
	if err != nil {
		s.t.Error(err)
	}
	info := &workflowpb.WorkflowExecutionInfo{
		Execution: &commonpb.WorkflowExecution{WorkflowId: run.RunID},
		Type:      &commonpb.WorkflowType{Name: agent.WorkflowType},
		Status:    enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING,
		Memo:      &commonpb.Memo{Fields: map[string]*commonpb.Payload{wire.MemoStatus: memo}},
	}
	if run.Result != nil {
		info.Status = enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
	}
	return info
}

func (s *server) DescribeWorkflowExecution(_ context.Context, id, _ string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	run, err := s.find(id)
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: s.info(run)}, err
}

func (s *server) ListWorkflow(context.Context, *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	page := &workflowservice.ListWorkflowExecutionsResponse{}
	for _, run := range s.runs {
		page.Executions = append(page.Executions, s.info(run))
	}
	return page, nil
}

func (s *server) DescribeTaskQueue(context.Context, string, enumspb.TaskQueueType) (*workflowservice.DescribeTaskQueueResponse, error) {
	if s.unserved {
		return &workflowservice.DescribeTaskQueueResponse{}, nil
	}
	return &workflowservice.DescribeTaskQueueResponse{Pollers: []*taskqueuepb.PollerInfo{{LastAccessTime: timestamppb.Now()}}}, nil
}

func (s *server) QueryWorkflow(_ context.Context, id, _, _ string, _ ...any) (converter.EncodedValue, error) {
	run, err := s.find(id)
	memo := s.info(run).Memo.Fields[wire.MemoStatus]
	return temporalclient.NewValue(&commonpb.Payloads{Payloads: []*commonpb.Payload{memo}}), err
}

func (s *server) GetWorkflow(_ context.Context, id, _ string) temporalclient.WorkflowRun {
	run, _ := s.find(id) // the client has described it
	return workflowRun{result: run.Result}
}

func (s *server) ExecuteWorkflow(_ context.Context, options temporalclient.StartWorkflowOptions, _ any, args ...any) (temporalclient.WorkflowRun, error) {
	s.sent = append(s.sent, args[0])
	s.queues = append(s.queues, options.TaskQueue)
	return workflowRun{}, nil
}

func (s *server) UpdateWorkflow(_ context.Context, update temporalclient.UpdateWorkflowOptions) (temporalclient.WorkflowUpdateHandle, error) {
	s.sent = append(s.sent, update.Args[0])
	return reply{value: s.ack}, nil
}

func (s *server) NewWithStartWorkflowOperation(temporalclient.StartWorkflowOptions, any, ...any) temporalclient.WithStartWorkflowOperation {
	return nil
}

func (s *server) UpdateWithStartWorkflow(_ context.Context, options temporalclient.UpdateWithStartWorkflowOptions) (temporalclient.WorkflowUpdateHandle, error) {
	s.sent = append(s.sent, options.UpdateOptions.Args[0])
	return reply{value: s.answers[options.UpdateOptions.UpdateName]}, nil
}

func serve[In, Out any](s *server, op wire.ConsoleOp[In, Out], out Out) {
	s.answers[string(op)] = wire.Response[Out]{Output: out}
}

type reply struct {
	temporalclient.WorkflowUpdateHandle
	value any
}

func (r reply) Get(_ context.Context, into any) error {
	encoded, err := json.Marshal(r.value)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

type workflowRun struct {
	temporalclient.WorkflowRun
	result *agent.Result
}

func (r workflowRun) Get(ctx context.Context, into any) error {
	return reply{value: r.result}.Get(ctx, into)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func waitingFor(pending ...agent.Pending) agent.Status {
	return agent.Status{RunID: "fix", State: agent.StateNeedsApproval, Pending: pending}
}

func endedWith(result agent.Result) agent.Status {
	result.RunID = "fix"
	return agent.Status{RunID: "fix", State: agent.StateDone, Result: &result}
}

var (
	approval = agent.Pending{ID: "p1", RunID: "fix", Kind: agent.PendingApproval, Tool: "deploy", Digest: "d1"}
	question = agent.Pending{ID: "p2", RunID: "fix", Kind: agent.PendingQuestion, Reason: "Which region?"}
	inDoubt  = agent.Pending{ID: "p3", RunID: "fix", Kind: agent.PendingEffect, Tool: "charge", Digest: "d3"}
)
