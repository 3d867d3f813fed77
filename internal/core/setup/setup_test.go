package setup_test

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func (w *world) settingUp(commands ...string) agent.Request {
	request := w.InWorkspace("go")
	request.Workspace.Setup = commands
	return request
}

func TestSetupCommandsRunInOrderBeforeTheModelIsAsked(t *testing.T) {
	var w *world
	w = setUp(t, func(testsuite.ModelRequest) testsuite.Reply { return testsuite.Say("I found " + w.File("log")) })
	if result := w.Succeed(w.settingUp("printf one > log", "printf ' two' >> log")); result.Text != "I found one two" {
		t.Errorf("the model said %q", result.Text)
	}
}

func TestSetupCommandThatFailsEndsTheRunBeforeTheNext(t *testing.T) {
	w := setUp(t, testsuite.Script())
	result := w.Finish(w.settingUp("touch first", "echo no compiler | tr a-z A-Z; exit 3", "touch third"))
	coretest.WantFailure(t, result, agent.CodeSetupFailed, "NO COMPILER")
	if !w.HasFile("first") || w.HasFile("third") || result.SideEffects == agent.EffectsNone {
		t.Errorf("the workspace has %v after %+v", w.AllFiles(), result)
	}
	w.WantRequests(0)
}

func TestSetupCommandIsHeldToTheRulesForCommands(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	request := w.settingUp("touch made")
	request.Tools.Deny = []string{"run_command(touch*)"}
	coretest.WantFailure(t, w.Finish(request), agent.CodeSetupFailed, "denied")

	request.Tools = agent.ToolSet{Ask: []string{"run_command(touch*)"}}
	run := w.Start(request)
	run.Await(agent.PendingApproval)
	if w.HasFile("made") {
		t.Fatal("the command ran without an approval")
	}
	expect.Contains(t, w.DecideApproval(run, true).Arguments, "touch made")
	run.End(agent.Succeeded)
	if !w.HasFile("made") {
		t.Error("the approved command did not run")
	}
}

func TestSetupCommandRunsInPlanModeToo(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	request := w.settingUp("touch made")
	request.Tools.Plan = true
	w.Succeed(request)
	if !w.HasFile("made") {
		t.Error("the command did not run")
	}
}

func TestSetupCommandIsNotRunAgainAfterARestart(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	run := w.Start(w.settingUp("echo ran >> log"))
	_, err := coretest.Do(run, w.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: run.Opened.Ref, Call: run.Opened.Calls[0], Attempt: 1})
	expect.NoError(t, err)
	w.Restart()
	run.End(agent.Succeeded)
	if got := w.File("log"); got != "ran\n" {
		t.Errorf("the command wrote %q", got)
	}
}

func TestChildDoesNotRepeatItsParentsSetup(t *testing.T) {
	w := setUp(t, coretest.InOrder(testsuite.Use("delegate", args{"role": "reader", "task": "look"}), testsuite.Say("done")))
	request := w.settingUp("echo ran >> log")
	request.Roles = []agent.Role{{Name: "reader", Tools: []string{"read_file"}}}
	w.Succeed(request)
	w.WantRequests(3)
	if got := w.File("log"); got != "ran\n" {
		t.Errorf("the command wrote %q", got)
	}
}
