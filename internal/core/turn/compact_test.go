package turn_test

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/testsuite"
)

// interrupter is a user who sends a run a message while its tool "wait" is at work.
type interrupter struct{ run *coretest.Run }

func (u *interrupter) tool(message string) agent.Tool {
	return agent.NewTool("wait", "", func(context.Context, agent.Call, struct{}) (string, error) {
		u.run.Inbox = append(u.run.Inbox, agent.Steer{Text: message, Key: message})
		return "waited", nil
	}, agent.WithClass(agent.ClassRead))
}

func TestOldResultsAreTrimmedForFreeAndStayReadable(t *testing.T) {
	pointer := regexp.MustCompile(`(?s)page 1 .*?read_artifact (\w+)`)
	read := reader(100, 4<<10, "")
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch trimmed := pointer.FindStringSubmatch(coretest.Conversation(r)); {
		case trimmed == nil:
			return read(r)
		case strings.Contains(coretest.LastText(r), "end 1\n") || strings.HasSuffix(coretest.LastText(r), "end 1"):
			return testsuite.Say("done")
		default:
			return testsuite.Use("read_artifact", args{"id": trimmed[1]})
		}
	}, coretest.WithTools(pages()), withWindow(8000))
	w.Succeed(agent.Request{Prompt: "go"})
	expect.Contains(t, coretest.LastText(w.LastRequest()), page{1, 4 << 10}.text())
	if len(w.summaries()) > 0 {
		t.Error("a summary was bought")
	}
}

func TestSummariesKeepTheTaskAndWhatGovernsIt(t *testing.T) {
	var user interrupter
	read := reader(16, 100, remark)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 0 && !asksForSummary(r) {
			return testsuite.Use("todo_write", `{"todos": [{"content": "TODO ITEM"}]}`).And("load_skill", args{"name": "tides"}).And("wait", nil)
		}
		reply := read(r)
		if len(reply.Calls) > 0 {
			reply = reply.And("list_dir", args{"path": "."})
		}
		return reply
	}, coretest.WithTools(pages(), user.tool("A LATER WISH")), func(s *coretest.Settings) {
		coretest.WithProfile("default", llm.Profile{ContextWindow: 10_000, SummaryModel: "small"})(s)
		coretest.WithProfile("small", llm.Profile{Model: "cheap", ContextWindow: 4000})(s)
		s.Model = append(s.Model, testsuite.WithWindow(10_000))
	})
	w.Put(".agents/skills/tides/SKILL.md", skill)
	w.Put("AGENTS.md", "ROOT RULE")
	request := w.InWorkspace("THE TASK")
	request.Tools.Only = []string{"todo_write", "load_skill", "wait", "page", "list_dir"}
	run := w.Start(request)
	user.run = run
	result := run.End(agent.Succeeded)

	summaries := w.summaries()
	if len(summaries) < 2 || result.Usage.ByModel["cheap"].PromptTokens == 0 || result.Usage.ModelCalls != len(w.Model.Requests()) {
		t.Fatalf("%d summaries in %d requests, with usage %+v", len(summaries), len(w.Model.Requests()), result.Usage)
	}
	for _, summary := range summaries {
		if summary.Model != "cheap" || summary.Tokens > 4000 {
			t.Errorf("%s was asked to summarize %d tokens", summary.Model, summary.Tokens)
		}
	}
	for _, r := range w.Model.Requests()[1:] {
		if !asksForSummary(r) {
			expect.Contains(t, coretest.Conversation(r), "THE TASK", "A LATER WISH", "TODO ITEM", "Consult the moon.", "ROOT RULE")
		}
	}
	if shown := strings.Count(coretest.Conversation(w.LastRequest()), "ROOT RULE"); shown != 1 {
		t.Errorf("the guide is there %d times", shown)
	}
}

func TestPrefixIsByteIdenticalBetweenCompactions(t *testing.T) {
	w := setUp(t, reader(14, 2<<10, remark[:2000]), coretest.WithTools(pages()), withWindow(8000))
	run := w.Start(agent.Request{Prompt: "go"})
	run.End(agent.Succeeded)

	var last struct{ Tools, Messages json.RawMessage }
	var changes int
	for _, r := range slices.DeleteFunc(w.Model.Requests(), asksForSummary) {
		before := last
		last.Tools = nil
		last.Messages = nil
		expect.NoError(t, json.Unmarshal(r.Body, &last))
		if before.Tools != nil && (!bytes.Equal(last.Tools, before.Tools) || !bytes.HasPrefix(last.Messages, bytes.TrimSuffix(before.Messages, []byte("]")))) {
			changes++
		}
	}
	compactions := len(w.eventsOf(run, agent.EventCompacted))
	if changes != compactions || compactions == 0 || compactions > 5 {
		t.Errorf("the prefix changed %d times, in %d compactions", changes, compactions)
	}
}

