package console

import (
	"context"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// hanging returns a harness whose prompt "hang" calls a tool that acts and never reports. The
// function waits for one such call.
func hanging(t *testing.T) (h *testsuite.Harness, acted func()) {
	calls := make(chan struct{}, 8)
	hang := agent.NewTool("hang", "Act, and hang.", func(ctx context.Context, _ agent.Call, _ struct{}) (string, error) {
		calls <- struct{}{}
		<-ctx.Done()
		return "", ctx.Err()
	})
	p := plays{
		"hang": {testsuite.Use("hang", nil)}, "lose": {testsuite.Use("lose", nil)}, "ask": {question},
		"lead": {testsuite.Use("delegate", args{"role": "worker", "task": "hang"})},
	}
	h = rig.InProcess(t, p.respond, worker.Options{Tools: []agent.Tool{hang, lose}, Config: worker.Config{Store: newStore(t)}})
	return h, func() {
		t.Helper()
		rig.Eventually(t, "the tool acts", func() bool { return len(calls) > 0 })
		<-calls
	}
}

func toolsOf(pending []agent.Pending) (names []string) {
	for _, p := range pending {
		names = append(names, p.Tool)
	}
	return names
}

func terminate(t *testing.T, h *testsuite.Harness, run *client.Run) {
	t.Helper()
	expect.NoError(t, h.Temporal.TerminateWorkflow(t.Context(), run.ID(), "", "test"))
}

// awaitList waits until a list has just these runs, and returns them by id.
func awaitList(t *testing.T, c *client.Client, filter client.Filter, want ...*client.Run) (listed map[string]agent.Status) {
	t.Helper()
	rig.Eventually(t, "the list has the runs", func() bool {
		statuses := all(t, c.List(t.Context(), filter))
		listed = map[string]agent.Status{}
		for _, status := range statuses {
			listed[status.RunID] = status
		}
		return len(statuses) == len(want) && !slices.ContainsFunc(want, func(run *client.Run) bool { return listed[run.ID()].RunID == "" })
	})
	return listed
}

func TestTerminatedRunShowsWhatItLeftOpenAndSpent(t *testing.T) {
	t.Parallel()
	for prompt, modelCalls := range map[string]int{"hang": 1, "lead": 2} {
		h, acted := hanging(t)
		run := h.Start(agent.Request{Prompt: prompt, Roles: []agent.Role{{Name: "worker"}}})
		acted()
		terminate(t, h, run)

		result := rig.Result(t, run, agent.Unknown)
		expect.Equal(t, "unresolved", toolsOf(result.Unresolved), []string{"hang"})
		expect.Equal(t, "side effects", result.SideEffects, agent.EffectsPossible)
		expect.Equal(t, "model calls", result.Usage.ModelCalls, modelCalls)
		status := rig.State(t, run, agent.StateDone)
		expect.Equal(t, "unresolved in the status", status.Result.Unresolved, result.Unresolved)
		expect.Equal(t, "model calls in the status", status.Usage.ModelCalls, modelCalls)
	}
}

func TestRunThatTemporalTimesOutShowsWhatItLeftOpen(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	h, acted := hanging(t)
	options := temporalclient.StartWorkflowOptions{ID: rand.Text(), TaskQueue: h.Options.Config.TaskQueue, WorkflowExecutionTimeout: 20 * time.Second}
	expect.NoError(t, second(h.Temporal.ExecuteWorkflow(t.Context(), options, agent.WorkflowType, agent.Request{Prompt: "hang"})))
	acted()
	result := rig.Result(t, h.Client.Get(options.ID), agent.Unknown)
	expect.Equal(t, "unresolved", toolsOf(result.Unresolved), []string{"hang"})
}

func TestListShowsTheOpenEffectsOfEndedRunsUntilTheyAreDecided(t *testing.T) {
	t.Parallel()
	h, acted := hanging(t)
	scope := agent.Scope{Tenant: rand.Text()}
	waiting := client.Filter{State: agent.StateNeedsReconciliation, Tenant: scope.Tenant}

	stopped, settle := leaveOpen(t, h, agent.Request{Prompt: "lose", Scope: scope})
	terminated := h.Start(agent.Request{Prompt: "hang", Scope: scope})
	acted()
	terminate(t, h, terminated)
	parked := h.Start(agent.Request{Prompt: "lose", Scope: scope})
	rig.State(t, parked, agent.StateNeedsReconciliation)
	clean := park(t, h, agent.Request{Prompt: "ask", Scope: scope})
	expect.NoError(t, clean.Cancel(t.Context()))
	leaveOpen(t, h, agent.Request{Prompt: "lose", Scope: agent.Scope{Tenant: "another"}})

	listed := awaitList(t, h.Client, waiting, stopped, terminated, parked)
	expect.Equal(t, "open in the terminated run", toolsOf(listed[terminated.ID()].Pending), []string{"hang"})
	bound := client.New(h.Temporal, client.WithTaskQueue(h.Options.Config.TaskQueue), client.WithTenant(scope.Tenant))
	awaitList(t, bound, client.Filter{State: agent.StateNeedsReconciliation, Tenant: "another"})

	listed = awaitList(t, h.Client, client.Filter{State: agent.StateDone, Tenant: scope.Tenant}, stopped, terminated, clean)
	expect.Equal(t, "open in the stopped run", toolsOf(listed[stopped.ID()].Result.Unresolved), []string{"lose"})
	expect.Equal(t, "open in the clean run", listed[clean.ID()].Pending, nil)

	unserved := client.New(h.Temporal, client.WithTaskQueue("unserved"))
	listed = awaitList(t, unserved, waiting, stopped, terminated, parked)
	expect.Contains(t, listed[stopped.ID()].Result.Warnings[0], "no worker")
	expect.Equal(t, "open, as read on the run's own queue", toolsOf(rig.Result(t, unserved.Get(terminated.ID()), agent.Unknown).Unresolved), []string{"hang"})

	settle()
	awaitList(t, h.Client, waiting, terminated, parked)
}

func TestListKeepsARunWithAnOpenEffectThatTemporalHasForgotten(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	h, _ := hanging(t)
	scope := agent.Scope{Tenant: rand.Text()}
	run, _ := leaveOpen(t, h, agent.Request{Prompt: "lose", Scope: scope})
	awaitList(t, h.Client, client.Filter{State: agent.StateDone, Tenant: scope.Tenant}, run)
	expect.NoError(t, second(h.Temporal.WorkflowService().DeleteWorkflowExecution(t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.ID()},
	})))
	awaitList(t, h.Client, client.Filter{Tenant: scope.Tenant})
	awaitList(t, h.Client, client.Filter{State: agent.StateNeedsReconciliation, Tenant: scope.Tenant}, run)
}
