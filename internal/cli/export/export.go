// Package export writes a transcript for people or programs to read.
package export

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

// Write streams a transcript in the format "text", "jsonl" or "html".
func Write(w io.Writer, format, title string, messages iter.Seq2[agent.Message, error]) error {
	switch format {
	case "text":
		return writeText(w, title, messages)
	case "jsonl":
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return each(messages, func(m agent.Message) error { return encoder.Encode(m) })
	case "html":
		return writeHTML(w, title, messages)
	}
	return fmt.Errorf("unknown format %q: use text, jsonl or html", format)
}

func each(messages iter.Seq2[agent.Message, error], write func(agent.Message) error) error {
	for message, err := range messages {
		if err != nil {
			return err
		}
		if err := write(message); err != nil {
			return err
		}
	}
	return nil
}

// entry is a message as a person sees it.
type entry struct {
	agent.Message
	// Tool is the name of the tool whose result this is.
	Tool string
}

func (e entry) When() string {
	if e.Time.IsZero() {
		return ""
	}
	return e.Time.UTC().Format(time.DateTime + " MST")
}

// FileLines names the message's files, and where each can be had.
func (e entry) FileLines() []string {
	var lines []string
	for _, file := range e.Files {
		place := file.URL
		if file.Artifact != "" {
			place = "artifact " + file.Artifact
		}
		lines = append(lines, text.Line(fmt.Sprintf("+ %s (%s) %s", file.Name, file.Type, place), 400))
	}
	return lines
}

func eachEntry(messages iter.Seq2[agent.Message, error], write func(entry) error) error {
	var open []agent.ToolCall // ids may repeat, so each result takes the first call that matches
	return each(messages, func(m agent.Message) error {
		e := entry{Message: m}
		e.Text = strings.TrimRight(text.Printable(m.Text), "\n")
		e.Reasoning = text.Printable(m.Reasoning)
		if len(m.Calls) > 0 {
			open = append(open[:0], m.Calls...)
		} else if i := slices.IndexFunc(open, func(c agent.ToolCall) bool { return c.ID == m.CallID }); i >= 0 && m.Role == "tool" {
			e.Tool = open[i].Name
			open = slices.Delete(open, i, i+1)
		}
		return write(e)
	})
}

// writeText indents all content, so that none of it can pass for a heading.
func writeText(w io.Writer, title string, messages iter.Seq2[agent.Message, error]) error {
	const maxLabel = 200
	if _, err := fmt.Fprintln(w, text.Line(title, maxLabel)); err != nil {
		return err
	}
	return eachEntry(messages, func(e entry) error {
		var b strings.Builder
		fmt.Fprintf(&b, "\n%s\n", text.Line(fmt.Sprintf("[turn %d] %s %s %s", e.Turn, e.Role, e.Tool, e.When()), maxLabel))
		if e.Reasoning != "" {
			b.WriteString(indent("┆ " + strings.ReplaceAll(e.Reasoning, "\n", "\n┆ ")))
		}
		if e.Text != "" {
			b.WriteString(indent(e.Text))
		}
		for _, file := range e.FileLines() {
			b.WriteString(indent(file))
		}
		for _, call := range e.Calls {
			b.WriteString(indent(text.Printable("→ " + call.Name + " " + string(call.Arguments))))
		}
		_, err := io.WriteString(w, b.String())
		return err
	})
}

func indent(s string) string { return "  " + strings.ReplaceAll(s, "\n", "\n  ") + "\n" }
