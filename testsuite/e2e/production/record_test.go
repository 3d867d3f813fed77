package production

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/proto"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

var release = flag.String("record", "", "record histories and a data directory under this release's `name`")

// recording returns the directory for the release's files, under a testdata directory.
func recording(t *testing.T, testdata string) string {
	if *release == "" {
		t.Skip("only with -record")
	}
	dir := filepath.Join(rig.Repository(), testdata, *release)
	expect.NoError(t, os.MkdirAll(dir, 0o755))
	return dir
}

// A feature is a run that takes one of the workflows' paths.
type feature struct {
	request agent.Request
	replies []testsuite.Reply
	// attend does what the run needs of a person.
	attend  func(*testing.T, *testsuite.Harness, *client.Run)
	outcome agent.Outcome
}

func features() map[string]feature {
	managed, unclear := &agent.Workspace{}, testsuite.Use("post", posting{Ledger: os.DevNull, Unclear: true})
	var long, wordy []testsuite.Reply
	for i := range 230 { // at 9 events a round, enough to continue as new
		long = append(long, testsuite.Use("read_artifact", fmt.Sprintf(`{"id": "%d"}`, i)))
		wordy = append(wordy, long[i])
		wordy[i].Text = strings.Repeat("Let me think. ", 500)
	}
	return map[string]feature{
		"tools":   {agent.Request{Workspace: managed}, []testsuite.Reply{write.And("read_file", `{"path": "note"}`).And("list_dir", `{"path": "."}`), done}, nil, agent.Succeeded},
		"refused": {agent.Request{Model: "absent"}, nil, nil, agent.Failed},
		"checks": {
			agent.Request{Workspace: &agent.Workspace{Setup: []string{"true"}}, Targets: []string{"note"}, Checks: []agent.Check{{Name: "mark", Command: "test -e mark"}}},
			[]testsuite.Reply{write, done, testsuite.Use("run_command", `{"command": "touch mark"}`), done}, nil, agent.Succeeded,
		},
		"reconcile": {agent.Request{}, []testsuite.Reply{unclear, done}, func(t *testing.T, _ *testsuite.Harness, run *client.Run) {
			expect.NoError(t, run.Reconcile(t.Context(), applied(rig.State(t, run, agent.StateNeedsReconciliation).Pending[0])))
		}, agent.Succeeded},
		"unknown": {agent.Request{OnUnknown: agent.Stop}, []testsuite.Reply{unclear}, func(t *testing.T, _ *testsuite.Harness, run *client.Run) {
			expect.NoError(t, run.Reconcile(t.Context(), applied(rig.Result(t, run, agent.Unknown).Unresolved[0])))
		}, agent.Unknown},
		"approval": {
			agent.Request{Workspace: managed, Tools: agent.ToolSet{Ask: []string{"write_file"}}}, []testsuite.Reply{write, done},
			func(t *testing.T, h *testsuite.Harness, run *client.Run) {
				rig.State(t, run, agent.StateNeedsApproval)
				expect.NoError(t, h.Temporal.SignalWorkflow(t.Context(), run.ID(), "", "approve", "malformed"))
				expect.NoError(t, run.Approve(t.Context(), agent.Approval{Approved: true}))
			}, agent.Succeeded,
		},
		"steer": {asking(""), []testsuite.Reply{question, done}, func(t *testing.T, _ *testsuite.Harness, run *client.Run) {
			rig.State(t, run, agent.StateNeedsApproval)
			expect.NoError(t, run.Steer(t.Context(), agent.Steer{Text: "be brief"}))
			expect.NoError(t, run.Answer(t.Context(), agent.Answer{Text: "yes"}))
		}, agent.Succeeded},
		"cancel": {asking(""), []testsuite.Reply{question}, func(t *testing.T, _ *testsuite.Harness, run *client.Run) {
			rig.State(t, run, agent.StateNeedsApproval)
			expect.NoError(t, run.Cancel(t.Context()))
		}, agent.Canceled},
		"timeout":    {agent.Request{Budget: agent.Budget{Timeout: new(agent.Duration(time.Second))}}, []testsuite.Reply{held(done, make(chan struct{}))}, nil, agent.Failed},
		"host-lost":  {agent.Request{Workspace: managed}, []testsuite.Reply{question, write}, strand, agent.Failed},
		"compaction": {agent.Request{Model: "small", Budget: agent.Budget{MaxTurns: new(10)}}, wordy, nil, agent.Failed},
		"outage":     {agent.Request{Model: "brief"}, []testsuite.Reply{long[0], {Status: 503, RetryAfter: 2 * time.Second}}, nil, agent.Failed},
		"continue":   {agent.Request{Budget: agent.Budget{MaxTurns: new(len(long) + 1)}}, append(long, done), nil, agent.Succeeded},
		"children": {
			agent.Request{Roles: []agent.Role{{Name: "helper"}}},
			[]testsuite.Reply{testsuite.Use("delegate", `{"role": "helper", "task": "help"}`), done}, nil, agent.Succeeded,
		},
		"sandbox": {agent.Request{Workspace: &agent.Workspace{Sandbox: "e2b"}}, []testsuite.Reply{write, done}, nil, agent.Succeeded},
		"console": {agent.Request{Workspace: managed}, []testsuite.Reply{write, done}, func(t *testing.T, _ *testsuite.Harness, run *client.Run) {
			for _, err := range run.Watch(t.Context(), "") {
				expect.NoError(t, err)
			}
			readNote(t, run)
		}, agent.Succeeded},
	}
}

