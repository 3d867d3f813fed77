package authority_test

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/sdk/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/internal/observe/webhook"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// currentDetails returns the Markdown that Temporal's UI shows for a run.
func currentDetails(t *testing.T, temporal temporalclient.Client, run *client.Run) string {
	t.Helper()
	answer, err := temporal.QueryWorkflow(t.Context(), run.ID(), "", "__temporal_workflow_metadata")
	expect.NoError(t, err)
	var metadata sdk.WorkflowMetadata
	expect.NoError(t, answer.Get(&metadata))
	return metadata.GetCurrentDetails()
}

func TestDetailsOfferDecisionsThatWorkAsPasted(t *testing.T) {
	t.Parallel()
	tools, _ := payer(unclear)
	h := scripted(t, worker.Options{Tools: tools}, pay(5))
	run := h.Start(asking("pay"))
	paste := func(signal, having string) {
		offer := regexp.MustCompile(`\{[^{}]*` + having + `[^{}]*\}`).FindString(currentDetails(t, h.Temporal, run))
		offer = strings.Replace(offer, `"evidence": ""`, `"evidence": "looked"`, 1)
		expect.NoError(t, h.Temporal.SignalWorkflow(t.Context(), run.ID(), "", signal, json.RawMessage(offer)))
	}
	asked(t, run)
	paste("approve", `"approved": true`)
	p := parked(t, run)
	contains(t, "the details", currentDetails(t, h.Temporal, run), `{"dollars":5}`, p.Key, p.Host, "the connection was reset", `"applied"`, `"abandon"`)
	paste("reconcile", `"not_applied"`)
	rig.Result(t, run, agent.Succeeded)
	told(t, h.Model, "did not take effect")
}

func TestDetailsKeepAModelsTextInCodeAndInSight(t *testing.T) {
	t.Parallel()
	hostile := "` ![image](/i) <img src=/i>\n```\n# heading\n````\n[link](/l) \x1b[2J" + strings.Repeat(" ", 200) + "hidden"
	tools, _ := payer(func() error { return errors.New(hostile) })
	h := scripted(t, worker.Options{Tools: tools}, testsuite.Use("pay", payment{Note: hostile}))
	run := h.Start(agent.Request{Prompt: hostile})
	parked(t, run)
	refused(t, run.Reconcile(t.Context(), agent.Reconciliation{Verdict: agent.Verdict(hostile)}), agent.CodeMalformed)

	var fence string
	inlineCode := regexp.MustCompile("`[^`]+`")
	for line := range strings.Lines(currentDetails(t, h.Temporal, run)) {
		switch {
		case fence == "" && strings.HasPrefix(line, "```"):
			fence = line
		case fence != "" && strings.HasPrefix(strings.TrimSpace(line), strings.TrimSpace(fence)):
			fence = ""
		case fence != "" && len(line) > 80:
			t.Errorf("the end of this line is out of sight: %q", line)
		case fence == "" && strings.ContainsAny(inlineCode.ReplaceAllString(line, ""), "`<[!"), strings.Contains(line, "\x1b"):
			t.Errorf("this line is not only text: %q", line)
		}
	}
}

func TestRunsAndActivitiesHaveSummariesThatFit(t *testing.T) {
	t.Parallel()
	noisy := strings.Repeat("<&>", 100)
	h := scripted(t, worker.Options{}, shell("echo hello", "echo '"+noisy+"'"))
	request := in(h.Workspace)
	request.Prompt = "greet " + noisy
	run := h.Start(request)
	rig.Result(t, run, agent.Succeeded)
	var all string
	for _, event := range rig.History(t, h.Temporal, run.ID()) {
		if event.GetActivityTaskScheduledEventAttributes() == nil && event.GetWorkflowExecutionStartedEventAttributes() == nil {
			continue
		}
		summary := event.GetUserMetadata().GetSummary()
		if all += string(summary.GetData()); len(summary.GetData()) < 3 || summary.Size() > 400 {
			t.Errorf("event %d has a summary of %d bytes, and Temporal's limit is 400", event.GetEventId(), summary.Size())
		}
	}
	contains(t, "the summaries", all, "`greet ", "`run_command: echo hello`", "turn 1")
}

