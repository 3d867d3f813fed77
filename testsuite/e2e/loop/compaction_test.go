package loop

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// remark is text that trimming cannot remove, so that only a summary makes room.
var remark = strings.Repeat("I ponder. ", 400)

func (w *world) summaries() []testsuite.ModelRequest {
	return slices.DeleteFunc(w.Model.Requests(), func(r testsuite.ModelRequest) bool { return !asksForSummary(r) })
}

func TestOldResultsAreTrimmedForFreeAndStayReadable(t *testing.T) {
	pointer := regexp.MustCompile(`(?s)page 1 .*?read_artifact (\w+)`)
	read := reader(100, 4<<10, "")
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch trimmed := pointer.FindStringSubmatch(conversation(r)); {
		case trimmed == nil:
			return read(r)
		case strings.Contains(lastText(r), "end 1\n") || strings.HasSuffix(lastText(r), "end 1"):
			return testsuite.Say("done")
		default:
			return testsuite.Use("read_artifact", args{"id": trimmed[1]})
		}
	}, tools(pages()), window(8000))
	w.succeed(agent.Request{Prompt: "go"})
	wantText(t, lastText(w.last()), page{1, 4 << 10}.text())
	if len(w.summaries()) > 0 {
		t.Error("a summary was bought")
	}
}

func TestSummariesKeepTheTaskAndWhatGovernsIt(t *testing.T) {
	hold, read := newGate(), reader(16, 100, remark)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 0 && !asksForSummary(r) {
			return testsuite.Use("todo_write", `{"todos": [{"content": "TODO ITEM"}]}`).And("load_skill", args{"name": "tides"}).And("wait", nil)
		}
		reply := read(r)
		if len(reply.Calls) > 0 {
			reply = reply.And("list_dir", args{"path": "."})
		}
		return reply
	}, tools(pages(), hold.tool()), func(s *settings) {
		profile("default", worker.Model{ContextWindow: 10_000, SummaryModel: "small"})(s)
		profile("small", worker.Model{Model: "cheap", ContextWindow: 4000})(s)
		s.model = append(s.model, testsuite.WithWindow(10_000))
	})
	w.put(".agents/skills/tides/SKILL.md", skill)
	w.put("AGENTS.md", "ROOT RULE")
	request := w.inWorkspace("THE TASK")
	request.Tools.Only = []string{"todo_write", "load_skill", "wait", "page", "list_dir"}
	run := w.Start(request)
	hold.await(t, 1)
	must(t, run.Steer(w.ctx, agent.Steer{Text: "A LATER WISH"}))
	hold.open()
	result := rig.Result(t, run, agent.Succeeded)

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
			wantText(t, conversation(r), "THE TASK", "A LATER WISH", "TODO ITEM", "Consult the moon.", "ROOT RULE")
		}
	}
	if shown := strings.Count(conversation(w.last()), "ROOT RULE"); shown != 1 {
		t.Errorf("the guide is there %d times", shown)
	}
}

func TestPrefixIsByteIdenticalBetweenCompactions(t *testing.T) {
	w := setUp(t, reader(14, 2<<10, remark[:2000]), tools(pages()), window(8000))
	run := w.Start(agent.Request{Prompt: "go"})
	rig.Result(t, run, agent.Succeeded)

	var last struct{ Tools, Messages json.RawMessage }
	var changes, compactions int
	for _, r := range slices.DeleteFunc(w.Model.Requests(), asksForSummary) {
		before := last
		last.Tools, last.Messages = nil, nil
		must(t, json.Unmarshal(r.Body, &last))
		if before.Tools != nil && (!bytes.Equal(last.Tools, before.Tools) || !bytes.HasPrefix(last.Messages, bytes.TrimSuffix(before.Messages, []byte("]")))) {
			changes++
		}
	}
	for _, event := range rig.History(t, w.Temporal, run.ID()) {
		if event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == "Compact" {
			compactions++
		}
	}
	if changes != compactions || compactions == 0 || compactions > 5 {
		t.Errorf("the prefix changed %d times, in %d compactions", changes, compactions)
	}
}

func TestWhatCannotFitFailsBeforeAnyCall(t *testing.T) {
	w := setUp(t, testsuite.Script(), window(4000))
	long := strings.Repeat("word ", 4000)
	for _, request := range []agent.Request{{Prompt: "go", Instructions: long}, {Prompt: long}} {
		wantFailure(t, w.run(request), agent.CodeContextOverflow, "instructions and tools")
	}
	w.wantRequests(0)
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
	}, tools(pages()))
	wantFailure(t, w.run(agent.Request{Prompt: "go"}), agent.CodeContextOverflow, "")
	if asked := len(w.Model.Requests()) - 5; asked > 5 {
		t.Errorf("%d requests were sent once the context was full", asked)
	}
}

func TestWindowSmallerThanItsProfileSaysIsMetByCompaction(t *testing.T) {
	w := setUp(t, reader(10, 4<<10, remark), tools(pages()), func(s *settings) {
		s.model = append(s.model, testsuite.WithWindow(8000), testsuite.ExpectRejections())
	})
	w.succeed(agent.Request{Prompt: "go"})
	if len(w.Model.Rejections()) == 0 {
		t.Error("the window was never reached")
	}
	for _, reason := range w.Model.Rejections() {
		wantText(t, reason, "maximum context length")
	}
}

func TestMessageLargerThanTheWindowIsShrunkFirst(t *testing.T) {
	t.Parallel()
	for name, respond := range map[string]responder{
		"a result":  reader(3, 60<<10, ""),
		"a reply":   reader(3, 100, strings.Repeat(remark, 15)),
		"arguments": inOrder(testsuite.Use("page", args{"n": 1, "size": 1, "junk": strings.Repeat(remark, 15)}), testsuite.Say("done")),
	} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, respond, tools(pages()), window(8000))
			w.succeed(agent.Request{Prompt: "THE TASK"})
			wantText(t, conversation(w.last()), "THE TASK")
		})
	}
}

func TestResultsThatAMessageFollowsAreShownBeforeTheyAreSummarized(t *testing.T) {
	hold, read := newGate(), reader(4, 100, remark)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 3 {
			return testsuite.Use("wait", nil).And("page", page{4, 6000}).And("page", page{5, 6000}).And("page", page{6, 6000})
		}
		return read(r)
	}, tools(pages(), hold.tool()), window(8000))
	run := w.Start(agent.Request{Prompt: "go", Tools: agent.ToolSet{Only: []string{"page", "wait"}}})
	hold.await(t, 1)
	must(t, run.Steer(w.ctx, agent.Steer{Text: "hurry"}))
	hold.open()
	rig.Result(t, run, agent.Succeeded)
	after := w.Model.Requests()[4+len(w.summaries())]
	wantText(t, strings.Join(after.Results(), ""), "end 4", "end 5", "end 6")
	wantText(t, lastText(after), "hurry")
}
