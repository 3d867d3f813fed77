// Package export writes transcripts and tables for people or programs to read.
package export

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/web/page"
)

// JSONLines writes a message on each line.
func JSONLines(w io.Writer, messages []agent.Message) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, message := range messages {
		if err := encoder.Encode(message); err != nil {
			return err
		}
	}
	return nil
}

// Text indents all content, so that none of it can pass for a heading.
func Text(w io.Writer, title string, messages []agent.Message) error {
	const maxLabel = 200
	b := bufio.NewWriter(w)
	fmt.Fprintln(b, text.Line(title, maxLabel))
	for _, e := range page.Entries(messages) {
		var when string
		if !e.Time.IsZero() {
			when = e.Time.UTC().Format(time.DateTime + " MST")
		}
		fmt.Fprintf(b, "\n%s\n", text.Line(fmt.Sprintf("[turn %d] %s %s %s", e.Turn, e.Role, e.Tool, when), maxLabel))
		var parts []string
		if e.Reasoning != "" {
			parts = append(parts, "┆ "+strings.ReplaceAll(e.Reasoning, "\n", "\n┆ "))
		}
		if e.Text != "" {
			parts = append(parts, e.Text)
		}
		parts = append(parts, e.FileLines()...)
		for _, call := range e.Calls {
			parts = append(parts, text.Printable("→ "+call.Name+" "+string(call.Arguments)))
		}
		for _, part := range parts {
			fmt.Fprintf(b, "  %s\n", strings.ReplaceAll(part, "\n", "\n  "))
		}
	}
	return b.Flush()
}

// CSV writes rows in which a spreadsheet finds no formula, and a terminal no control.
func CSV(w io.Writer, rows [][]string) error {
	table := csv.NewWriter(w)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = formulaStart.ReplaceAllString(text.Printable(cell), "$1'$2")
		}
		if err := table.Write(cells); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

// formulaStart also matches after a semicolon, a tab or a line break, at which some locales begin a new cell.
var formulaStart = regexp.MustCompile(`(^|[;\t\n])([\s"]*[-=+@＝＋－＠])`)
