package crash

import (
	"crypto/rand"
	"net/http"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// execute starts a run as any Temporal client may, with options that reckon's would not choose.
func (w *world) execute(options temporalclient.StartWorkflowOptions) *client.Run {
	options.TaskQueue = w.Config.TaskQueue
	started, err := w.Temporal.ExecuteWorkflow(w.t.Context(), options, agent.WorkflowType, w.request("work"))
	w.check(err)
	return w.Client.Get(started.GetID())
}

func (w *world) attemptOf(run *client.Run) int32 {
	return rig.History(w.t, w.Temporal, run.ID())[0].GetWorkflowExecutionStartedEventAttributes().GetAttempt()
}

// reset takes a run back to before its first activity.
func (w *world) reset(run *client.Run) {
	for _, event := range rig.History(w.t, w.Temporal, run.ID()) {
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			_, err := w.Temporal.ResetWorkflowExecution(w.t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
				Namespace: temporalclient.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.ID()},
				WorkflowTaskFinishEventId: event.GetEventId(), RequestId: rand.Text(),
			})
			w.check(err)
			return
		}
	}
}

func TestResetAfterASteerRetracesTheRun(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("append", w.gatedEntry("a")), testsuite.Use("run_command", echoing("b", "until [ -e later ]; do sleep 0.05; done")), done)
	w.Embedded()
	run := w.start()
	w.awaitLine("a")
	w.check(run.Steer(t.Context(), agent.Steer{Text: "add b too"}))
	w.openGate()
	w.awaitLine("b")

	w.reset(run) // with the command under way
	rig.WriteFile(t, w.dir+"/later", "")
	rig.Result(t, run, agent.Succeeded)
	w.reset(run) // and after the end
	rig.Result(t, run, agent.Succeeded)

	w.wantLines("a", 1)
	w.wantLines("b", 1)
	w.wantResults("added a", echoed("b"))
	w.wantNews("add b too")
	if asked := len(w.Model.Requests()); asked != 3 {
		t.Errorf("the model was asked %d times for three replies", asked)
	}
}

func TestReusedRunIDIsANewRun(t *testing.T) {
	w := newWorld(t)
	w.Embedded()
	options := temporalclient.StartWorkflowOptions{ID: "reused-" + rand.Text()}
	for _, line := range []string{"first", "second"} {
		w.script(testsuite.Use("append", w.entry(line)), done)
		rig.Result(t, w.execute(options), agent.Succeeded)
		w.wantLines(line, 1)
		w.wantResults("added " + line)
	}
}

func TestCallersRetryPolicyRepeatsNoEffect(t *testing.T) {
	t.Parallel()
	retry := &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, BackoffCoefficient: 1}

	t.Run("a failure after an effect is final", func(t *testing.T) {
		w := newWorld(t)
		w.script(testsuite.Use("append", w.entry("x")), testsuite.Reply{Status: http.StatusBadRequest})
		w.Embedded()
		run := w.execute(temporalclient.StartWorkflowOptions{RetryPolicy: retry})
		if result := rig.Result(t, run, agent.Failed); result.Retryable || result.SideEffects != agent.EffectsPossible || w.attemptOf(run) != 1 {
			t.Errorf("attempt %d ended with %+v", w.attemptOf(run), result)
		}
		w.wantLines("x", 1)
		w.wantResults("added x")
	})

	t.Run("a retry after a timeout takes up the effect", func(t *testing.T) {
		w := newWorld(t)
		w.script(testsuite.Use("append", w.entry("a")), testsuite.Use("run_command", echoing("b", awaitGate)), done)
		w.Embedded()
		run := w.execute(temporalclient.StartWorkflowOptions{RetryPolicy: retry, WorkflowRunTimeout: 8 * time.Second})
		w.awaitLine("b")
		before := w.attemptOf(run)
		rig.Eventually(t, "the workflow is retried", func() bool { return w.attemptOf(run) > before })
		w.openGate()
		rig.Result(t, run, agent.Succeeded)
		w.wantLines("a", 1)
		w.wantLines("b", 1)
		w.wantResults("added a", echoed("b"))
	})
}

func TestNewRunInheritsWhatATerminatedOneLeftOpen(t *testing.T) {
	t.Parallel()

	t.Run("a command is stopped and reported", func(t *testing.T) {
		w := newWorld(t)
		sleeper := newSleeper()
		w.script(testsuite.Use("run_command", echoing("x", sleeper.command())), done)
		w.Embedded()
		first := w.startInSession("work")
		sleeper.await(t, true)
		w.check(w.Temporal.TerminateWorkflow(t.Context(), first.ID(), "", "test"))
		rig.Result(t, first, agent.Unknown)

		rig.Result(t, w.startInSession("go on"), agent.Succeeded)
		sleeper.wantGone(t)
		w.wantLines("x", 1)
		w.wantResults("may or may not have taken effect")
		w.wantNews("stopped before it finished")
	})

	t.Run("an unknown outcome parks it", func(t *testing.T) {
		w := newWorld(t)
		w.script(testsuite.Use("append", w.gatedEntry("x")), done)
		victim := w.Embedded()
		first := w.startInSession("work")
		w.awaitLine("x")
		victim.Kill()
		w.check(w.Temporal.TerminateWorkflow(t.Context(), first.ID(), "", "test"))
		w.Embedded()

		second := w.startInSession("go on")
		rig.State(t, second, agent.StateNeedsReconciliation)
		if asked := len(w.Model.Requests()); asked != 1 {
			t.Errorf("the model was asked %d times with an outcome unknown", asked)
		}
		if pending := w.decide(second, agent.VerdictApplied); pending.RunID != first.ID() {
			t.Errorf("it waited for %+v", pending)
		}
		rig.Result(t, second, agent.Succeeded)
		w.wantLines("x", 1)
		w.wantNews("confirmed that it took effect")
	})
}
