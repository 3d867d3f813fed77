package crash

import (
	"syscall"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestCancelStopsTheProcessTreeAndAnswersEveryCall(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"with its worker": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			sleeper := newSleeper()
			w.script(testsuite.Use("run_command", echoing("x", sleeper.command()+" & wait")).And("append", w.entry("never")), done)
			worker := w.Embedded()
			run := w.startInSession("work")
			sleeper.await(t, true)
			if restart {
				worker.Kill()
				w.Embedded()
			}
			w.check(run.Cancel(t.Context()))
			if result := rig.Result(t, run, agent.Canceled); len(result.Unresolved) > 0 {
				t.Errorf("unresolved: %+v", result.Unresolved)
			}
			sleeper.wantGone(t)

			rig.Result(t, w.startInSession("go on"), agent.Succeeded)
			w.wantLines("x", 1)
			w.wantLines("never", 0)
			w.wantResults("stopped before it finished", "Not run")
		})
	}
}

func TestCancelLeavesAnUnprovenEffectUnresolved(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("append", w.gatedEntry("x")), done)
	w.Embedded()
	run := w.start()
	w.awaitLine("x")
	w.check(run.Cancel(t.Context()))
	if result := rig.Result(t, run, agent.Canceled); len(result.Unresolved) != 1 || result.Unresolved[0].Tool != "append" {
		t.Errorf("unresolved: %+v", result.Unresolved)
	}
}

func TestCancelInTheMiddleOfAStreamLeavesNothingOfIt(t *testing.T) {
	w := newWorld(t)
	held := testsuite.Use("append", w.entry("never"))
	held.Hold = make(chan struct{})
	w.script(held)
	w.Embedded()
	run := w.startInSession("work")
	rig.Eventually(t, "the model is asked", func() bool { return len(w.Model.Requests()) > 0 })
	w.check(run.Cancel(t.Context()))
	rig.Result(t, run, agent.Canceled)

	w.script(done)
	rig.Result(t, w.startInSession("go on"), agent.Succeeded)
	w.wantLines("never", 0)
	w.wantResults()
}

func TestFrozenWorkerCannotActForACanceledRun(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	for _, point := range []string{"before-claim", "after-claim"} {
		t.Run(point, func(t *testing.T) {
			w := newWorld(t)
			w.script(testsuite.Use("append", w.entry("x")), done)
			reached := w.arm(point)
			victim, cut := w.freezable()
			run := w.startInSession("work")
			reached()
			cut()
			w.Embedded()
			w.check(run.Cancel(t.Context()))
			claimed := point == "after-claim"
			if result := rig.Result(t, run, agent.Canceled); claimed != (len(result.Unresolved) > 0) {
				t.Errorf("unresolved: %+v", result.Unresolved)
			}
			victim.Signal(syscall.SIGCONT)
			victim.Signal(syscall.SIGTERM)
			victim.Wait(t)

			rig.Result(t, w.startInSession("go on"), agent.Succeeded)
			w.wantLines("x", 0)
			if claimed {
				w.wantResults("may or may not have taken effect")
				w.wantNews("did not take effect")
			} else {
				w.wantResults("Not run")
			}
		})
	}
}

func TestStoppingWorkerFinishesItsEffectAndStartsNoOther(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("append", w.gatedEntry("a")).And("append", w.entry("b")), done)
	w.Config.DrainTimeout = agent.Duration(rig.Patience)
	worker := w.Embedded()
	run := w.start()
	w.awaitLine("a")
	worker.Signal(syscall.SIGTERM)
	worker.Await(t, "draining")
	w.openGate()
	if status := worker.Wait(t); status != 0 {
		t.Errorf("the worker exited with status %d", status)
	}
	w.wantLines("b", 0)

	w.Embedded()
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("a", 1)
	w.wantLines("b", 1)
	w.wantResults("added a", "added b")
}

func TestCommandOutlivesAWorkerThatStops(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("run_command", echoing("x", awaitGate)), done)
	w.Config.DrainTimeout = agent.Duration(100 * time.Millisecond)
	worker := w.Worker()
	run := w.start()
	w.awaitLine("x")
	worker.Signal(syscall.SIGTERM)
	worker.Wait(t)
	w.Worker()
	w.openGate()
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantResults(echoed("x"))
}

func TestStreamCutBySIGTERMIsAskedForAgain(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Reply{Text: "half an", Hold: make(chan struct{})})
	w.Config.DrainTimeout = agent.Duration(100 * time.Millisecond)
	worker := w.Embedded()
	run := w.start()
	rig.Eventually(t, "the model is asked", func() bool { return len(w.Model.Requests()) > 0 })
	worker.Signal(syscall.SIGTERM)
	worker.Wait(t)
	w.script(testsuite.Say("a whole answer"))
	w.Embedded()
	if result := rig.Result(t, run, agent.Succeeded); result.Text != "a whole answer" || result.Usage.UnknownCalls != 1 {
		t.Errorf("the run said %q, with %d unknown calls", result.Text, result.Usage.UnknownCalls)
	}
}
