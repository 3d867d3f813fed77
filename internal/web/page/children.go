package page

import (
	"cmp"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

// Bounds on what a page shows of its run's descendants. Their own pages have the rest.
const (
	maxChildLines     = 200
	maxChildLineBytes = 400
)

// ChildLine is one thing that a descendant has done or waited for.
type ChildLine struct {
	// Name is the last part of the descendant's id.
	Name string
	Time time.Time
	Text string
}

// ChildLines returns the latest events of the run's descendants, oldest first.
func (p Run) ChildLines() []ChildLine {
	var lines []ChildLine
	for _, event := range p.Events {
		if event.RunID == p.Status.RunID {
			continue
		}
		if said := describeChildEvent(event); said != "" {
			name := event.RunID[strings.LastIndex(event.RunID, ".")+1:]
			lines = append(lines, ChildLine{Name: name, Time: event.Time, Text: text.Line(said, maxChildLineBytes)})
		}
	}
	return lines[max(len(lines)-maxChildLines, 0):]
}

// describeChildEvent returns "" for an event that is not worth a line.
func describeChildEvent(event agent.Event) string {
	data := event.Data
	switch kind := cmp.Or(data.ChildEvent, event.Type); {
	case kind == agent.EventMessage && data.Role == "assistant":
		return data.Text
	case kind == agent.EventToolStarted:
		return "→ " + cmp.Or(data.Text, data.Tool)
	case kind == agent.EventToolFinished && data.Failed:
		return "✗ " + data.Tool + ": " + data.Text
	case kind == agent.EventPending && data.Pending != nil:
		return "waits on " + data.Pending.Tool + ": " + data.Pending.Reason
	case kind == agent.EventDecided:
		return data.Text
	case kind == agent.EventDone:
		return "ended: " + data.Text
	}
	return ""
}
