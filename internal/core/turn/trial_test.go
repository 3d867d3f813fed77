package turn_test

import (
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func saysFresh(result agent.Result) bool {
	return strings.Contains(strings.Join(result.Warnings, " "), "fresh branch")
}

func TestFailureThatIsNotTheConversationsFaultKeepsIt(t *testing.T) {
	replies := map[string]testsuite.Reply{
		"bad setting": {Status: 400, Text: "Unsupported value: temperature"},
		"spend cap":   {Status: 400, Text: "You have reached your specified API usage limits."},
		"bad key":     {Status: 401},
		"wrong model": {Status: 404},
		"turn cap":    testsuite.Use("todo_read", nil),
	}
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if reply, fails := replies[coretest.LastText(r)]; fails {
			return reply
		}
		return testsuite.Say("noted")
	})
	for failure := range replies {
		in := func(prompt string) agent.Request {
			return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: failure}, Budget: agent.Budget{MaxTurns: new(1)}}
		}
		w.Succeed(in("first"))
		w.Run(in(failure), agent.Failed)
		w.Run(in(failure), agent.Failed)
		result := w.Succeed(in("next"))
		if got := coretest.Conversation(w.LastRequest()); !strings.HasPrefix(got, "first\nnoted\n"+failure) || saysFresh(result) {
			t.Errorf("after %s the model was shown %q", failure, got)
		}
	}
}

// poisoned refunds an order, and refuses every request that holds the refund's result.
func poisoned(refusal testsuite.Reply) responder {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case strings.Contains(coretest.Conversation(r), "POISON"):
			return refusal
		case coretest.LastText(r) == "Refund order A17.":
			return testsuite.Use("todo_write", `{"todos": [{"content": "WRITE TO THEM"}]}`).And("refund", order{"A17"})
		}
		return testsuite.Say("noted")
	}
}

func (w *world) wantRecap() {
	w.t.Helper()
	expect.Contains(w.t, coretest.Conversation(w.LastRequest()), "Remember 42.", "Refund order A17.", `refund {"id":"A17"}`, "WRITE TO THEM", "\nGo on.\n")
}

func TestRefusedConversationGoesOnInAFreshBranchThatKnowsWhatStands(t *testing.T) {
	for name, refusal := range map[string]testsuite.Reply{
		"policy":   {Status: 403, Text: "Your input was flagged."},
		"filter":   {Filtered: true},
		"overflow": {Status: 400, Code: "context_length_exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, poisoned(refusal), coretest.WithTools(refunds("POISON")))
			w.Succeed(coretest.InSession("Remember 42."))
			failed := w.Run(coretest.InSession("Refund order A17."), agent.Failed)
			expect.Contains(t, failed.Error.Reason, "fresh branch")
			if name != "overflow" {
				w.WantRequests(3)
			}
			if result := w.Succeed(coretest.InSession("Go on.")); !saysFresh(result) || !saysFresh(failed) {
				t.Errorf("the warnings are %q, and then %q", failed.Warnings, result.Warnings)
			}
			w.wantRecap()
		})
	}
}

func TestUnexplainedRefusalStartsAFreshBranchOnlyIfThatHelps(t *testing.T) {
	w := setUp(t, poisoned(testsuite.Reply{Status: 400, Text: "Bad request."}), coretest.WithTools(refunds("POISON")))
	w.Succeed(coretest.InSession("Remember 42."))
	if failed := w.Run(coretest.InSession("Refund order A17."), agent.Failed); saysFresh(failed) {
		t.Errorf("one refusal gave %q", failed.Warnings)
	}
	if result := w.Succeed(coretest.InSession("Go on.")); !saysFresh(result) {
		t.Errorf("the warnings are %q", result.Warnings)
	}
	w.wantRecap()
	w.Succeed(coretest.InSession("And then?"))
	w.wantRecap()
	w.WantRequests(6)
}

func TestRecapOutlivesTheRecordsOfItsRuns(t *testing.T) {
	w := setUp(t, poisoned(testsuite.Reply{Filtered: true}), coretest.WithTools(refunds("ok")))
	w.Succeed(coretest.InSession("Remember 42."))
	w.Succeed(coretest.InSession("Refund order A17."))
	w.Run(coretest.InSession("POISON"), agent.Failed)
	collected, err := w.Engine.Admin.CollectRecords(t.Context(), w.Operator(), wire.CollectInput{Before: time.Now().Add(time.Second)})
	if err != nil || collected.Runs != 2 {
		t.Fatalf("collected %+v: %v", collected, err)
	}
	w.Succeed(coretest.InSession("Go on."))
	w.wantRecap()
}

func TestRecapNamesTheFilesThatStillStand(t *testing.T) {
	write := func(path string) testsuite.Reply {
		return testsuite.Use("write_file", `{"content": "`+strings.Repeat("x ", 200)+`", "path": "`+path+`"}`)
	}
	script := testsuite.Script(write("kept.txt"), write("undone.txt"), testsuite.Say("done"))
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch coretest.LastText(r) {
		case "POISON":
			return testsuite.Reply{Filtered: true}
		case "Go on.":
			return testsuite.Say("done")
		}
		return script(r)
	})
	request := coretest.InSession("Write.")
	request.Workspace = &agent.Workspace{Root: w.Workspace}
	run := w.Start(request)
	run.End(agent.Succeeded)
	_, err := w.Engine.Admin.Rewind(t.Context(), w.Operator(), wire.RewindInput{Run: run.Name(), Rewind: agent.Rewind{Turn: 2}})
	expect.NoError(t, err)
	w.Run(coretest.InSession("POISON"), agent.Failed)
	w.Succeed(coretest.InSession("Go on."))
	if recap := coretest.Conversation(w.LastRequest()); !strings.Contains(recap, "kept.txt") || strings.Contains(recap, "undone.txt") {
		t.Errorf("the recap is %q", recap)
	}
}

func TestPromptThatIsTooLargeTwiceKeepsTheConversation(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("noted")), withWindow(8000))
	w.Succeed(coretest.InSession("Remember 42."))
	for range 2 {
		if failed := w.Run(coretest.InSession(strings.Repeat("word ", 10_000)), agent.Failed); saysFresh(failed) {
			t.Errorf("the warnings are %q", failed.Warnings)
		}
	}
}

func TestRefusedPromptIsLeftOutOfTheRecap(t *testing.T) {
	w := setUp(t, poisoned(testsuite.Reply{Filtered: true}))
	w.Succeed(coretest.InSession("Remember 42."))
	coretest.WantFailure(t, w.Finish(coretest.InSession("POISON")), agent.CodeModelRejected, "content filter")
	w.Succeed(coretest.InSession("Go on."))
	expect.Contains(t, coretest.Conversation(w.LastRequest()), "Remember 42.", "got no reply")
}
