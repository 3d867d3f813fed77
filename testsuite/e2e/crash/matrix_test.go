package crash

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// cell is one way for one kind of effect to lose its worker.
type cell struct{ effect, point, fault string }

func (c cell) name() string { return c.effect + "/" + c.point + "/" + c.fault }

// quickCells stand for the whole matrix where time is short.
var quickCells = []cell{
	{"file", "mid-act", "kill"},
	{"file", "after-act", "kill"},
	{"command", "mid-act", "kill"},
	{"command", "before-claim", "freeze"},
	{"probed", "after-act", "kill"},
	{"probed", "after-claim", "freeze"},
	{"unprobed", "after-act", "kill"},
}

func TestEffectHappensOnceAcrossACrash(t *testing.T) {
	t.Parallel()
	for _, c := range quickCells {
		t.Run(c.name(), c.test)
	}
}

// call returns the reply that causes the effect, and what the model should hear of it.
func (c cell) call(w *world) (_ testsuite.Reply, result string) {
	switch c.effect {
	case "file":
		return testsuite.Use("edit_file", editing("x")), "Edited ledger."
	case "command":
		command := echoing("x", "sleep 0.5")
		command["timeout_seconds"] = 20
		return testsuite.Use("run_command", command), echoed("x")
	case "probed":
		return testsuite.Use("append_provably", w.entry("x")), "added x"
	default:
		return testsuite.Use("append_briefly", w.entry("x")), "added x"
	}
}

func (c cell) test(t *testing.T) {
	if c.fault == "kill" {
		c.kill(t)
	} else {
		c.freeze(t)
	}
}

func (c cell) kill(t *testing.T) {
	w := newWorld(t)
	call, result := c.call(w)
	w.script(call, done)
	reached := w.arm(c.point)
	victim := w.Embedded()
	run := w.start()
	reached()
	victim.Kill()
	w.Embedded()

	times := 1
	if c.effect == "unprobed" && slices.Contains([]string{"after-claim", "mid-act", "after-act"}, c.point) {
		rig.State(t, run, agent.StateNeedsReconciliation)
		w.wantResults() // none, until a person has looked
		verdict := agent.VerdictApplied
		if result = "confirmed that it took effect"; c.point != "after-act" {
			verdict, result, times = agent.VerdictNotApplied, "found that it did not take effect", 0
		}
		w.decide(run, verdict)
	}
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", times)
	w.wantResults(result)
}

// freeze wakes the worker only when another has done all that it can: told the model, or given
// up on the frozen one at the tool's deadline. No person is needed.
func (c cell) freeze(t *testing.T) {
	w := newWorld(t)
	call, result := c.call(w)
	over := make(chan struct{})
	w.script(call, testsuite.Reply{Text: "done", Hold: over})
	w.Config.DrainTimeout = agent.Duration(3 * time.Second)
	reached := w.arm(c.point)
	victim, cut := w.freezable()
	run := w.start()
	reached()
	cut()
	w.Embedded()

	told := func() bool { return len(heard(w.Model, "tool")) > 0 }
	rig.Eventually(t, "the run goes on or parks", func() bool {
		status, _ := run.Status(t.Context())
		return told() || status.State == agent.StateNeedsReconciliation
	})
	victim.Signal(syscall.SIGCONT)
	rig.Eventually(t, "the model is told", told)
	// It finishes what it has begun while the run is live, so only the journal holds it back.
	victim.Signal(syscall.SIGTERM)
	victim.Wait(t)
	close(over)
	rig.Result(t, run, agent.Succeeded)

	times := 1
	if c.effect == "file" && c.point == "mid-act" {
		times, result = 0, "nothing happened" // a write that wakes past its deadline does not rename
	}
	w.wantLines("x", times)
	w.wantResults(result)
}
