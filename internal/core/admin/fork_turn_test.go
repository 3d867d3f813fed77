package admin_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestForkAtATurnHasThePastAndHearsOfWhatStandsFromAfterIt(t *testing.T) {
	t.Parallel()
	payer, _ := calltest.Payer(calltest.Succeeds)
	todo := func(item string) testsuite.Reply {
		return testsuite.Use("todo_write", `{"todos": [{"content": "`+item+`"}]}`)
	}
	script := testsuite.Script(
		calltest.Pay(11), todo("EARLY"), calltest.Pay(22), todo("LATE"), testsuite.Say("FIRST ANSWER"),
		calltest.Pay(33), testsuite.Say("SECOND ANSWER"))
	w := coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch last := r.Messages[len(r.Messages)-1].Text; {
		case last == "What now?":
			return testsuite.Use("todo_read", nil)
		case strings.Contains(last, "EARLY") && r.Turn() > 2:
			return testsuite.Say("forked")
		}
		return script(r)
	}, engine.Options{Tools: payer})
	source := agent.Scope{Session: "s"}
	first := w.Start(agent.Request{Prompt: "one", Scope: source})
	first.End(agent.Succeeded)
	w.Run(agent.Request{Prompt: "two", Scope: source}, agent.Succeeded)

	fork := func(to string, at agent.ForkPoint) error {
		in := wire.ForkAtInput{ForkInput: wire.ForkInput{From: source, To: agent.Scope{Session: to}}, At: at}
		_, err := w.Engine.Admin.ForkSessionAt(t.Context(), w.Operator(), in)
		return err
	}
	for range 2 {
		w.Check(fork("early", agent.ForkPoint{RunID: first.ID, Turn: 3}))
	}
	if got := w.Run(agent.Request{Prompt: "What now?", Scope: agent.Scope{Session: "early"}}, agent.Succeeded).Text; got != "forked" {
		t.Errorf("the fork lacks the to-do list of its time, and ended with %q", got)
	}
	shown := w.LastRequest().Messages
	if len(shown) != 9 {
		t.Fatalf("the fork was shown %+v", shown)
	}
	calltest.Contains(t, "the news", shown[5].Text, "still stands", ":22}", ":33}")
	if strings.Contains(shown[5].Text, ":11}") {
		t.Errorf("the news repeats what the conversation has: %s", shown[5].Text)
	}

	for _, test := range []struct {
		to   string
		at   agent.ForkPoint
		want agent.Code
	}{
		{"x", agent.ForkPoint{Turn: 3}, agent.CodeInvalidRequest}, // the last run has two
		{"x", agent.ForkPoint{}, agent.CodeInvalidRequest},
		{"x", agent.ForkPoint{RunID: "nobody", Turn: 1}, agent.CodeNotFound},
		{"early", agent.ForkPoint{Turn: 1}, agent.CodeConflict},
	} {
		err := fork(test.to, test.at)
		if refusal, _ := errors.AsType[*agent.Error](err); refusal == nil || refusal.Code != test.want {
			t.Errorf("a fork at %+v gave %v, want %s", test.at, err, test.want)
		}
	}
}