// strand takes a run's host away for good, and leaves another worker in its place.
func strand(t *testing.T, h *testsuite.Harness, run *client.Run) {
	rig.State(t, run, agent.StateNeedsApproval)
	h.Worker.Stop()
	options := h.Options
	options.Config.Store, options.Config.DataDir = filepath.Join(options.Config.DataDir, "store.db"), t.TempDir()
	other, err := worker.New(h.Temporal, options)
	expect.NoError(t, err)
	expect.NoError(t, other.Start())
	t.Cleanup(other.Stop)
	expect.NoError(t, run.Answer(t.Context(), agent.Answer{Text: "yes"}))
	rig.State(t, run, agent.StateWaitingForHost)
	expect.NoError(t, h.Temporal.SignalWorkflow(t.Context(), run.ID(), "", "host_lost", agent.HostLoss{Host: h.Worker.Host(), Evidence: "its disk is gone"}))
}

func TestRecordHistories(t *testing.T) {
	dir := recording(t, "workflows/testdata")
	t.Setenv("TMPDIR", "/tmp")
	t.Setenv("E2B_API_KEY", testsuite.E2BKey)
	e2b := testsuite.NewE2B(t)
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(hook.Close)
	for name, f := range features() {
		t.Run(name, func(t *testing.T) {
			options := worker.Options{Tools: []agent.Tool{post}}
			options.Config.Models = map[string]worker.Model{"small": {ContextWindow: 12_000, MaxOutputTokens: 2_000}, "brief": {RetryFor: new(agent.Duration(5 * time.Second))}}
			options.Config.E2B.APIURL, options.Config.E2B.SandboxURL = e2b.URL, e2b.URL
			if name == "approval" {
				options.Config.Webhook.URL, options.Config.Webhook.SecretEnv = hook.URL, "E2B_API_KEY"
			}
			h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
				if r.Prompt() == "help" || len(r.Tools) == 0 { // a child, or a summary
					return done
				}
				return testsuite.Script(f.replies...)(r)
			}, options)
			f.request.Prompt = name
			run := h.Start(f.request)
			if f.attend != nil {
				f.attend(t, h, run)
			}
			rig.Result(t, run, f.outcome)
			earlier, _ := filepath.Glob(filepath.Join(dir, name+"-*"))
			for _, path := range earlier {
				expect.NoError(t, os.Remove(path))
			}
			for i, history := range histories(t, h) {
				save(t, filepath.Join(dir, fmt.Sprintf("%s-%d.json.gz", name, i+1)), anonymous(t, history))
			}
		})
	}
}

// histories returns those of all the executions on a harness's queue, once they have closed.
func histories(t *testing.T, h *testsuite.Harness) (all []*historypb.History) {
	var listed *workflowservice.ListWorkflowExecutionsResponse
	rig.Eventually(t, "every workflow has closed", func() bool {
		time.Sleep(time.Second) // lists lag
		var err error
		listed, err = h.Temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + h.Options.Config.TaskQueue + "'"})
		expect.NoError(t, err)
		return !slices.ContainsFunc(listed.GetExecutions(), func(info *workflowpb.WorkflowExecutionInfo) bool { return info.GetCloseTime() == nil })
	})
	for _, info := range listed.GetExecutions() {
		history := &historypb.History{}
		events := h.Temporal.GetWorkflowHistory(t.Context(), info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId(), false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			expect.NoError(t, err)
			history.Events = append(history.Events, event)
		}
		all = append(all, history)
	}
	return all
}

// anonymous returns a history's JSON without the host's name, which is in the identities of
// clients and in the names of sticky queues.
func anonymous(t *testing.T, history *historypb.History) []byte {
	binary, err := proto.Marshal(history)
	expect.NoError(t, err)
	refusePaths(t, binary)
	encoded, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(history)
	expect.NoError(t, err)
	host, _ := os.Hostname()
	return regexp.MustCompile(`(["@])`+regexp.QuoteMeta(host)+`([@:])`).ReplaceAll(encoded, []byte("${1}host$2"))
}

func refusePaths(t *testing.T, content []byte) {
	for _, path := range []string{rig.Repository(), os.Getenv("HOME")} {
		if bytes.Contains(content, []byte(path+"/")) {
			t.Fatalf("the recording contains the path %s", path)
		}
	}
}

func save(t *testing.T, path string, content []byte) {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	_, err := packer.Write(content)
	expect.NoError(t, errors.Join(err, packer.Close()))
	rig.WriteFile(t, path, packed.String())
}
