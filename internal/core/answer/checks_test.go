package answer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

// checked is a request whose checks are named by their commands. It has one turn, so that the
// first objection ends it.
func (w *world) checked(commands ...string) agent.Request {
	request := w.InWorkspace("go")
	request.Budget.MaxTurns = new(1)
	for _, command := range commands {
		request.Checks = append(request.Checks, agent.Check{Name: command, Command: command})
	}
	return request
}

func TestFailedCheckGoesBackToTheModel(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("done"), write("answer", "42"), testsuite.Say("done now")))
	request := w.InWorkspace("go")
	request.Checks = []agent.Check{{Name: "answered", Command: "cat answer"}}
	run := w.Start(request)
	result := run.End(agent.Succeeded)
	expect.Contains(t, coretest.LastText(w.Model.Requests()[1]), "No such file")
	receipt := result.Checks[0]
	if !receipt.Passed || receipt.ExitStatus != 0 || receipt.Command != "cat answer" || receipt.WorkspaceDigest == "" {
		t.Errorf("got %+v", receipt)
	}
	expect.Contains(t, w.artifact(run, receipt.Artifact), "42")
}

func TestCheckThatNeverPassesFailsTheRun(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("all tests pass")))
	request := w.InWorkspace("go")
	request.Checks = []agent.Check{{Name: "tests", Command: "echo broken; exit 3"}}
	result := w.Finish(request)
	coretest.WantFailure(t, result, agent.CodeChecksFailed, "broken")
	if receipt := result.Checks[0]; receipt.Passed || receipt.ExitStatus != 3 {
		t.Errorf("got %+v", receipt)
	}
	w.WantRequests(4)
}

func TestCheckThatALaterOneBreaksDoesNotCount(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("done")))
	request := w.InWorkspace("go")
	request.Budget.MaxTurns = new(1)
	request.Checks = []agent.Check{{Name: "clean", Command: "test ! -e leftover"}, {Name: "build", Command: "touch leftover"}}
	if result := w.Finish(request); result.Outcome != agent.Failed || result.Checks[0].Passed || !result.Checks[1].Passed {
		t.Errorf("got %+v", result)
	}
}

func TestChecksThatUndoEachOtherEndOnFilesThatPassThemAll(t *testing.T) {
	for name, ignored := range map[string]string{"tracked": "", "ignored": "v\n"} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, coretest.Always(testsuite.Say("done")))
			w.Put(".gitignore", ignored)
			result := w.Finish(w.checked("echo raw > v", "echo formatted > v", "grep -q formatted v"))
			if final := w.File("v"); result.Outcome == agent.Succeeded && final != "formatted\n" {
				t.Errorf("the run succeeded with %q", final)
			}
			if ignored == "" && result.Outcome != agent.Succeeded {
				t.Errorf("the run ended %s (%v)", result.Outcome, result.Error)
			}
		})
	}
}

func TestCheckThatBreaksItselfDoesNotCount(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	w.Put("v", "good")
	if result := w.Finish(w.checked("grep -q good v && echo bad > v")); result.Outcome != agent.Failed || result.Checks[0].Passed {
		t.Errorf("got %+v", result)
	}
}

func TestCheckThatKeepsALogPassesWithAWarning(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	result := w.Succeed(w.checked("true", "echo ran >> report.log"))
	expect.Contains(t, strings.Join(result.Warnings, "\n"), "report.log", ".gitignore")
}

func TestChecksThatUndoEachOtherDoNotCount(t *testing.T) {
	w := setUp(t, testsuite.Script(write("v", "raw"), testsuite.Say("done"), testsuite.Say("done"), testsuite.Say("done"), testsuite.Say("done")))
	request := w.checked("sed -i.bak s/raw/formatted/ v && rm v.bak", "grep -q formatted v", "echo raw >> v")
	request.Budget.MaxTurns = nil
	if result := w.Finish(request); result.Error == nil || result.Error.Code != agent.CodeChecksFailed {
		t.Errorf("the run ended %s: %v", result.Outcome, result.Error)
	}
}

