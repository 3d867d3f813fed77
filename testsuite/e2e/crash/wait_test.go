package crash

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// serveOtherTeam starts a plain Temporal worker on a queue of its own, and configures its workflow and its
// activity as tools.
func (w *world) serveOtherTeam() {
	queue := "other-" + rand.Text()
	other := temporalworker.New(w.Temporal, queue, temporalworker.Options{})
	other.RegisterActivityWithOptions(func(ctx context.Context, in entry) (string, error) {
		return appendLine(ctx, agent.Call{}, in)
	}, activity.RegisterOptions{Name: "Append"})
	other.RegisterWorkflowWithOptions(func(ctx workflow.Context, in entry) (string, error) {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: rig.Patience})
		var said string
		err := workflow.ExecuteActivity(ctx, "Append", in).Get(ctx, &said)
		return said, err
	}, workflow.RegisterOptions{Name: "AppendAll"})
	w.check(other.Start())
	w.t.Cleanup(other.Stop)
	w.Config.TemporalTools = map[string]worker.TemporalTool{
		"workflow": {Workflow: "AppendAll", TaskQueue: queue},
		"activity": {Activity: "Append", TaskQueue: queue},
		"hasty":    {Activity: "Append", TaskQueue: queue, Timeout: agent.Duration(2 * time.Second)},
	}
}

// completeOnce sends a call's completion twice.
func (w *world) completeOnce(run *client.Run, key string) {
	w.t.Helper()
	w.check(run.Complete(w.t.Context(), agent.Completion{ID: key, Result: "added x"}))
	err := run.Complete(w.t.Context(), agent.Completion{ID: key, Result: "added again"})
	if err == nil || !strings.Contains(err.Error(), string(agent.CodeNotPending)) {
		w.t.Errorf("the second completion got %v", err)
	}
}

// waitingCells are the cells of the matrix for the tools that wait. None needs a person.
var waitingCells = []cell{
	{"append_later", "after-act", "kill"},
	{"append_later", "after-receipt", "kill"},
	{"external", "before-claim", "kill"},
	{"external", "after-claim", "kill"},
	{"workflow", "before-claim", "kill"},
	{"workflow", "after-claim", "kill"},
	{"activity", "after-claim", "kill"},
	{"workflow", "after-claim", "freeze"},
	{"activity", "before-claim", "freeze"},
}

func TestWorkThatIsWaitedForHappensOnceAcrossACrash(t *testing.T) {
	t.Parallel()
	for i, c := range waitingCells {
		t.Run(c.name(), func(t *testing.T) {
			if i%3 != 0 {
				rig.Long(t)
			}
			c.testWaiting(newWorld(t))
		})
	}
}

func (c cell) testWaiting(w *world) {
	w.serveOtherTeam()
	w.script(testsuite.Use(c.effect, w.entry("x")), done)
	reached := w.arm(c.point)
	victim, cut := w.freezable()
	run := w.Start(agent.Request{Prompt: "work", Tools: agent.ToolSet{External: []agent.ExternalTool{{Name: "external"}}}})
	reached()
	cut()
	if c.fault == "kill" {
		victim.Kill()
	}
	w.Embedded()

	switch c.effect {
	case "append_later":
		w.completeOnce(run, rig.ReadFile(w.t, w.path()+".key"))
	case "external":
		pending := rig.State(w.t, run, agent.StateWaitingForTool).Pending[0]
		_, err := appendLine(w.t.Context(), agent.Call{}, w.entry("x"))
		w.check(err)
		w.completeOnce(run, pending.Key)
	}
	rig.Result(w.t, run, agent.Succeeded)
	if c.fault == "freeze" {
		victim.Signal(syscall.SIGCONT)
		victim.Signal(syscall.SIGTERM)
		victim.Wait(w.t)
	}
	w.wantLines("x", 1)
	w.wantResults("added x")
}

// lengthen sends a run signals until it has continued as new.
func (w *world) lengthen(run *client.Run) {
	execution := func() string {
		described, err := w.Temporal.DescribeWorkflowExecution(w.t.Context(), run.ID(), "")
		w.check(err)
		return described.GetWorkflowExecutionInfo().GetExecution().GetRunId()
	}
	for first := execution(); execution() == first; {
		for range 100 {
			w.check(w.Temporal.SignalWorkflow(w.t.Context(), run.ID(), "", "padding", nil))
		}
	}
}

func TestWaitsSurviveThreeDeploysAKillAndContinueAsNew(t *testing.T) {
	rig.Long(t)
	w := newWorld(t)
	w.serveOtherTeam()
	w.script(testsuite.Use("append_later", w.entry("x")).And("workflow", w.gatedEntry("y")).And("activity", w.gatedEntry("z")), done)
	serving := w.Embedded()
	run := w.Start(agent.Request{Prompt: "work"})
	w.awaitLine("y")
	w.awaitLine("z")
	for range 3 {
		serving.Signal(syscall.SIGTERM)
		serving.Wait(t)
		serving = w.Embedded()
	}
	w.lengthen(run)
	serving.Kill()
	w.Embedded()
	if pending := rig.State(t, run, agent.StateWaitingForTool).Pending; len(pending) != 3 {
		t.Fatalf("pending: %+v", pending)
	}

	w.openGate()
	command := w.Command("complete", run.ID(), rig.ReadFile(t, w.path()+".key"), "--result", "added x")
	if status := command.Wait(t); status != 0 {
		t.Fatalf("complete exited with %d: %s", status, command.Stderr())
	}
	rig.Result(t, run, agent.Succeeded)
	for _, line := range []string{"x", "y", "z"} {
		w.wantLines(line, 1)
	}
	w.wantResults("added x", "added y", "added z")
}

