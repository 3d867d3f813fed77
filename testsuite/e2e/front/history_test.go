package front

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	sdkpb "go.temporal.io/api/sdk/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// activityEnds returns how a run's activities have ended, as Temporal's UI shows that.
func (w *world) activityEnds(run *client.Run) (results, failures string) {
	for _, event := range rig.History(w.t, w.Temporal, run.ID()) {
		for _, payload := range event.GetActivityTaskCompletedEventAttributes().GetResult().GetPayloads() {
			results += string(payload.GetData()) + "\n"
		}
		failures += event.GetActivityTaskFailedEventAttributes().GetFailure().GetMessage()
	}
	return results, failures
}

func (w *world) details(run *client.Run) string {
	w.t.Helper()
	answer, err := w.Temporal.QueryWorkflow(w.t.Context(), run.ID(), "", "__temporal_workflow_metadata")
	expect.NoError(w.t, err)
	var metadata sdkpb.WorkflowMetadata
	expect.NoError(w.t, answer.Get(&metadata))
	return metadata.GetCurrentDetails()
}

// signalAs sends a signal as Temporal's UI does for a person who has signed in.
func (w *world) signalAs(identity string, run *client.Run, name, payload string) {
	w.t.Helper()
	input, err := converter.GetDefaultDataConverter().ToPayloads(json.RawMessage(payload))
	expect.NoError(w.t, err)
	_, err = w.Temporal.WorkflowService().SignalWorkflowExecution(w.t.Context(), &workflowservice.SignalWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.ID()}, SignalName: name, Input: input, Identity: identity,
	})
	expect.NoError(w.t, err)
}

func TestTemporalAloneTellsWhatARunDidAndWhoAllowedIt(t *testing.T) {
	w := newWorld(t, worker.Options{})
	run := w.Start(agent.Request{Prompt: "edit " + opsToken, Workspace: new(agent.Workspace), Tools: agent.ToolSet{Ask: []string{"write_file", "edit_file"}}})
	template := func(nth int) string {
		return regexp.MustCompile("(?s)```\n(\\{\n.*?)```").FindAllStringSubmatch(w.details(run), -1)[nth][1]
	}
	first := rig.State(t, run, agent.StateNeedsApproval).Pending[0]
	w.signalAs("first", run, "approve", `{"ok": true}`)
	rig.Eventually(t, "the refusal is shown", func() bool { return strings.Contains(w.details(run), "its fields are id, approved") })
	w.signalAs("second", run, "approve", template(0))
	rig.Eventually(t, "the edit waits", func() bool { return rig.State(t, run, agent.StateNeedsApproval).Pending[0].ID != first.ID })
	if details := w.details(run); strings.Contains(details, "was refused") {
		t.Errorf("an old refusal is shown:\n%s", details)
	}
	w.signalAs("third", run, "approve", strings.NewReplacer(`"by": ""`, `"by": "reviewer"`, `"message": ""`, `"message": "too many"`).Replace(template(1)))
	rig.Result(t, run, agent.Succeeded)

	results, failures := w.activityEnds(run)
	expect.Contains(t, results, `const retries = 3 // [redacted]`, `"approved_by":"second"`, `"preview":"**Done**: Error: the call was denied`)
	expect.Equal(t, "failures", failures, "denied by reviewer: the call was denied, and did not run: too many")
	expect.Contains(t, w.details(run), "**succeeded**", w.url+"/runs/"+run.ID(), "### Answer", "**Changed files** (1): `limits.go`", "3 model calls",
		"**approved** by `second`: `write_file: limits.go`", "**denied** by `reviewer`: `edit_file: limits.go`, saying `too many`")
}

