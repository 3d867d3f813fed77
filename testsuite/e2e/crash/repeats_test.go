package crash

import (
	"database/sql"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestToolThatOutlastsTheHeartbeatTimeoutRunsOnce(t *testing.T) {
	w := newWorld(t)
	w.Config.HeartbeatTimeout = agent.Duration(3 * time.Second)
	w.script(testsuite.Use("append", w.gatedEntry("x")), done)
	worker := w.Embedded()
	run := w.start()
	w.awaitLine("x")
	worker.Signal(syscall.SIGSTOP)
	w.awaitEvent(run, enumspb.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT)
	worker.Signal(syscall.SIGCONT)
	w.openGate()
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantResults("added x")
}

func TestKillDuringTheSecondOfThreeCallsRepeatsNone(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("append", w.entry("a")).And("run_command", echoing("b", awaitGate)).And("append", w.entry("c")), done)
	victim := w.Embedded()
	run := w.start()
	w.awaitLine("b")
	victim.Kill()
	w.openGate()
	w.Embedded()
	rig.Result(t, run, agent.Succeeded)
	if got := rig.ReadFile(t, w.path()); got != "END\na\nb\nc\n" {
		t.Errorf("the ledger is %q", got)
	}
	w.wantResults("added a", echoed("b"), "added c")
}

func TestStoreFailureAfterAnEffectLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("append", w.gatedEntry("x")), done)
	w.Embedded()
	run := w.start()
	w.awaitLine("x")

	db, err := sql.Open("sqlite", filepath.Join(w.Config.DataDir, "store.db")+"?_pragma=busy_timeout(60000)")
	w.check(err)
	defer db.Close()
	_, err = db.Exec(`CREATE TRIGGER outage BEFORE UPDATE ON effects BEGIN SELECT RAISE(ABORT, 'disk full'); END`)
	w.check(err)
	w.openGate()
	w.awaitEvent(run, enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED)
	_, err = db.Exec(`DROP TRIGGER outage`)
	w.check(err)

	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantResults("added x")
}

// The first run warms the worker's caches, and the second is replayed by a worker that has none,
// and whose operator has edited the agent's instructions.
func TestRunGoesOnWithAColdWorkerAndAnEditedPrompt(t *testing.T) {
	w := newWorld(t)
	w.Config.Agents = map[string]agent.Request{"clerk": {Instructions: "Be careful."}}
	request := w.request("work")
	request.Agent = "clerk"
	warm := w.Embedded()
	w.script(testsuite.Use("append", w.entry("first")), done)
	rig.Result(t, w.Start(request), agent.Succeeded)

	w.script(testsuite.Use("append", w.entry("a")), testsuite.Use("run_command", echoing("b", awaitGate)), done)
	run := w.Start(request)
	w.awaitLine("b")
	warm.Kill()
	w.Config.Agents = map[string]agent.Request{"clerk": {Instructions: "Be quick."}}
	w.Embedded()
	w.openGate()
	rig.Result(t, run, agent.Succeeded)

	w.wantLines("a", 1)
	w.wantLines("b", 1)
	w.wantResults("added a", echoed("b"))
	if requests := w.Model.Requests(); requests[len(requests)-1].System != requests[0].System {
		t.Error("the system prompt changed in the middle of a run")
	}
	for _, event := range rig.History(t, w.Temporal, run.ID()) {
		if failed := event.GetWorkflowTaskFailedEventAttributes(); failed != nil {
			t.Errorf("a workflow task failed: %v", failed)
		}
	}
}

func TestCommandWhoseSupervisorDiedTooNeedsAPerson(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("run_command", echoing("x", awaitGate+"; echo orphan >> ledger")), done)
	victim := w.Embedded()
	run := w.start()
	w.awaitLine("x")
	supervisors := childrenOf(t, victim.PID())
	if len(supervisors) != 1 {
		t.Fatalf("the worker's children are %v", supervisors)
	}
	victim.Kill()
	w.check(syscall.Kill(supervisors[0], syscall.SIGKILL))
	w.Embedded()

	wantIn(t, rig.State(t, run, agent.StateNeedsReconciliation).Pending[0].Reason, "supervisor died")
	w.wantResults()
	w.openGate()
	w.awaitLine("orphan") // it was right not to call the command over
	w.decide(run, agent.VerdictApplied)
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantResults("confirmed that it took effect")
}

// While the owner lives, nothing proves that its effect will not happen. Its death does.
func TestParkedRunGoesOnOnceTheFrozenOwnerIsKilled(t *testing.T) {
	rig.Long(t)
	w := newWorld(t)
	w.script(testsuite.Use("append_provably", w.entry("x")), done)
	reached := w.arm("mid-act")
	victim, cut := w.freezable()
	run := w.start()
	reached()
	cut()
	w.Embedded()
	rig.State(t, run, agent.StateNeedsReconciliation)
	victim.Kill()
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantResults("added x")
}

func TestLateReceiptUnparksTheRunEvenIfItsWorkerDiesAtOnce(t *testing.T) {
	rig.Long(t)
	w := newWorld(t)
	w.script(testsuite.Use("append_briefly", w.entry("x")), done)
	reached, stored := w.arm("after-act"), w.arm("before-wake")
	victim, cut := w.freezable()
	run := w.start()
	reached()
	cut()
	other := w.Embedded()
	rig.State(t, run, agent.StateNeedsReconciliation)
	other.Kill() // or its sweep might store the receipt first
	victim.Signal(syscall.SIGCONT)
	stored()
	victim.Kill()
	w.Embedded()
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantResults("added x")
}
