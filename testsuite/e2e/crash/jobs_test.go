package crash

import (
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

var jobID = regexp.MustCompile(`job_id: (\S+)`)

func inBackground(command arguments) testsuite.Reply {
	command["background"] = true
	return testsuite.Use("run_command", command)
}

// thenWithJob scripts a first reply, and then a call of tool with the job that it started.
func (w *world) thenWithJob(first testsuite.Reply, tool string) {
	w.respond.Store(new(func(r testsuite.ModelRequest) testsuite.Reply {
		switch r.Turn() {
		case 0:
			return first
		case 1:
			if id := jobID.FindStringSubmatch(r.Results()[0]); id != nil {
				return testsuite.Use(tool, arguments{"job_id": id[1]})
			}
		}
		return done
	}))
}

func TestJobSurvivesItsWorkerAndIsAnnouncedOnce(t *testing.T) {
	w := newWorld(t)
	w.respond.Store(new(func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case r.Turn() == 0:
			return inBackground(echoing("x", awaitGate))
		case strings.Contains(string(r.Body), "has finished"):
			return done
		}
		return testsuite.Use("run_command", echoing(fmt.Sprint("turn", r.Turn()), awaitGate))
	}))
	victim := w.Embedded()
	run := w.start()
	w.awaitLine("turn1")
	victim.Kill()
	w.openGate()
	w.Embedded()
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
	w.wantNews("has finished:\n" + echoed("x"))
}

func TestJobStartedJustBeforeAKillIsFoundAndCanBeKilled(t *testing.T) {
	w := newWorld(t)
	sleeper := newSleeper()
	w.thenWithJob(inBackground(echoing("x", sleeper.command())), "job_kill")
	reached := w.arm("after-act")
	victim := w.Embedded()
	run := w.start()
	reached()
	victim.Kill()
	sleeper.await(t, true)
	w.Embedded()
	rig.Result(t, run, agent.Succeeded)
	sleeper.wantGone(t)
	w.wantLines("x", 1)
	w.wantResults("job_id", "stopped before it finished")
}

func TestJobIsStoppedBeforeItsRunEnds(t *testing.T) {
	t.Parallel()
	for outcome, last := range map[agent.Outcome]testsuite.Reply{agent.Succeeded: done, agent.Failed: {Status: http.StatusBadRequest}} {
		t.Run(string(outcome), func(t *testing.T) {
			w := newWorld(t)
			sleeper := newSleeper()
			promoted := testsuite.Use("run_command", arguments{"command": sleeper.command(), "background_after_seconds": 0.1})
			w.script(promoted, testsuite.Use("append", w.gatedEntry("x")), last)
			w.Embedded()
			run := w.start()
			sleeper.await(t, true)
			w.openGate()
			if result := rig.Result(t, run, outcome); len(result.Unresolved) > 0 {
				t.Errorf("unresolved: %+v", result.Unresolved)
			}
			sleeper.wantGone(t)
			w.wantResults("job_id", "added x")
		})
	}
}

func TestJobThatIsNotProvenStoppedIsUnresolved(t *testing.T) {
	w := newWorld(t)
	sleeper := newSleeper()
	w.script(inBackground(arguments{"command": sleeper.command()}), testsuite.Use("append", w.gatedEntry("x")), done)
	worker := w.Embedded()
	request := w.request("work")
	request.OnUnknown = agent.Stop
	run := w.Start(request)
	w.awaitLine("x")
	sleeper.await(t, true)
	for _, supervisor := range childrenOf(t, worker.PID()) {
		w.check(syscall.Kill(supervisor, syscall.SIGKILL))
	}
	w.openGate()
	if result := rig.Result(t, run, agent.Unknown); len(result.Unresolved) != 1 || result.Unresolved[0].Tool != "background job" {
		t.Errorf("unresolved: %+v", result.Unresolved)
	}
	if runtime.GOOS == "linux" {
		sleeper.await(t, false)
	}
}

func TestJobBelongsToItsRunAlone(t *testing.T) {
	w := newWorld(t)
	w.script(inBackground(arguments{"command": awaitGate}), done)
	w.Embedded()
	rig.Result(t, w.start(), agent.Succeeded)
	id := jobID.FindStringSubmatch(heard(w.Model, "tool")[0])[1]

	w.script(testsuite.Use("job_output", arguments{"job_id": id}).And("job_kill", arguments{"job_id": id}), done)
	rig.Result(t, w.start(), agent.Succeeded)
	w.wantResults("no background job", "no background job")
}

func TestTerminatedRunsCommandsAreStopped(t *testing.T) {
	w := newWorld(t)
	background, foreground := newSleeper(), newSleeper()
	w.script(inBackground(arguments{"command": background.command()}).And("run_command", arguments{"command": foreground.command(), "timeout_seconds": 3600}))
	victim := w.Embedded()
	run := w.start()
	background.await(t, true)
	foreground.await(t, true)
	victim.Kill()
	w.check(w.Temporal.TerminateWorkflow(t.Context(), run.ID(), "", "test"))
	w.Embedded()
	background.await(t, false)
	foreground.await(t, false)
}
