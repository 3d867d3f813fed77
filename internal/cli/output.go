package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"go.uber.org/zap"
	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"github.com/reckon/reckon/internal/text"
)

// logFailure logs an error that does not change how the command ends.
func (a *app) logFailure(what string, err error) {
	if err != nil {
		a.log.Warn(what, zap.Error(err))
	}
}

// printf writes a result. Nothing in it can drive a terminal.
func (a *app) printf(format string, args ...any) {
	// A closed pipe must not change the exit status, which tells the run's outcome.
	_, _ = io.WriteString(a.stdout, text.Printable(fmt.Sprintf(format, args...)))
}

// notef writes progress or advice. Nothing in it can drive a terminal.
func (a *app) notef(format string, args ...any) {
	// The log goes to the same place, so there is nowhere to report a failure.
	_, _ = io.WriteString(a.stderr, text.Printable(fmt.Sprintf(format, args...)))
}

// printJSON writes value as one line. It escapes the controls that JSON would let through.
func (a *app) printJSON(value any) error {
	var encoded, line strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	_, err := io.WriteString(a.stdout, line.String())
	return err
}

// printTable writes rows in columns. The first row is the heading.
func (a *app) printTable(rows [][]string) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Line(cell, 1000)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// suggest returns a command line to paste, which reaches the same server as this one did.
func (a *app) suggest(args ...string) string {
	for _, flag := range [][]string{{"--address", a.address}, {"--url", a.url}, {"--config", a.configFile}, {"--data-dir", a.dataDir}} {
		if flag[1] != "" {
			args = append(args, flag...)
		}
	}
	line := "reckon"
	for _, arg := range args {
		quoted, _ := syntax.Quote(arg, syntax.LangBash) // fails only on a NUL, which no argument holds
		line += " " + quoted
	}
	return line
}
