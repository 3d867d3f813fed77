package loop

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestFailedCheckGoesBackToTheModel(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("done"), write("answer", "42"), testsuite.Say("done now")))
	request := w.inWorkspace("go")
	request.Checks = []agent.Check{{Name: "answered", Command: "cat answer"}}
	run := w.Start(request)
	result := rig.Result(t, run, agent.Succeeded)
	wantText(t, lastText(w.Model.Requests()[1]), "No such file")
	receipt := result.Checks[0]
	if !receipt.Passed || receipt.ExitStatus != 0 || receipt.Command != "cat answer" || receipt.WorkspaceDigest == "" {
		t.Errorf("got %+v", receipt)
	}
	wantText(t, w.artifact(run, receipt.Artifact), "42")
}

func TestCheckThatNeverPassesFailsTheRun(t *testing.T) {
	w := setUp(t, always(testsuite.Say("all tests pass")))
	request := w.inWorkspace("go")
	request.Checks = []agent.Check{{Name: "tests", Command: "echo broken; exit 3"}}
	result := w.run(request)
	wantFailure(t, result, agent.CodeChecksFailed, "broken")
	if receipt := result.Checks[0]; receipt.Passed || receipt.ExitStatus != 3 {
		t.Errorf("got %+v", receipt)
	}
	w.wantRequests(4)
}

func TestCheckThatALaterOneBreaksDoesNotCount(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("done")))
	request := w.inWorkspace("go")
	request.Budget.MaxTurns = new(1)
	request.Checks = []agent.Check{{Name: "clean", Command: "test ! -e litter"}, {Name: "build", Command: "touch litter"}}
	if result := w.run(request); result.Outcome != agent.Failed || result.Checks[0].Passed || !result.Checks[1].Passed {
		t.Errorf("got %+v", result)
	}
}

func TestMessageDuringTheChecksMakesThemRunAgain(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("done"), write("late", "x"), testsuite.Say("done again")))
	request := w.inWorkspace("go")
	request.Checks = []agent.Check{{Name: "slow", Command: "touch began; until test -e go; do sleep 0.05; done; ls"}}
	run := w.Start(request)
	w.awaitFile("began")
	must(t, run.Steer(w.ctx, agent.Steer{Text: "add a file"}))
	w.put("go", "")
	result := rig.Result(t, run, agent.Succeeded)
	wantText(t, w.artifact(run, result.Checks[0].Artifact), "late")
}

func TestFilledTargetThatFailsItsCheckFailsTheRunAtOnce(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("prose")))
	request := w.inWorkspace("go")
	request.Tools.Profile, request.Targets = agent.ProfileReasoning, []string{"poem"}
	request.Checks = []agent.Check{{Name: "rhymes", Command: "grep verse poem"}}
	wantFailure(t, w.run(request), agent.CodeChecksFailed, "rhymes")
}