func TestWhatCannotFitFailsBeforeAnyCall(t *testing.T) {
	w := setUp(t, testsuite.Script(), withWindow(4000))
	long := strings.Repeat("word ", 4000)
	for _, request := range []agent.Request{{Prompt: "go", Instructions: long}, {Prompt: long}} {
		coretest.WantFailure(t, w.Finish(request), agent.CodeContextOverflow, "instructions and tools")
	}
	w.WantRequests(0)
}

func TestProviderThatAlwaysReportsOverflowEndsTheRunAfterAFewCalls(t *testing.T) {
	read := reader(5, 4<<10, remark)
	var full atomic.Bool
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if asksForSummary(r) || r.Turn() < 5 && !full.Load() {
			return read(r)
		}
		full.Store(true)
		return testsuite.Reply{Status: 400, Code: "context_length_exceeded", Text: "too long"}
	}, coretest.WithTools(pages()))
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "go"}), agent.CodeContextOverflow, "")
	if asked := len(w.Model.Requests()) - 5; asked > 5 {
		t.Errorf("%d requests were sent once the context was full", asked)
	}
}

func TestWindowSmallerThanItsProfileSaysIsMetByCompaction(t *testing.T) {
	w := setUp(t, reader(10, 4<<10, remark), coretest.WithTools(pages()), func(s *coretest.Settings) {
		s.Model = append(s.Model, testsuite.WithWindow(8000), testsuite.ExpectRejections())
	})
	w.Succeed(agent.Request{Prompt: "go"})
	if len(w.Model.Rejections()) == 0 {
		t.Error("the window was never reached")
	}
	for _, reason := range w.Model.Rejections() {
		expect.Contains(t, reason, "maximum context length")
	}
}

func TestMessageLargerThanTheWindowIsShrunkFirst(t *testing.T) {
	t.Parallel()
	for name, respond := range map[string]responder{
		"a result":  reader(3, 60<<10, ""),
		"a reply":   reader(3, 100, strings.Repeat(remark, 15)),
		"arguments": coretest.InOrder(testsuite.Use("page", args{"n": 1, "size": 1, "junk": strings.Repeat(remark, 15)}), testsuite.Say("done")),
	} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, respond, coretest.WithTools(pages()), withWindow(8000))
			w.Succeed(agent.Request{Prompt: "THE TASK"})
			expect.Contains(t, coretest.Conversation(w.LastRequest()), "THE TASK")
		})
	}
}

func TestResultsThatAMessageFollowsAreShownBeforeTheyAreSummarized(t *testing.T) {
	var user interrupter
	read := reader(4, 100, remark)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 3 {
			return testsuite.Use("wait", nil).And("page", page{4, 6000}).And("page", page{5, 6000}).And("page", page{6, 6000})
		}
		return read(r)
	}, coretest.WithTools(pages(), user.tool("hurry")), withWindow(8000))
	run := w.Start(agent.Request{Prompt: "go", Tools: agent.ToolSet{Only: []string{"page", "wait"}}})
	user.run = run
	run.End(agent.Succeeded)
	after := w.Model.Requests()[4+len(w.summaries())]
	expect.Contains(t, strings.Join(after.Results(), ""), "end 4", "end 5", "end 6")
	expect.Contains(t, coretest.LastText(after), "hurry")
}

func TestUselessSummaryIsTriedAgainAndReplacesNothing(t *testing.T) {
	read := reader(8, 100, remark)
	summarize := coretest.InOrder(testsuite.Say(" "), testsuite.Reply{Text: "HALF", Length: true}, testsuite.Say("I'm sorry, I can't do that."), testsuite.Say("GIST"))
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if asksForSummary(r) {
			return summarize(r)
		}
		return read(r)
	}, coretest.WithTools(pages()), withWindow(8000))
	w.Succeed(agent.Request{Prompt: "go"})
	expect.Contains(t, coretest.Conversation(w.LastRequest()), "GIST")
	for _, request := range w.Model.Requests() {
		if shown := coretest.Conversation(request); strings.Contains(shown, "HALF") || strings.Contains(shown, "sorry") {
			t.Fatalf("the model was shown %.500q", shown)
		}
	}
}

