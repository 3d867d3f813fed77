package loop

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
)

// checked is a request whose checks are named by their commands. It has one turn, so that the
// first objection ends it.
func (w *world) checked(commands ...string) agent.Request {
	request := w.inWorkspace("go")
	request.Budget.MaxTurns = new(1)
	for _, command := range commands {
		request.Checks = append(request.Checks, agent.Check{Name: command, Command: command})
	}
	return request
}

func TestChecksThatUndoEachOtherEndOnFilesThatPassThemAll(t *testing.T) {
	for name, ignored := range map[string]string{"tracked": "", "ignored": "v\n"} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, always(testsuite.Say("done")))
			w.put(".gitignore", ignored)
			result := w.run(w.checked("echo raw > v", "echo formatted > v", "grep -q formatted v"))
			if final := w.files()["v"]; result.Outcome == agent.Succeeded && final != "formatted\n" {
				t.Errorf("the run succeeded with %q", final)
			}
			if ignored == "" && result.Outcome != agent.Succeeded {
				t.Errorf("the run ended %s (%v)", result.Outcome, result.Error)
			}
		})
	}
}

func TestCheckThatBreaksItselfDoesNotCount(t *testing.T) {
	w := setUp(t, always(testsuite.Say("done")))
	w.put("v", "good")
	if result := w.run(w.checked("grep -q good v && echo bad > v")); result.Outcome != agent.Failed || result.Checks[0].Passed {
		t.Errorf("got %+v", result)
	}
}

func TestCheckThatKeepsALogPassesWithAWarning(t *testing.T) {
	w := setUp(t, always(testsuite.Say("done")))
	result := w.succeed(w.checked("true", "echo ran >> report.log"))
	wantText(t, strings.Join(result.Warnings, "\n"), "report.log", ".gitignore")
}

func TestChecksThatUndoEachOtherDoNotCount(t *testing.T) {
	w := setUp(t, testsuite.Script(write("v", "raw"), testsuite.Say("done"), testsuite.Say("done"), testsuite.Say("done"), testsuite.Say("done")))
	request := w.checked("sed -i.bak s/raw/formatted/ v && rm v.bak", "grep -q formatted v", "echo raw >> v")
	request.Budget.MaxTurns = nil
	if result := w.wait(w.Start(request)); result.Error == nil || result.Error.Code != agent.CodeChecksFailed {
		t.Errorf("the run ended %s: %v", result.Outcome, result.Error)
	}
}

func TestCheckThatNeverSettlesIsSentBackWithItsFiles(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("done"), write(".gitignore", "*.log\n"), testsuite.Say("done now")))
	request := w.checked("echo ran >> report.log; cp report.log $(wc -l < report.log | tr -d ' ').log")
	request.Budget.MaxTurns = nil
	w.succeed(request)
	w.wantRequests(3)
	wantText(t, lastText(w.Model.Requests()[1]), "keep changing", "report.log", ".gitignore")
	if runs := strings.Count(w.files()["report.log"], "ran"); runs != 5 {
		t.Errorf("the check ran %d times, want 4 and then once", runs)
	}
}
