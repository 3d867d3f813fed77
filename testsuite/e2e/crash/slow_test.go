//go:build chaos

package crash

import (
	"slices"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestRestOfTheCrashMatrix(t *testing.T) {
	t.Parallel()
	for _, effect := range []string{"file", "command", "probed", "unprobed"} {
		for _, point := range []string{"before-claim", "after-claim", "mid-act", "after-act", "after-receipt"} {
			for _, fault := range []string{"kill", "freeze"} {
				if c := (cell{effect, point, fault}); !slices.Contains(quickCells, c) {
					t.Run(c.name(), c.test)
				}
			}
		}
	}
}

// One tool ends during the outage, so that Temporal never hears its result, and one after it.
func TestEffectsOutliveTemporalBeingDown(t *testing.T) {
	t.Parallel()
	w := worldOn(t, rig.NewServer(t))
	elsewhere := newLedger(t, t.TempDir())
	w.respond.Store(new(func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case r.Turn() > 0:
			return testsuite.Say(r.Results()[0])
		case r.Prompt() == "command":
			return testsuite.Use("run_command", echoing("command", awaitGate))
		}
		return testsuite.Use("append", entry{w.path(), "tool", elsewhere.gate()})
	}))
	w.Embedded()
	command, tool := w.Start(w.request("command")), w.Start(agent.Request{Prompt: "tool"})
	w.awaitLine("command")
	w.awaitLine("tool")

	w.Server.Kill()
	w.openGate()
	time.Sleep(20 * time.Second)
	w.Server.Restart(t)
	wantIn(t, rig.Result(t, command, agent.Succeeded).Text, echoed("command"))
	rig.WriteFile(t, elsewhere.gate(), "")
	wantIn(t, rig.Result(t, tool, agent.Succeeded).Text, "added tool")
	w.wantLines("command", 1)
	w.wantLines("tool", 1)
}

func TestHealthySlowToolRunsOnceOnTheDefaults(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("append", w.gatedEntry("x")), done)
	w.Embedded()
	run := w.start()
	w.awaitLine("x")
	time.Sleep(40 * time.Second)
	w.openGate()
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantResults("added x")
}

func TestCrashAfterContinueAsNewRepeatsNothing(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("append", w.entry("a")), testsuite.Use("append", w.gatedEntry("x")), done)
	run := w.start()
	for range 2000 { // the cheapest way to a long history
		w.check(w.Temporal.SignalWorkflow(t.Context(), run.ID(), "", wire.SignalWake, nil))
	}
	victim := w.Embedded()
	w.awaitLine("x")
	if rig.History(t, w.Temporal, run.ID())[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() == "" {
		t.Fatal("the run has not continued as new")
	}
	victim.Kill()
	w.Embedded()
	w.decide(run, agent.VerdictApplied)
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantLines("a", 1)
	w.wantResults("added a", "confirmed that it took effect")
}