func TestSessionOutlivesASummarizerThatKeepsFailing(t *testing.T) {
	var mended atomic.Bool
	read := reader(8, 100, remark)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if asksForSummary(r) && !mended.Load() {
			return testsuite.Reply{Filtered: true}
		}
		return read(r)
	}, coretest.WithTools(pages()), withWindow(8000))
	coretest.WantFailure(t, w.Finish(coretest.InSession("TASK-5")), agent.CodeContextOverflow, "4 summaries")
	mended.Store(true)
	if result := w.Succeed(coretest.InSession("go on")); saysFresh(result) {
		t.Errorf("the warnings are %q", result.Warnings)
	}
	expect.Contains(t, coretest.Conversation(w.summaries()[4]), "TASK-5", "I ponder.")
}

func TestSummarizerThatIsDownIsReplacedByItsFallback(t *testing.T) {
	read := reader(8, 100, remark)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Model == "cheap" {
			return testsuite.Reply{Status: 401, Text: "Wrong key."}
		}
		return read(r)
	}, coretest.WithTools(pages()), coretest.WithProfile("default", llm.Profile{ContextWindow: 8000, SummaryModel: "small"}),
		coretest.WithProfile("small", llm.Profile{Model: "cheap", Fallback: []string{"spare"}}), coretest.WithProfile("spare", llm.Profile{Model: "spare"}))
	result := w.Succeed(agent.Request{Prompt: "go"})
	expect.Contains(t, strings.Join(result.Warnings, "\n"), "the fallback spare answered in place of model cheap")
	expect.Contains(t, coretest.Conversation(w.LastRequest()), "SUMMARY")
	if last := w.LastRequest().Model; last != "scripted" {
		t.Errorf("the answer came from %s", last)
	}
}

func TestHooksRunOnEitherSideOfEachCompaction(t *testing.T) {
	fired := make(chan agent.HookInput, 100)
	note := func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) {
		fired <- in
		return agent.HookOutput{}, nil
	}
	w := setUp(t, reader(8, 100, remark), coretest.WithTools(pages()), withWindow(8000),
		coretest.WithHooks(agent.Hook{Event: agent.HookPreCompact, Run: note}, agent.Hook{Event: agent.HookPostCompact, Run: note}))
	w.Succeed(agent.Request{Prompt: "go"})
	if len(fired) == 0 || len(fired) != 2*len(w.summaries()) {
		t.Fatalf("%d hooks fired for %d summaries", len(fired), len(w.summaries()))
	}
	before := <-fired
	after := <-fired
	if before.Event != agent.HookPreCompact || after.Event != agent.HookPostCompact || !strings.Contains(after.Response, "SUMMARY") {
		t.Errorf("the hooks were given %+v and %+v", before, after)
	}
}

func TestSummaryKeepsTheIDsOfRunningJobsAndUnmergedChildren(t *testing.T) {
	read := reader(12, 100, remark)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case asksForSummary(r):
			return read(r)
		case r.Prompt() == "help" && r.Turn() == 0:
			return testsuite.Use("run_command", args{"command": "touch made"})
		case r.Prompt() == "help":
			return testsuite.Say("helped")
		case r.Turn() == 0:
			return testsuite.Use("delegate", args{"role": "aide", "task": "help"}).And("run_command", args{"command": "sleep 600", "background": true})
		}
		return read(r)
	}, coretest.WithTools(pages()), withWindow(8000))
	request := w.InWorkspace("go")
	request.Roles = []agent.Role{{Name: "aide"}}
	request.Tools.Only = []string{"delegate", "child_merge", "run_command", "page"}
	child := w.Succeed(request).Unmerged[0]
	kept := regexp.MustCompile(`Still to see to:\njob_id: \S+ is running .*sleep 600\nchild_id: ` + regexp.QuoteMeta(child))
	if last := coretest.Conversation(w.LastRequest()); !kept.MatchString(last) {
		t.Errorf("after %d summaries the model has:\n%.2000s", len(w.summaries()), last)
	}
}
