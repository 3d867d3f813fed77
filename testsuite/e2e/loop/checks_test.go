package loop

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestMessageDuringTheChecksMakesThemRunAgain(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("done"), write("late", "x"), testsuite.Say("done again")))
	request := w.inWorkspace("go")
	request.Checks = []agent.Check{{Name: "slow", Command: "touch began; until test -e go; do sleep 0.05; done; ls"}}
	run := w.Start(request)
	w.awaitFile("began")
	expect.NoError(t, run.Steer(w.ctx, agent.Steer{Text: "add a file"}))
	w.put("go", "")
	result := rig.Result(t, run, agent.Succeeded)
	expect.Contains(t, w.artifact(run, result.Checks[0].Artifact), "late")
}