func TestSearchAttributesFollowTheRun(t *testing.T) {
	t.Parallel()
	tools, _ := payer(unclear)
	h := scripted(t, worker.Options{Tools: tools}, pay(5))
	request := in(h.Workspace)
	request.Scope = agent.Scope{Tenant: rand.Text(), Session: "s"}
	run := h.Start(request)
	listed := func(condition string) {
		query := fmt.Sprintf("ReckonTenant = %q AND ReckonSession = 's' AND ReckonHost = %q AND %s", request.Scope.Tenant, h.Worker.Host(), condition)
		rig.Eventually(t, "a run matches "+query, func() bool {
			page, err := h.Temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query})
			expect.NoError(t, err)
			return len(page.GetExecutions()) == 1
		})
	}
	listed("ReckonState = 'needs_reconciliation'")
	expect.NoError(t, run.Reconcile(t.Context(), verdict(parked(t, run), agent.VerdictAbandon)))
	listed("ReckonState = 'done' AND ReckonOutcome = 'unknown'")
}

func TestNamespaceWithoutTheAttributesRunsWithAWarning(t *testing.T) {
	t.Parallel()
	h := scripted(t, worker.Options{}, testsuite.Use("ask_user", object{"question": "Well?"}))
	namespace := "bare-" + strings.ToLower(rand.Text())
	_, err := h.Temporal.WorkflowService().RegisterNamespace(t.Context(), &workflowservice.RegisterNamespaceRequest{
		Namespace: namespace, WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	})
	expect.NoError(t, err)
	bare, err := temporalclient.NewClientFromExisting(h.Temporal, temporalclient.Options{Namespace: namespace, Logger: logs.Temporal(zap.NewNop())})
	expect.NoError(t, err)
	defer bare.Close()
	var run *client.Run
	rig.Eventually(t, "the namespace takes a run", func() bool {
		run, err = client.New(bare, client.WithTaskQueue(h.Options.Config.TaskQueue)).Start(t.Context(), "", plain)
		return err == nil
	})
	h.Worker.Stop()
	w, err := worker.New(bare, h.Options)
	expect.NoError(t, err)
	expect.NoError(t, w.Start())
	defer w.Stop()

	warnings := rig.State(t, run, agent.StateNeedsApproval).Warnings
	contains(t, "the warnings", fmt.Sprint(warnings), "temporal operator search-attribute create --namespace "+namespace+" --name ReckonState")
	expect.NoError(t, run.Answer(t.Context(), agent.Answer{Text: "yes"}))
	rig.Result(t, run, agent.Succeeded)
}

func TestWebhookAnnouncesEachWaitAndTheEndWithRetries(t *testing.T) {
	t.Parallel()
	var tries list[string]
	var delivered list[agent.Event]
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte(secret))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp"), body)
		var event agent.Event
		if json.Unmarshal(body, &event) != nil || r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("not a signed event: %s", body)
		}
		if tries.add(r.Header.Get("webhook-id")) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		delivered.add(event)
	}))
	t.Cleanup(receiver.Close)
	tools, _ := payer(unclear)
	h := scripted(t, worker.Options{Tools: tools, Config: worker.Config{Webhook: webhook.Config{URL: receiver.URL, SecretEnv: secretEnv}}}, pay(5))
	request := asking("pay")
	request.Metadata = map[string]string{"customer": "c1"}
	run := h.Start(request)
	announced := func(n int) agent.Event {
		rig.Eventually(t, "the webhook is called", func() bool { return len(delivered.all()) >= n })
		return delivered.has(t, n)[n-1]
	}
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{ID: announced(1).Data.Pending.ID, Approved: true}))
	expect.NoError(t, run.Reconcile(t.Context(), verdict(*announced(2).Data.Pending, agent.VerdictApplied)))
	rig.Result(t, run, agent.Succeeded)
	if end := announced(3); end.Type != agent.EventDone || end.RunID != run.ID() || end.Data.Result.Outcome != agent.Succeeded || end.Data.Metadata["customer"] != "c1" {
		t.Errorf("the end: %+v", end)
	}
	if ids := tries.all(); ids[0] != ids[1] || len(slices.Compact(ids)) != 3 {
		t.Errorf("ids: %q", tries.all())
	}
}
