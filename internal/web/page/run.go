package page

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/text"
)

// Run is a run's page.
type Run struct {
	Frame
	agent.Report
	Messages []agent.Message
	// Diff is the run's changes, and DiffProblem why they cannot be shown.
	Diff, DiffProblem string
	// Events are the run's stored events, which include its descendants'. An exported page has none.
	Events []agent.Event
	// Cursor is where a page that is served goes on watching.
	Cursor string
}

// maxDiffBytes is the most of a run's changes that its page shows.
const maxDiffBytes = 512 << 10

// LoadRun reads all that a run's page shows. The changes of a live run are left out, since to find them takes a checkpoint.
func LoadRun(ctx context.Context, run *client.Run) (p Run, err error) {
	if p.Report, err = run.Report(ctx); err != nil {
		return p, err
	}
	for message, err := range run.Transcript(ctx) {
		if err != nil {
			return p, err
		}
		p.Messages = append(p.Messages, message)
	}
	if result := p.Status.Result; result == nil || len(result.Changed) == 0 {
		return p, nil
	}
	patch, err := run.Diff(ctx)
	p.Diff = text.Ends(string(patch), maxDiffBytes)
	if refusal, refused := errors.AsType[*agent.Error](err); refused {
		p.DiffProblem = refusal.Reason
		return p, nil
	}
	return p, err
}

// Waiting returns what the run waits for, or has left open.
func (p Run) Waiting() (items []Item) {
	for _, pending := range p.Status.Pending {
		items = append(items, Item{Pending: pending, Ended: p.Status.Result != nil})
	}
	return items
}

// Write renders the page.
func (p Run) Write(w io.Writer) error { return templates.ExecuteTemplate(w, "run.html", p) }

// Entry is a message as a person sees it.
type Entry struct {
	agent.Message
	// Tool is the name of the tool whose result this is.
	Tool string
}

// Entries pairs results with their calls, and makes their text printable.
func Entries(messages []agent.Message) (entries []Entry) {
	var open []agent.ToolCall // ids may repeat, so each result takes the first call that matches
	for _, m := range messages {
		e := Entry{Message: m}
		e.Text = strings.TrimRight(text.Printable(m.Text), "\n")
		e.Reasoning = text.Printable(m.Reasoning)
		if len(m.Calls) > 0 {
			open = append(open[:0], m.Calls...)
		} else if i := slices.IndexFunc(open, func(c agent.ToolCall) bool { return c.ID == m.CallID }); i >= 0 && m.Role == "tool" {
			e.Tool = open[i].Name
			open = slices.Delete(open, i, i+1)
		}
		entries = append(entries, e)
	}
	return entries
}

// FileLines names the message's files, and where each can be had.
func (e Entry) FileLines() (lines []string) {
	for _, file := range e.Files {
		place := file.URL
		if file.Artifact != "" {
			place = "artifact " + file.Artifact
		}
		lines = append(lines, text.Line(fmt.Sprintf("+ %s (%s) %s", file.Name, file.Type, place), 400))
	}
	return lines
}
