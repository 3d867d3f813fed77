package crash

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/system/disk/disktest"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func (w *world) deleteJobRecords() {
	w.t.Helper()
	gone := filepath.Join(w.Config.DataDir, "gone")
	w.check(os.Rename(filepath.Join(w.Config.DataDir, "jobs"), gone))
	_ = os.RemoveAll(gone) // a supervisor may be writing its last
}

func TestCommandWhoseRecordIsDeletedParksAndIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("run_command", echoing("x", awaitGate)), done)
	w.Embedded()
	run := w.start()
	w.awaitLine("x")
	w.deleteJobRecords()
	wantIn(t, w.decide(run, agent.VerdictApplied).Reason, "is missing")
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantResults("confirmed that it took effect")
}

func TestCommandThatWasClaimedAndNeverStartedNeedsNoPerson(t *testing.T) {
	cell{"command", "after-claim", "kill"}.test(t)
}

func TestUnusedTicketIsCollected(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("run_command", echoing("x", "true")))
	reached := w.arm("after-claim")
	victim := w.Embedded()
	run := w.startInSession("work")
	reached()
	victim.Kill()
	count := func(pattern string) int {
		found, _ := filepath.Glob(filepath.Join(w.Config.DataDir, "jobs", "*", pattern))
		return len(found)
	}
	if count("*/ticket.*") != 1 {
		t.Fatal("there is no ticket")
	}
	w.check(run.Cancel(t.Context()))
	w.Embedded()
	rig.Result(t, run, agent.Canceled)
	_, err := w.Client.Collect(t.Context(), agent.Collection{})
	w.check(err)
	if count("*") > 0 {
		t.Error("the job's directory is left")
	}
}

func TestLostJobParksTheRunBeforeTheModelGoesOn(t *testing.T) {
	w := newWorld(t)
	sleeper := newSleeper()
	lost := make(chan struct{})
	reads := testsuite.Use("read_file", arguments{"path": "ledger"}).And("list_dir", arguments{"path": "."})
	reads.Hold = lost
	w.script(inBackground(arguments{"command": sleeper.command()}), reads, done)
	worker := w.Embedded()
	run := w.start()
	rig.Eventually(t, "the model has the job's id", func() bool { return len(w.Model.Requests()) == 2 })
	for _, supervisor := range childrenOf(t, worker.PID()) {
		w.check(syscall.Kill(supervisor, syscall.SIGKILL))
	}
	rig.Eventually(t, "the supervisor is gone", func() bool { return len(childrenOf(t, worker.PID())) == 0 })
	close(lost)

	status := rig.State(t, run, agent.StateNeedsReconciliation)
	if len(status.Pending) != 1 || len(w.Model.Requests()) != 2 {
		t.Errorf("after %d requests, pending: %+v", len(w.Model.Requests()), status.Pending)
	}
	wantIn(t, w.decide(run, agent.VerdictApplied).Reason, "supervisor died")
	rig.Result(t, run, agent.Succeeded)
	w.wantNews("confirmed that it took effect")
}

func TestJobThatIsLostAtTheEndHoldsUpTheChecks(t *testing.T) {
	w := newWorld(t)
	lost := make(chan struct{})
	w.script(inBackground(arguments{"command": awaitGate}), testsuite.Reply{Text: "done", Hold: lost})
	w.Embedded()
	request := w.request("work")
	request.Checks = []agent.Check{{Name: "check", Command: "echo checked >>ledger"}}
	run := w.Start(request)
	rig.Eventually(t, "the model has the job's id", func() bool { return len(w.Model.Requests()) == 2 })
	w.deleteJobRecords()
	close(lost)
	wantIn(t, w.decide(run, agent.VerdictAbandon).Reason, "is missing")
	rig.Result(t, run, agent.Unknown)
	w.wantLines("checked", 0)
}

func TestResultSurvivesAFullDisk(t *testing.T) {
	t.Parallel()
	small := disktest.Mount(t)
	w := worldOn(t, rig.Shared(t))
	w.Config.DataDir = filepath.Join(small.Dir, "data")
	w.script(testsuite.Use("run_command", echoing("x", awaitGate)), done)
	w.Embedded()
	run := w.start()
	w.awaitLine("x")
	free := small.Fill()
	w.openGate()
	rig.Eventually(t, "the supervisor holds the result", func() bool {
		held, _ := filepath.Glob(filepath.Join(w.Config.DataDir, "jobs", "*", "*", "unwritten"))
		return len(held) > 0
	})
	free()
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantResults(echoed("x"))
}

func TestDiskThatStaysFullIsNamedAndItsResultArrivesLater(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	small := disktest.Mount(t)
	w := worldOn(t, rig.Shared(t))
	w.Config.DataDir = filepath.Join(small.Dir, "data")
	w.Config.Store = filepath.Join(t.TempDir(), "store.db")
	answered := make(chan struct{})
	w.script(inBackground(echoing("x", awaitGate)), testsuite.Reply{Text: "done", Hold: answered}, done)
	w.Embedded()
	run := w.start()
	rig.Eventually(t, "the model has the job's id", func() bool { return len(w.Model.Requests()) == 2 })
	free := small.Fill()
	w.openGate()
	close(answered)

	reason := rig.State(t, run, agent.StateNeedsReconciliation).Pending[0].Reason
	if !strings.Contains(reason, "the disk that holds "+w.Config.DataDir) || strings.Contains(reason, "worker") {
		t.Errorf("the reason is %q", reason)
	}
	found, err := w.Client.Diagnose(t.Context())
	w.check(err)
	for _, d := range found {
		if strings.HasPrefix(d.Check, "disk space") != (d.Health == agent.HealthFailing) {
			t.Errorf("doctor found %+v", d)
		}
	}
	free()
	rig.Result(t, run, agent.Succeeded)
	w.wantNews(echoed("x"))
}
