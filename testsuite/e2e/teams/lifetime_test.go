package teams

import (
	"context"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// guarded starts a team in which each use of the tool "post" needs approval.
func guarded(t *testing.T, team cast) (*testsuite.Harness, *client.Run, *ledger) {
	world := new(ledger)
	h := rig.InProcess(t, team.respond, worker.Options{Tools: []agent.Tool{world.tool()}})
	r := lead("")
	r.Tools.Ask = []string{"post"}
	return h, h.Start(r), world
}

func approve(t *testing.T, run *client.Run) {
	t.Helper()
	pending := rig.State(t, run, agent.StateNeedsApproval).Pending[0]
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{ID: pending.ID, Approved: true}))
}

func TestGrandchildsDecisionsAreMadeAtTheRoot(t *testing.T) {
	t.Parallel()
	h, run, world := guarded(t, cast{
		"lead": {use("delegate", task("worker", "middle"))}, "middle": {use("delegate", task("worker", "leaf"))},
		"leaf": {use("post", posting{"unclear"})},
	})
	patient, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	for event, err := range run.Watch(patient, "") {
		if expect.NoError(t, err); event.Type == agent.EventPending {
			break
		}
	}
	world.holds(t)
	approve(t, run)
	pending := rig.State(t, run, agent.StateNeedsReconciliation).Pending[0]
	if pending.Tool != "post" || pending.RunID == run.ID() {
		t.Errorf("the root shows %+v", pending)
	}
	expect.NoError(t, run.Reconcile(t.Context(), agent.Reconciliation{
		ID: pending.ID, Digest: pending.Digest, Verdict: agent.VerdictApplied, Evidence: "it is in the ledger", EffectsStopped: true, Result: "entry 1",
	}))
	if result := rig.Result(t, run, agent.Succeeded); result.SideEffects != agent.EffectsPossible {
		t.Errorf("the root's side effects are %s", result.SideEffects)
	}
	heard(t, h.Model, "leaf", "entry 1")
	world.holds(t, "unclear")
}

func TestChildsUnknownOutcomeOutlivesACancel(t *testing.T) {
	t.Parallel()
	_, run, _ := guarded(t, cast{"lead": {use("delegate", task("worker", "a"))}, "a": {use("post", posting{"unclear"})}})
	approve(t, run)
	pending := rig.State(t, run, agent.StateNeedsReconciliation).Pending[0]
	expect.NoError(t, run.Cancel(t.Context()))
	if open := rig.Result(t, run, agent.Canceled).Unresolved; len(open) != 1 || open[0].ID != pending.ID {
		t.Errorf("the root leaves %+v unresolved, want %s", open, pending.ID)
	}
}

func TestRunResetToItsWaitFindsTheDecision(t *testing.T) {
	t.Parallel()
	h, run, world := guarded(t, cast{"lead": {use("post", posting{"once"}), say("posted")}})
	pending := rig.State(t, run, agent.StateNeedsApproval).Pending[0]
	approval := agent.Approval{ID: pending.ID, Approved: true}
	expect.NoError(t, h.Temporal.SignalWorkflow(t.Context(), run.ID(), "", wire.SignalApprove, approval))
	rig.Result(t, run, agent.Succeeded)
	history := rig.History(t, h.Temporal, run.ID())
	signaled := slices.IndexFunc(history, func(e *historypb.HistoryEvent) bool { return e.GetWorkflowExecutionSignaledEventAttributes() != nil })
	task := slices.IndexFunc(history[signaled:], func(e *historypb.HistoryEvent) bool { return e.GetWorkflowTaskCompletedEventAttributes() != nil })
	_, err := h.Temporal.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.ID()},
		WorkflowTaskFinishEventId: history[signaled+task].GetEventId(), RequestId: rand.Text(),
	})
	expect.NoError(t, err)
	rig.Result(t, run, agent.Succeeded)
	world.holds(t, "once")
}

func TestChildrenSurviveTheirParentsContinueAsNew(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	long, finish := make(chan struct{}), make(chan struct{})
	h, run, world := guarded(t, cast{
		"lead":   {use("delegate", background("worker", "parked")).And("delegate", background("worker", "running")), held(use("todo_read", nil), long)},
		"parked": {use("post", posting{"late"}), say("was parked")}, "running": {held(say("was running"), finish)},
	})
	rig.State(t, run, agent.StateNeedsApproval)
	reached(t, h.Model, "running", 0)
	var padding errgroup.Group
	padding.SetLimit(8)
	for range 2000 {
		padding.Go(func() error {
			return h.Temporal.SignalWorkflow(t.Context(), run.ID(), "", wire.SignalWake, wire.None{})
		})
	}
	expect.NoError(t, padding.Wait())
	close(long)
	reached(t, h.Model, "lead", 2)
	if rig.History(t, h.Temporal, run.ID())[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() == "" {
		t.Fatal("the parent did not continue as new")
	}
	close(finish)
	approve(t, run)
	rig.Result(t, run, agent.Succeeded)
	heard(t, h.Model, "lead", "was running")
	heard(t, h.Model, "lead", "was parked")
	world.holds(t, "late")
}

func TestResetParentFindsItsChildrenAgain(t *testing.T) {
	t.Parallel()
	h, run, world := guarded(t, cast{
		"lead":  {use("delegate", task("worker", "early")), use("delegate", task("worker", "parked"))},
		"early": {say("ended early")}, "parked": {use("post", posting{"once"}), say("was parked")},
	})
	rig.State(t, run, agent.StateNeedsApproval)
	first := int64(0)
	for _, event := range rig.History(t, h.Temporal, run.ID()) {
		if first == 0 && event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			first = event.GetEventId()
		}
	}
	_, err := h.Temporal.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.ID()}, WorkflowTaskFinishEventId: first, RequestId: rand.Text(),
	})
	expect.NoError(t, err)
	run = h.Client.Get(run.ID())
	rig.Eventually(t, "the parent has retraced its steps", func() bool { return rig.State(t, run, agent.StateNeedsApproval).Turn == 2 })
	approve(t, run)
	result := rig.Result(t, run, agent.Succeeded)
	heard(t, h.Model, "lead", "ended early", "was parked")
	world.holds(t, "once")
	if n := len(h.Model.Requests()) - result.Usage.UnknownCalls; n > 6 || result.Usage.ModelCalls != 6 {
		t.Errorf("the model answered %d times, and the usage is %+v; want 6", n, result.Usage)
	}
}