func TestCheckThatNeverSettlesIsSentBackWithItsFiles(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("done"), write(".gitignore", "*.log\n"), testsuite.Say("done now")))
	request := w.checked("echo ran >> report.log; cp report.log $(wc -l < report.log | tr -d ' ').log")
	request.Budget.MaxTurns = nil
	w.Succeed(request)
	w.WantRequests(3)
	expect.Contains(t, coretest.LastText(w.Model.Requests()[1]), "keep changing", "report.log", ".gitignore")
	if runs := strings.Count(w.File("report.log"), "ran"); runs != 5 {
		t.Errorf("the check ran %d times, want 4 and then once", runs)
	}
}

func TestModelIsToldOfEveryCheckThatFailedAndOfNoOther(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	request := w.InWorkspace("go")
	request.Budget.MaxTurns = new(2)
	request.Checks = []agent.Check{
		{Name: "lint", Command: "echo unused | tr a-z A-Z; exit 1"},
		{Name: "build", Command: "true"},
		{Name: "tests", Command: "echo panic | tr a-z A-Z >&2; exit 2"},
	}
	result := w.Run(request, agent.Failed)
	expect.Contains(t, coretest.LastText(w.LastRequest()), `"lint"`, "UNUSED", `"tests"`, "PANIC")
	coretest.WantNoText(t, coretest.LastText(w.LastRequest()), `"build"`)
	var statuses []int
	for _, receipt := range result.Checks {
		statuses = append(statuses, receipt.ExitStatus)
	}
	if !slices.Equal(statuses, []int{1, 0, 2}) {
		t.Errorf("the receipts are %+v", result.Checks)
	}
}

func TestCheckThatWasNotAllowedToRunHasNotPassed(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	request := w.checked("touch ran")
	request.Tools.Ask = []string{"run_command(touch*)"}
	run := w.Start(request)
	w.DecideApproval(run, false)
	if receipt := run.End(agent.Failed).Checks[0]; receipt.Passed || receipt.ExitStatus != -1 || w.HasFile("ran") {
		t.Errorf("the receipt is %+v; the check ran: %v", receipt, w.HasFile("ran"))
	}
}

func TestCheckIsRunAgainIfSomeoneChangesTheFilesAfterIt(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	w.Put("v", "good")
	request := w.checked("grep -q good v", "uname")
	request.Tools.Ask = []string{"run_command(uname*)"}
	run := w.Start(request)
	w.DecideApproval(run, true)
	w.Put("v", "bad")
	if receipt := run.End(agent.Failed).Checks[0]; receipt.Passed || receipt.ExitStatus != 1 {
		t.Errorf("the receipt is %+v", receipt)
	}
}

func TestReceiptsOfChecksOnTheSameFilesShareADigest(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	w.Put("v", "one")
	first := w.Succeed(w.checked("true", "test -e v")).Checks
	w.Put("v", "other")
	second := w.Succeed(w.checked("true")).Checks
	if first[0].WorkspaceDigest != first[1].WorkspaceDigest || first[0].WorkspaceDigest == second[0].WorkspaceDigest {
		t.Errorf("the receipts are %+v, and after a change %+v", first, second)
	}
}

func TestModelCanReadTheMiddleOfAFailedChecksOutput(t *testing.T) {
	for name, only := range map[string][]string{"as an artifact": nil, "in the message": {"read_file"}} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, coretest.Always(testsuite.Say("done")))
			request := w.checked("seq 3000; echo FAULT-$((6*7)); seq 3000; false")
			request.Budget.MaxTurns = new(2)
			request.Tools.Only = only
			run := w.Start(request)
			run.End(agent.Failed)
			told := coretest.LastText(w.LastRequest())
			if only == nil {
				_, rest, _ := strings.Cut(told, "read_artifact, id ")
				id, _, _ := strings.Cut(rest, ".")
				told = w.artifact(run, id)
			}
			expect.Contains(t, told, "FAULT-42")
		})
	}
}
