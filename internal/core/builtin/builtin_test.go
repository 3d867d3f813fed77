package builtin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestQuestionWaitsForAPersonWhoseAnswerIsTheResult(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("ask_user", args{"question": "Which port?"}), testsuite.Say("done")))
	run := w.Start(agent.Request{Prompt: "go", Tools: agent.ToolSet{Only: []string{"ask_user"}}})
	pending := run.Await(agent.PendingQuestion)
	expect.Contains(t, pending.Reason+pending.Arguments, "Which port?")
	w.Restart()
	if again := run.Await(agent.PendingQuestion); again.ID != pending.ID {
		t.Errorf("the question %s became %s", pending.ID, again.ID)
	}
	coretest.Decide(run, wire.SignalAnswer, agent.Answer{ID: pending.ID, Text: "8443"})
	if result := run.End(agent.Succeeded); result.SideEffects != agent.EffectsNone {
		t.Errorf("got %+v", result)
	}
	expect.Contains(t, w.LastRequest().Results()[0], "8443")
}

func TestPlanModeEndsOnlyWithAnApproval(t *testing.T) {
	propose := func(plan string) testsuite.Reply { return testsuite.Use("exit_plan", args{"plan": plan}) }
	w := setUp(t, testsuite.Script(
		write("unasked", "x"), propose("Rewrite it all."), write("refused", "x"), propose("Fix one line."), write("approved", "x"), testsuite.Say("done"),
	), func(s *coretest.Settings) { s.Config.Permissions.Allow = []string{"exit_plan", "write_file"} })
	request := w.InWorkspace("go")
	request.Tools.Plan = true
	run := w.Start(request)
	expect.Contains(t, w.DecideApproval(run, false).Arguments, "Rewrite it all.")
	expect.Contains(t, w.DecideApproval(run, true).Arguments, "Fix one line.")
	run.End(agent.Succeeded)
	if diff := cmp.Diff(map[string]string{"approved": "x"}, w.AllFiles()); diff != "" {
		t.Error(diff)
	}
}

func TestToolIsOfferedOnlyToARunThatHasAUseForIt(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	w.Succeed(w.InWorkspace("go"))
	coretest.WantNoText(t, strings.Join(w.LastRequest().Tools, " "), "exit_plan", "load_skill", "tool_search")

	w.Put(".agents/skills/tides/SKILL.md", skill)
	request := w.InWorkspace("go")
	request.Tools = agent.ToolSet{Plan: true, Only: []string{"load_skill"}}
	w.Succeed(request)
	if offered := w.LastRequest().Tools; !slices.Equal(offered, []string{"exit_plan", "load_skill"}) {
		t.Errorf("the model was offered %q", offered)
	}
}

func TestSkillIsFoundInAnyCaseAndAMisspeltOneIsSuggested(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("load_skill", args{"name": "TIDES"}).And("load_skill", args{"name": "tide"}), testsuite.Say("done")))
	w.Put(".agents/skills/tides/SKILL.md", skill)
	w.Succeed(w.InWorkspace("go"))
	told := w.LastRequest().Results()
	expect.Contains(t, told[0], "Consult the moon.")
	expect.Contains(t, told[1], `no skill "tide"`, "tides")
	coretest.WantNoText(t, told[1], "moon")
}

func TestSkillIsLoadedAsItWasWhenTheRunBegan(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("load_skill", args{"name": "tides"}), testsuite.Say("done")))
	w.Put(".agents/skills/tides/SKILL.md", skill)
	run := w.Start(w.InWorkspace("go"))
	w.Put(".agents/skills/tides/SKILL.md", strings.ReplaceAll(skill, "moon", "stars"))
	run.End(agent.Succeeded)
	expect.Contains(t, w.LastRequest().Results()[0], "Consult the moon.")
}

// crowd gives the worker more tools than it shows at once: "refund", and eight reports.
func crowd(s *coretest.Settings) {
	s.Config.MaxTools = 5
	coretest.WithTools(coretest.DoNothing("refund", agent.ClassEffect))(s)
	for n := range 8 {
		coretest.WithTools(coretest.DoNothing(fmt.Sprint("report_", n), agent.ClassRead))(s)
	}
}

func search(query string) testsuite.Reply { return testsuite.Use("tool_search", args{"query": query}) }

func TestDeferredToolIsShownFromTheReplyAfterItsSearch(t *testing.T) {
	w := setUp(t, testsuite.Script(search("refund"), search("refund"), testsuite.Use("refund", nil), testsuite.Say("done")), crowd)
	w.Succeed(agent.Request{Prompt: "go"})
	for turn, request := range w.Model.Requests() {
		offered := strings.Join(request.Tools, " ")
		if strings.Count(offered, "refund") != min(turn, 1) || strings.Contains(offered, "report_0") {
			t.Errorf("request %d offers %s", turn, offered)
		}
	}
	expect.Contains(t, coretest.Conversation(w.LastRequest()), "1 of 9 tools match", "The tool refund.", "refund ran")
}

func TestSearchRevealsFiveToolsAtMostAndNoneThatDoNotMatch(t *testing.T) {
	w := setUp(t, testsuite.Script(search("zebra"), search("report"), testsuite.Say("done")), crowd)
	w.Succeed(agent.Request{Prompt: "go"})
	requests := w.Model.Requests()
	expect.Contains(t, requests[1].Results()[0], "0 of 9")
	for turn, more := range []int{0, 0, 5} {
		if offered := requests[turn].Tools; len(offered) != len(requests[0].Tools)+more {
			t.Errorf("request %d offers %q", turn, offered)
		}
	}
}