func TestPreviewsCanBeTurnedOff(t *testing.T) {
	w := newWorld(t, worker.Options{Config: worker.Config{Previews: new(false)}})
	run := w.Start(agent.Request{Prompt: "edit it", Workspace: new(agent.Workspace), Tools: agent.ToolSet{Deny: []string{"edit_file"}}})
	rig.Result(t, run, agent.Succeeded)
	results, failures := w.activityEnds(run)
	expect.Equal(t, "failures", failures, "refused")
	if strings.Contains(results, "preview") || strings.Contains(results, "retries") {
		t.Errorf("the history has:\n%s", results)
	}
}

func TestRefusedRunCanBeFoundAndSaysWhatToDo(t *testing.T) {
	w := newWorld(t, worker.Options{})
	session := w.Options.Config.TaskQueue
	run := w.Start(agent.Request{Prompt: "hello", Model: "absent", Scope: agent.Scope{Tenant: "acme", Session: session}})
	rig.Result(t, run, agent.Failed)
	expect.Contains(t, w.details(run), "**failed**", "`invalid_request`", policy.Advice(agent.CodeInvalidRequest), "**Side effects:** none")
	query := "ReckonTenant = 'acme' AND ReckonSession = '" + session + "' AND ReckonOutcome = 'failed' AND ReckonState = 'done'"
	rig.Eventually(t, "its attributes find it", func() bool {
		found, err := w.Temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query})
		expect.NoError(t, err)
		return len(found.GetExecutions()) == 1
	})
}

func TestRunbooksFiltersFindWhatTheySay(t *testing.T) {
	w := newWorld(t, worker.Options{})
	waiting := w.Start(agent.Request{Prompt: "refund A", Tools: asking})
	terminated := w.Start(agent.Request{Prompt: "transfer B", Tools: asking})
	ended := w.Run(agent.Request{Prompt: "hello"})
	rig.State(t, waiting, agent.StateNeedsApproval)
	rig.State(t, terminated, agent.StateNeedsReconciliation)
	expect.NoError(t, w.Temporal.TerminateWorkflow(t.Context(), terminated.ID(), "", "by hand"))
	all(t, w.Client.Pending(t.Context(), "")) // a console, which is an internal workflow

	runbook := rig.ReadFile(t, "../../../docs/runbook.md")
	for toSee, want := range map[string][]string{
		"what waits for a person": {waiting.ID()},
		"runs, without":           {waiting.ID(), terminated.ID(), ended.RunID},
		"ended runs":              {terminated.ID()},
	} {
		filter := regexp.MustCompile(`(?m)^\| ` + toSee + ".*\\| `(.*)` \\|$").FindStringSubmatch(runbook)[1]
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + w.Options.Config.TaskQueue + "' AND " + filter}
		rig.Eventually(t, filter+" finds "+toSee, func() bool {
			listed, err := w.Temporal.ListWorkflow(t.Context(), request)
			expect.NoError(t, err)
			var found []string
			for _, info := range listed.GetExecutions() {
				found = append(found, info.GetExecution().GetWorkflowId())
			}
			return slices.Equal(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(want)))
		})
	}
}

func TestRoundWithFullPreviewsStaysUnder4KiB(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	long := strings.Repeat("<b>text</b> ", 300)
	echo := agent.NewTool("echo", "Repeat.", func(_ context.Context, _ agent.Call, in payment) (string, error) { return in.Order, nil })
	h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if strconv.Itoa(r.Turn()) == r.Prompt() {
			return testsuite.Say("done")
		}
		reply := testsuite.Use("echo", payment{Order: strings.Repeat("word ", 100) + long, Cents: r.Turn()})
		reply.Text = long
		return reply
	}, worker.Options{Tools: []agent.Tool{echo}})
	size := func(rounds int) int64 {
		described, err := h.Temporal.DescribeWorkflowExecution(t.Context(), h.Run(agent.Request{Prompt: strconv.Itoa(rounds)}).RunID, "")
		expect.NoError(t, err)
		return described.GetWorkflowExecutionInfo().GetHistorySizeBytes()
	}
	each := (size(22) - size(2)) / 20
	t.Logf("a round adds %d bytes", each)
	if each >= 4<<10 {
		t.Error("that is over 4 KiB")
	}
}
