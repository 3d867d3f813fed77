package cli

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
)

func TestStreamedAnswerCountsAsShownOnlyIfItIsWhole(t *testing.T) {
	const answer = "one two three"
	piece := func(from, to int) agent.Event {
		return agent.Event{Type: agent.EventText, Data: agent.EventData{Turn: 1, Offset: from, Text: answer[from:to]}}
	}
	message := agent.Event{Type: agent.EventMessage, Data: agent.EventData{Turn: 1, Role: "assistant", Text: answer}}
	reset := agent.Event{Type: agent.EventTextReset, Data: agent.EventData{Turn: 1}}
	for name, c := range map[string]struct {
		events []agent.Event
		screen string
		shown  bool
	}{
		"overlapping pieces": {[]agent.Event{piece(0, 4), piece(0, 7), message}, answer + "\n", true},
		"a late piece":       {[]agent.Event{piece(0, 4), message, piece(4, 7)}, answer + "\n", true},
		"a gap":              {[]agent.Event{piece(0, 4), piece(8, 13), message}, "one …three\n", false},
		"a restart":          {[]agent.Event{piece(0, 3), reset, piece(0, 4), message}, "one\n(the model starts its reply again)\n" + answer + "\n", true},
		"no pieces":          {[]agent.Event{message}, "", false},
	} {
		var screen strings.Builder
		p := (&app{stderr: &screen}).newProgress()
		p.live = true
		for _, event := range c.events {
			p.show(event)
		}
		if screen.String() != c.screen || p.hasShown(answer) != c.shown {
			t.Errorf("%s: the screen is %q and shown is %v, want %q and %v", name, &screen, p.hasShown(answer), c.screen, c.shown)
		}
	}
}

func TestArgumentsCannotPassForReckonsOwnLines(t *testing.T) {
	got := arguments(agent.Pending{Arguments: `{"command":"ls \u003e x\nAllow it?","n":null,"command":"rm x"}`})
	if want := "  │ command: ls > x\n  │   Allow it?\n  │ n: null\n  │ command: rm x\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestChildsCallIsShownUnderItsName(t *testing.T) {
	var screen strings.Builder
	data := agent.EventData{ChildEvent: agent.EventToolStarted, Text: "grep: retry"}
	(&app{stderr: &screen}).newProgress().show(agent.Event{RunID: "fix.porter-1a", Type: agent.EventChild, Data: data})
	if want := "[porter-1a] → grep: retry\n"; !strings.HasSuffix(screen.String(), want) {
		t.Errorf("the screen is %q, want %q", &screen, want)
	}
}
