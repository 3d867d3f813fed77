package answer_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// objectOnce is a stop hook that sends the first answer back.
func objectOnce(reason string) agent.Hook {
	return agent.Hook{Event: agent.HookStop, Run: func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) {
		return agent.HookOutput{Block: !in.StopHookActive, Reason: reason}, nil
	}}
}

// getAnswer has the model give the run's first reply, and leaves it unreviewed.
func (w *world) getAnswer(r *coretest.Run) {
	w.t.Helper()
	_, err := coretest.Do(r, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: r.Opened.Ref, Step: 1})
	w.Check(err)
}

func (w *world) concludeFirstStep(r *coretest.Run) wire.ConcludeOutput {
	w.t.Helper()
	out, err := coretest.Do(r, w.Engine.Reviewer.Conclude, wire.ConcludeInput{Ref: r.Opened.Ref, Step: 1})
	w.Check(err)
	return out
}

func TestStopHookSendsTheAnswerBackBeforeAnyCheckRuns(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("done"), testsuite.Say("done, with tests")), coretest.WithHooks(objectOnce("Add tests.")))
	request := w.InWorkspace("go")
	request.Checks = []agent.Check{{Name: "count", Command: "echo ran >> runs.log"}}
	w.Put(".gitignore", "*.log\n")
	if result := w.Succeed(request); result.Text != "done, with tests" || w.File("runs.log") != "ran\n" {
		t.Errorf("the answer is %q, and the check wrote %q", result.Text, w.File("runs.log"))
	}
	expect.Contains(t, coretest.LastText(w.LastRequest()), "does not let you stop", "Add tests.")
}

func TestStopHookThatAlwaysObjectsCannotKeepARunGoing(t *testing.T) {
	never := func(context.Context, agent.HookInput) (agent.HookOutput, error) {
		return agent.HookOutput{Block: true, Reason: "More."}, nil
	}
	w := setUp(t, coretest.Always(testsuite.Say("done")), coretest.WithHooks(agent.Hook{Event: agent.HookStop, Run: never}))
	w.Succeed(agent.Request{Prompt: "go"})
	w.WantRequests(4)
}

func TestChildsAnswerGoesToTheHookForChildren(t *testing.T) {
	heard := make(chan string, 10)
	note := func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) {
		heard <- fmt.Sprintf("%s: %s", in.Event, in.Response)
		return agent.HookOutput{}, nil
	}
	lead := testsuite.Script(testsuite.Use("delegate", args{"role": "helper", "task": "help"}), testsuite.Say("led"))
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Prompt() == "help" {
			return testsuite.Say("helped")
		}
		return lead(r)
	}, coretest.WithHooks(agent.Hook{Event: agent.HookStop, Run: note}, agent.Hook{Event: agent.HookSubagentStop, Run: note}))
	w.Succeed(agent.Request{Prompt: "lead", Roles: []agent.Role{{Name: "helper"}}})
	if len(heard) != 2 {
		t.Fatalf("%d hooks fired", len(heard))
	}
	if diff := cmp.Diff([]string{"SubagentStop: helped", "Stop: led"}, []string{<-heard, <-heard}); diff != "" {
		t.Error(diff)
	}
}

func TestEachKindOfObjectionHasItsOwnAllowance(t *testing.T) {
	prose := testsuite.Say("seven")
	valid := testsuite.Say(`{"score":7}`)
	w := setUp(t, testsuite.Script(prose, prose, prose, valid, valid, write("ready", ""), valid))
	request := w.InWorkspace("go")
	request.OutputSchema = json.RawMessage(scoreSchema)
	request.Checks = []agent.Check{{Name: "ready", Command: "test -e ready"}}
	w.Succeed(request)
	w.WantRequests(7)
}

func TestRepeatedReviewObjectsOnlyOnce(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("seven"), testsuite.Use("submit_result", `{"score":7}`)))
	run := w.Start(scored())
	w.getAnswer(run)
	for range 6 {
		if out := w.concludeFirstStep(run); !out.Resume {
			t.Fatalf("the review gave %+v", out)
		}
	}
	run.End(agent.Succeeded)
	coretest.WantRoles(t, w.LastRequest(), "user assistant user")
}

func TestAnswerThatAMessageHasOvertakenIsNotWrittenIntoTheTargets(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("in English"), testsuite.Say("en français")))
	run := w.Start(w.filling("report.md"))
	w.getAnswer(run)
	run.Inbox = []agent.Steer{{Text: "In French, please.", Key: "k"}}
	run.End(agent.Succeeded)
	if got := w.File("report.md"); got != "en français" {
		t.Errorf("the target has %q", got)
	}
}

func TestWorkflowIsToldWhichCallsPublishTheAnswer(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	for kind, request := range map[wire.Kind]agent.Request{wire.KindTarget: w.filling("report.md"), wire.KindCheck: w.checked("true")} {
		run := w.Start(request)
		w.getAnswer(run)
		out := w.concludeFirstStep(run)
		if len(out.Calls) != 1 || out.Calls[0].Kind != kind || out.Last != (kind == wire.KindTarget) {
			t.Errorf("for a %s the review gave %+v", kind, out)
		}
		run.End(agent.Succeeded)
	}
}