func TestParentCancelsAChild(t *testing.T) {
	t.Parallel()
	parked := make(chan struct{})
	h, run, world := guarded(t, cast{
		"lead": {use("delegate", background("worker", "a")), held(use("child_control", control(0, "cancel")), parked)}, "a": {use("post", posting{"x"})},
	})
	rig.State(t, run, agent.StateNeedsApproval)
	close(parked)
	rig.Result(t, run, agent.Succeeded)
	heard(t, h.Model, "lead", "outcome: canceled")
	world.holds(t)
}

func TestEndOfAParentSettlesItsTree(t *testing.T) {
	t.Parallel()
	for outcome, end := range map[agent.Outcome]func(*testsuite.Harness, *client.Run) error{
		agent.Canceled: func(_ *testsuite.Harness, run *client.Run) error { return run.Cancel(t.Context()) },
		agent.Unknown: func(h *testsuite.Harness, run *client.Run) error {
			return h.Temporal.TerminateWorkflow(t.Context(), run.ID(), "", "test")
		},
	} {
		t.Run(string(outcome), func(t *testing.T) {
			t.Parallel()
			h, run, world := guarded(t, cast{
				"lead": {use("delegate", background("worker", "middle"))}, "middle": {use("delegate", task("worker", "leaf"))},
				"leaf": {use("post", posting{"x"})},
			})
			leaf := rig.State(t, run, agent.StateNeedsApproval).Pending[0].RunID
			middle := childIDs(reached(t, h.Model, "lead", 1))[0]
			expect.NoError(t, end(h, run))
			rig.Result(t, run, outcome)
			rig.Result(t, h.Client.Get(middle), agent.Canceled)
			rig.Result(t, h.Client.Get(leaf), agent.Canceled)
			world.holds(t)
		})
	}
}

func TestParentHearsOfATerminatedChild(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	h, run, _ := guarded(t, cast{"lead": {use("delegate", task("worker", "a"))}, "a": {use("post", posting{"x"})}})
	child := rig.State(t, run, agent.StateNeedsApproval).Pending[0].RunID
	expect.NoError(t, h.Temporal.TerminateWorkflow(t.Context(), child, "", "test"))
	if result := rig.Result(t, run, agent.Succeeded); result.Usage.ModelCalls != 3 {
		t.Errorf("the root counts %d model calls, want 3", result.Usage.ModelCalls)
	}
	heard(t, h.Model, "lead", "outcome: unknown", "terminated")
}

func TestChildKeepsToItsRolesLimits(t *testing.T) {
	t.Parallel()
	h := rig.InProcess(t, cast{
		"lead": {use("delegate", task("brief", "chatty")), use("delegate", task("hasty", "slow"))},
		"slow": {held(say("too late"), t.Context().Done())}, "chatty": {use("todo_read", nil), use("todo_read", nil)},
	}.respond, worker.Options{})
	r := lead("", agent.Role{Name: "brief", MaxTurns: new(1)}, agent.Role{Name: "hasty", Timeout: new(agent.Duration(time.Second))})
	rig.Result(t, h.Start(r), agent.Succeeded)
	heard(t, h.Model, "lead", "outcome: failed", "max_turns", "outcome: failed", "budget.timeout")
}

func TestParentWaitsForBudgetThatItsChildHolds(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	h := rig.InProcess(t, cast{"lead": {use("delegate", background("greedy", "a")), use("child_result", child(0))}, "a": {held(say("frugal"), finish)}}.respond, worker.Options{})
	r := lead("", agent.Role{Name: "greedy", MaxTurns: new(100)})
	r.Budget.MaxTurns = new(10)
	run := h.Start(r)
	rig.Eventually(t, "the parent has been refused its third turn", func() bool {
		history, turns := rig.History(t, h.Temporal, run.ID()), 0
		for _, event := range history {
			// Event ids count from 1.
			if done := event.GetActivityTaskCompletedEventAttributes(); done != nil &&
				history[done.GetScheduledEventId()-1].GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == string(wire.AskModel) {
				turns++
			}
		}
		return turns >= 3 || history[len(history)-1].GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED
	})
	close(finish)
	rig.Result(t, run, agent.Succeeded)
	heard(t, h.Model, "lead", "still working", "frugal")
}
