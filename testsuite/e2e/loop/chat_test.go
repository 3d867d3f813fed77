package loop

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func (w *world) chat(key, prompt string) agent.Request {
	return agent.Request{Prompt: prompt, IdempotencyKey: key, Scope: agent.Scope{Session: w.Options.Config.TaskQueue}}
}

func TestRacingRepeatsOfSendAreHeardOnceAndLeaveNoFailedRun(t *testing.T) {
	rig.Long(t)
	const messages, repeats = 4, 3
	w := setUp(t, coretest.Always(testsuite.Say("noted")))
	send := func(n int) string {
		run, err := w.Client.Send(w.ctx, w.chat(fmt.Sprint(n), fmt.Sprintf("message %d.", n)))
		if err != nil {
			t.Error(err)
			return ""
		}
		if result, err := run.Wait(w.ctx); err != nil || result.Error != nil {
			t.Errorf("message %d: %v %v", n, err, result.Error)
		}
		return run.ID()
	}
	var ids [messages][repeats]string
	var sending sync.WaitGroup
	for i := range messages * repeats {
		sending.Go(func() { ids[i/repeats][i%repeats] = send(i / repeats) })
	}
	sending.Wait()
	send(messages)
	for n := range messages {
		again := send(n)
		if ids[n] != [repeats]string{again, again, again} {
			t.Errorf("message %d went to %v, and then to %s", n, ids[n], again)
		}
		if seen := strings.Count(coretest.Conversation(w.last()), fmt.Sprintf("message %d.", n)); seen != 1 {
			t.Errorf("the model saw message %d %d times", n, seen)
		}
	}
	if _, err := w.Client.Send(w.ctx, w.chat("0", "another")); code(err) != agent.CodeIDConflict {
		t.Errorf("another prompt under a key: %v", err)
	}
	imports := w.chat("new", "hello")
	imports.Messages = []agent.PastMessage{{Role: "user", Text: "before"}}
	if _, err := w.Client.Send(w.ctx, imports); code(err) != agent.CodeConflict {
		t.Errorf("an import into a session with a history: %v", err)
	}
	for status, err := range w.Client.List(w.ctx, client.Filter{Session: w.Options.Config.TaskQueue}) {
		expect.NoError(t, err)
		rig.Result(t, w.Client.Get(status.RunID), agent.Succeeded)
	}
	coretest.WantFailure(t, w.run(w.chat("0", "message 0.")), agent.CodeDuplicate, ids[0][0])
}

func TestDollarLimitsComeThroughSendAsBudgets(t *testing.T) {
	costly := testsuite.Use("todo_read", nil)
	costly.CostUSD = 2
	w := setUp(t, coretest.Always(costly), profile("default", worker.Model{Price: &worker.Price{Input: 1, Output: 1}}), func(s *settings) {
		s.Config.Tenants = map[string]worker.Tenant{"*": {MonthlyCostUSD: new(3.0)}}
	})
	for i, cause := range []string{"max_cost_usd", "monthly_cost_usd", "monthly_cost_usd", "monthly_cost_usd"} {
		request := w.chat(fmt.Sprint(i), "go")
		if i == 0 {
			request.Budget.MaxCostUSD = new(1.0)
		}
		run, err := w.Client.Send(w.ctx, request)
		expect.NoError(t, err)
		coretest.WantFailure(t, w.wait(run), agent.CodeBudgetExceeded, cause)
	}
	w.wantRequests(2)
}

func TestResetKeepsAHandoffAndAMessageThatCameDuringAWait(t *testing.T) {
	script := testsuite.Script(testsuite.Use("handoff", `{"agent": "billing"}`), testsuite.Use("ask_user", `{"question": "Which order?"}`), testsuite.Say("paid"))
	w := setUp(t, script, profile("large", worker.Model{Model: "large"}), func(s *settings) {
		s.Config.Agents = map[string]agent.Request{"billing": {Model: "large"}}
	})
	request := w.chat("1", "refund")
	request.Handoffs = []string{"billing"}
	run, err := w.Client.Send(w.ctx, request)
	expect.NoError(t, err)
	rig.State(t, run, agent.StateNeedsApproval)
	_, err = w.Client.Send(w.ctx, w.chat("2", "hurry"))
	expect.NoError(t, err)
	var last agent.Message
	for last, err = range run.Transcript(w.ctx) {
		expect.NoError(t, err)
	}
	expect.Contains(t, last.Text, "hurry")

	const firstTaskCompleted = 4
	_, err = w.Temporal.ResetWorkflowExecution(w.ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace:                 "default",
		WorkflowExecution:         &commonpb.WorkflowExecution{WorkflowId: run.ID()},
		WorkflowTaskFinishEventId: firstTaskCompleted,
		RequestId:                 run.ID(),
	})
	expect.NoError(t, err)
	rig.State(t, run, agent.StateNeedsApproval)
	expect.NoError(t, run.Answer(w.ctx, agent.Answer{Text: "7"}))
	rig.Result(t, run, agent.Succeeded)
	w.wantRequests(3)
	coretest.WantRoles(t, w.last(), "user assistant tool assistant tool user")
	expect.Contains(t, w.last().Model, "large")
	var shown []string
	for event, err := range run.Watch(w.ctx, "") {
		expect.NoError(t, err)
		if event.Type == agent.EventHandoff || event.Type == agent.EventMessage {
			shown = append(shown, event.Data.Agent+event.Data.Text)
		}
	}
	if !slices.Equal(shown, []string{"refund", "billing", "hurry", "paid"}) {
		t.Errorf("the events show %q", shown)
	}
}
