package cli

import (
	"cmp"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

const maxProgressLine = 200

// progress tells a run's events on standard error. Only a terminal gets text as it arrives.
type progress struct {
	*app
	live bool
	// turn is the last whose message is complete.
	turn int
	// streamed is the text that has been shown of streamedTurn, and received is how far the
	// stream had come: further, if some was missed.
	streamed     string
	streamedTurn int
	received     int
	// held is a message that is shown only if the run goes on. Otherwise it is the result.
	held string
	// output maps a call to how much of its output has been shown, or to -1 once it has finished.
	output map[string]int
	// announced holds the pending things that the events have come to.
	announced map[string]bool
	midLine   bool
}

func (a *app) newProgress() *progress {
	return &progress{app: a, live: isTerminal(a.stderr), output: map[string]int{}, announced: map[string]bool{}}
}

func (p *progress) show(event agent.Event) {
	data := event.Data
	switch event.Type {
	case agent.EventText:
		p.stream(data)
	case agent.EventTextReset:
		if data.Turn == p.streamedTurn && data.Turn > p.turn && p.streamed != "" {
			p.line("(the model starts its reply again)")
			p.streamed = ""
			p.received = 0
		}
	case agent.EventMessage:
		p.message(data)
	case agent.EventReasoning:
		if data.Turn != p.streamedTurn { // It would come after the answer that it led to.
			p.line("• thinking: " + data.Text)
		}
	case agent.EventToolStarted:
		p.line("→ " + cmp.Or(data.Text, data.Tool))
	case agent.EventToolOutput:
		if shown := p.output[data.ID]; p.live && shown >= 0 && data.Offset+len(data.Text) > shown {
			p.output[data.ID] = data.Offset + len(data.Text)
			p.write(data.Text[max(shown-data.Offset, 0):], "  │ ")
		}
	case agent.EventToolFinished:
		p.output[data.ID] = -1
		if data.Failed {
			p.line("✗ " + data.Tool + ": " + data.Text)
		}
	case agent.EventDecided:
		if data.By != "" {
			data.Text += " (" + data.By + ")"
		}
		p.line("• " + data.Text)
	case agent.EventHandoff:
		p.line("• handed to " + data.Agent)
	case agent.EventCompacted:
		p.line("• the context was compacted: " + data.Text)
	case agent.EventChild:
		p.child(event)
	case agent.EventPending:
		p.announced[data.Pending.ID] = true
	case agent.EventUsage, agent.EventDone: // the result tells both
	}
}

// child shows what a child does, under the last part of its id.
func (p *progress) child(event agent.Event) {
	data := event.Data
	name := "  [" + event.RunID[strings.LastIndex(event.RunID, ".")+1:] + "] "
	switch {
	case data.ChildEvent == agent.EventToolStarted:
		p.line(name + "→ " + cmp.Or(data.Text, data.Tool))
	case data.ChildEvent == agent.EventToolFinished && data.Failed:
		p.line(name + "✗ " + data.Tool + ": " + data.Text)
	case data.ChildEvent == agent.EventMessage && data.Role == "assistant":
		p.line(name + data.Text)
	case data.ChildEvent == agent.EventDone:
		p.line(name + "• " + data.Text)
	}
}

func (p *progress) stream(data agent.EventData) {
	if !p.live || data.Turn <= p.turn {
		return
	}
	if data.Turn != p.streamedTurn {
		p.flush()
		p.streamed = ""
		p.streamedTurn = data.Turn
		p.received = 0
	}
	if data.Offset+len(data.Text) <= p.received {
		return
	}
	fresh := data.Text[max(p.received-data.Offset, 0):]
	if data.Offset > p.received {
		fresh = "…" + fresh
	}
	p.streamed = p.streamed + fresh
	p.received = data.Offset + len(data.Text)
	p.write(fresh, "")
}

func (p *progress) message(data agent.EventData) {
	if data.Role != "assistant" {
		return
	}
	p.turn = data.Turn
	if data.Turn != p.streamedTurn || p.streamed == "" {
		p.flush()
		p.held = data.Text
		return
	}
	if rest, ok := strings.CutPrefix(data.Text, p.streamed); ok {
		p.streamed = data.Text
		p.write(rest, "")
	}
	p.endLine()
}

// hasShown reports whether answer is, in full, the last text that was streamed.
func (p *progress) hasShown(answer string) bool {
	return p.streamedTurn >= p.turn && strings.TrimSpace(p.streamed) == strings.TrimSpace(answer)
}

// flush makes way for other output.
func (p *progress) flush() {
	p.endLine()
	p.write(p.held, "")
	p.held = ""
	p.endLine()
}

func (p *progress) line(s string) {
	p.flush()
	p.notef("%s\n", text.Line(s, maxProgressLine))
}

func (p *progress) write(s, indent string) {
	for line := range strings.Lines(s) {
		if !p.midLine {
			line = indent + line
		}
		p.notef("%s", line)
		p.midLine = !strings.HasSuffix(line, "\n")
	}
}

func (p *progress) endLine() {
	if p.midLine {
		p.write("\n", "")
	}
}