func TestTemporalToolStartsOnceThroughAResetToAnyPoint(t *testing.T) {
	rig.Long(t)
	w := newWorld(t)
	w.serveOtherTeam()
	w.script(testsuite.Use("workflow", w.gatedEntry("y")).And("activity", w.gatedEntry("z")), done)
	w.Worker()
	run := w.Start(agent.Request{Prompt: "work"})
	w.awaitLine("y")
	w.awaitLine("z")
	history := rig.History(t, w.Temporal, run.ID())
	first := history[0].GetWorkflowExecutionStartedEventAttributes().GetFirstExecutionRunId()
	for _, event := range slices.Backward(history) {
		if event.GetEventType() != enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			continue
		}
		_, err := w.Temporal.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
			Namespace:                 "default",
			WorkflowExecution:         &commonpb.WorkflowExecution{WorkflowId: run.ID(), RunId: first},
			WorkflowTaskFinishEventId: event.GetEventId(),
			RequestId:                 rand.Text(),
		})
		w.check(err)
		rig.State(t, run, agent.StateWaitingForTool)
	}
	w.openGate()
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("y", 1)
	w.wantLines("z", 1)
	w.wantResults("added y", "added z")
}

func TestCancelReachesAToolsWorkflowAndALateCompletionTheJournal(t *testing.T) {
	w := newWorld(t)
	w.serveOtherTeam()
	w.script(testsuite.Use("append_later", w.entry("x")).And("workflow", w.gatedEntry("y")), done)
	w.Embedded()
	request := agent.Request{Prompt: "work", Scope: agent.Scope{Session: "session"}}
	run := w.Start(request)
	w.awaitLine("y")
	w.awaitEvent(run, enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED)
	w.check(run.Cancel(t.Context()))
	open := rig.Result(t, run, agent.Canceled).Unresolved
	if len(open) != 1 || open[0].Tool != "append_later" {
		t.Fatalf("unresolved: %+v", open)
	}

	w.completeOnce(run, open[0].Key)
	rig.Result(t, w.Start(request), agent.Succeeded)
	w.wantResults("Do not assume either", "it was canceled")
	w.wantNews("added x")
	w.openGate()
}

func TestWorkflowOfATerminatedRunIsCanceledThoughNobodyLooks(t *testing.T) {
	rig.Long(t)
	w := newWorld(t)
	w.serveOtherTeam()
	w.script(testsuite.Use("workflow", w.gatedEntry("y")), done)
	w.Worker()
	run := w.Start(agent.Request{Prompt: "work"})
	w.awaitLine("y")
	described, err := w.Temporal.DescribeWorkflowExecution(t.Context(), run.ID(), "")
	w.check(err)
	w.check(w.Temporal.TerminateWorkflow(t.Context(), run.ID(), "", "by an operator"))

	err = w.Temporal.GetWorkflow(t.Context(), described.GetPendingChildren()[0].GetWorkflowId(), "").Get(t.Context(), nil)
	if !temporal.IsCanceledError(err) {
		t.Errorf("the tool's workflow ended with %v", err)
	}
	w.openGate()
}

func TestEffectActivityThatTimesOutIsUnknownAndNotRepeated(t *testing.T) {
	w := newWorld(t)
	w.serveOtherTeam()
	w.script(testsuite.Use("hasty", w.gatedEntry("x")), done)
	w.Worker()
	run := w.Start(agent.Request{Prompt: "work"})
	wantIn(t, w.decide(run, agent.VerdictApplied).Reason, "activity Append")
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
}

func TestCustomerIsAnsweredWhileACallWaits(t *testing.T) {
	w := newWorld(t)
	w.respond.Store(new(func(r testsuite.ModelRequest) testsuite.Reply {
		switch last := r.Messages[len(r.Messages)-1].Text; {
		case strings.Contains(last, "added x"):
			return testsuite.Say("It is done.")
		case strings.Contains(last, "Any news?"):
			return testsuite.Say("Not yet.")
		}
		return testsuite.Use("append_later", w.entry("x"))
	}))
	serving := w.Embedded()
	run := w.Start(agent.Request{Prompt: "work", Tools: agent.ToolSet{Converse: true}})
	pending := rig.State(t, run, agent.StateWaitingForTool).Pending[0]
	w.check(run.Steer(t.Context(), agent.Steer{Text: "Any news?"}))
	for event, err := range run.Watch(t.Context(), "") {
		w.check(err)
		if event.Data.Text == "Not yet." {
			break
		}
	}
	serving.Signal(syscall.SIGTERM)
	serving.Wait(t)
	w.Embedded()
	w.check(w.Temporal.SignalWorkflow(t.Context(), run.ID(), "", wire.SignalComplete, agent.Completion{ID: pending.ID, Result: "added x"}))
	wantIn(t, rig.Result(t, run, agent.Succeeded).Text, "It is done.")
	w.wantLines("x", 1)
	w.wantResults("This call is pending")
}
