//go:build chaos

package crash

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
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
	const turns, width = 6, 120 // enough calls to make the history long
	var replies []testsuite.Reply
	for turn := range turns {
		var reply testsuite.Reply
		for i := range width {
			reply = reply.And("look", entry{Line: fmt.Sprint(turn, " ", i)})
		}
		replies = append(replies, reply)
	}
	w.script(append(replies, testsuite.Use("append", w.gatedEntry("x")), done)...)
	request := w.request("work")
	request.Budget.MaxToolCalls = new(turns*width + 1)
	victim := w.Embedded()
	run := w.Start(request)
	w.awaitLine("x")
	if rig.History(t, w.Temporal, run.ID())[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() == "" {
		t.Fatal("the run has not continued as new")
	}
	victim.Kill()
	w.Embedded()
	w.decide(run, agent.VerdictApplied)
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	wantIn(t, heard(w.Model, "tool")[turns*width], "confirmed that it took effect")
}
