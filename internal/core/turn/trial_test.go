package turn_test

import (
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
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
		if reply, fails := replies[lastText(r)]; fails {
			return reply
		}
		return testsuite.Say("noted")
	})
	for failure := range replies {
		in := func(prompt string) agent.Request {
			return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: failure}, Budget: agent.Budget{MaxTurns: new(1)}}
		}
		w.succeed(in("first"))
		w.Run(in(failure), agent.Failed)
		w.Run(in(failure), agent.Failed)
		result := w.succeed(in("next"))
		if got := conversation(w.LastRequest()); !strings.HasPrefix(got, "first\nnoted\n"+failure) || saysFresh(result) {
			t.Errorf("after %s the model was shown %q", failure, got)
		}
	}
}

// poisoned refunds an order, and refuses every request that holds the refund's result.
func poisoned(refusal testsuite.Reply) responder {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case strings.Contains(conversation(r), "POISON"):
			return refusal
		case lastText(r) == "Refund order A17.":
			return testsuite.Use("todo_write", `{"todos": [{"content": "WRITE TO THEM"}]}`).And("refund", order{"A17"})
		}
		return testsuite.Say("noted")
	}
}

func (w *world) wantRecap() {
	w.t.Helper()
	expect.Contains(w.t, conversation(w.LastRequest()), "Remember 42.", "Refund order A17.", `refund {"id":"A17"}`, "WRITE TO THEM", "\nGo on.\n")
}

func TestRefusedConversationGoesOnInAFreshBranchThatKnowsWhatStands(t *testing.T) {
	for name, refusal := range map[string]testsuite.Reply{
		"policy":   {Status: 403, Text: "Your input was flagged."},
		"filter":   {Filtered: true},
		"overflow": {Status: 400, Code: "context_length_exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, poisoned(refusal), withTools(refunds("POISON")))
			w.succeed(inSession("Remember 42."))
			failed := w.Run(inSession("Refund order A17."), agent.Failed)
			expect.Contains(t, failed.Error.Reason, "fresh branch")
			if name != "overflow" {
				w.wantRequests(3)
			}
			if result := w.succeed(inSession("Go on.")); !saysFresh(result) || !saysFresh(failed) {
				t.Errorf("the warnings are %q, and then %q", failed.Warnings, result.Warnings)
			}
			w.wantRecap()
		})
	}
}

func TestUnexplainedRefusalStartsAFreshBranchOnlyIfThatHelps(t *testing.T) {
	w := setUp(t, poisoned(testsuite.Reply{Status: 400, Text: "Bad request."}), withTools(refunds("POISON")))
	w.succeed(inSession("Remember 42."))
	if failed := w.Run(inSession("Refund order A17."), agent.Failed); saysFresh(failed) {
		t.Errorf("one refusal gave %q", failed.Warnings)
	}
	if result := w.succeed(inSession("Go on.")); !saysFresh(result) {
		t.Errorf("the warnings are %q", result.Warnings)
	}
	w.wantRecap()
	w.succeed(inSession("And then?"))
	w.wantRecap()
	w.wantRequests(6)
}

func TestRecapOutlivesTheRecordsOfItsRuns(t *testing.T) {
	w := setUp(t, poisoned(testsuite.Reply{Filtered: true}), withTools(refunds("ok")))
	w.succeed(inSession("Remember 42."))
	w.succeed(inSession("Refund order A17."))
	w.Run(inSession("POISON"), agent.Failed)
	collected, err := w.Engine.Admin.CollectRecords(t.Context(), w.Operator(), wire.CollectInput{Before: time.Now().Add(time.Second)})
	if err != nil || collected.Runs != 2 {
		t.Fatalf("collected %+v: %v", collected, err)
	}
	w.succeed(inSession("Go on."))
	w.wantRecap()
}

func TestRecapNamesTheFilesThatStillStand(t *testing.T) {
	write := func(path string) testsuite.Reply {
		return testsuite.Use("write_file", `{"content": "`+strings.Repeat("x ", 200)+`", "path": "`+path+`"}`)
	}
	script := testsuite.Script(write("kept.txt"), write("undone.txt"), testsuite.Say("done"))
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch lastText(r) {
		case "POISON":
			return testsuite.Reply{Filtered: true}
		case "Go on.":
			return testsuite.Say("done")
		}
		return script(r)
	})
	request := inSession("Write.")
	request.Workspace = &agent.Workspace{Root: w.Workspace}
	run := w.Start(request)
	run.End(agent.Succeeded)
	_, err := w.Engine.Admin.Rewind(t.Context(), w.Operator(), wire.RewindInput{Run: run.Name(), Rewind: agent.Rewind{Turn: 2}})
	expect.NoError(t, err)
	w.Run(inSession("POISON"), agent.Failed)
	w.succeed(inSession("Go on."))
	if recap := conversation(w.LastRequest()); !strings.Contains(recap, "kept.txt") || strings.Contains(recap, "undone.txt") {
		t.Errorf("the recap is %q", recap)
	}
}

func TestPromptThatIsTooLargeTwiceKeepsTheConversation(t *testing.T) {
	w := setUp(t, always(testsuite.Say("noted")), withWindow(8000))
	w.succeed(inSession("Remember 42."))
	for range 2 {
		if failed := w.Run(inSession(strings.Repeat("word ", 10_000)), agent.Failed); saysFresh(failed) {
			t.Errorf("the warnings are %q", failed.Warnings)
		}
	}
}

func TestRefusedPromptIsLeftOutOfTheRecap(t *testing.T) {
	w := setUp(t, poisoned(testsuite.Reply{Filtered: true}))
	w.succeed(inSession("Remember 42."))
	wantFailure(t, w.finish(inSession("POISON")), agent.CodeModelRejected, "content filter")
	w.succeed(inSession("Go on."))
	expect.Contains(t, conversation(w.LastRequest()), "Remember 42.", "got no reply")
}
