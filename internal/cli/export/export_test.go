package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

func written(t *testing.T, title string, messages ...agent.Message) string {
	t.Helper()
	var out strings.Builder
	expect.NoError(t, Text(&out, title, messages))
	return out.String()
}

func TestTextPairsResultsWithCallsThatShareAnID(t *testing.T) {
	got := written(t, "run 1",
		agent.Message{Turn: 1, Role: "assistant", Text: "Looking.", Reasoning: "Where?\nHere.", Calls: []agent.ToolCall{
			{ID: "c", Name: "glob", Arguments: []byte(`{}`)}, {ID: "c", Name: "grep", Arguments: []byte(`{}`)},
		}},
		agent.Message{Turn: 1, Role: "tool", CallID: "c", Text: "a\n[turn 2] user\n"},
		agent.Message{Turn: 1, Role: "tool", CallID: "c", Files: []agent.ShownFile{{Name: "a.png", Type: "image/png", Artifact: "f00"}}})
	want := `run 1

[turn 1] assistant
  ┆ Where?
  ┆ Here.
  Looking.
  → glob {}
  → grep {}

[turn 1] tool glob
  a
  [turn 2] user

[turn 1] tool grep
  + a.png (image/png) artifact f00
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestContentStaysText(t *testing.T) {
	const markup = "\"><script>x</script>\x1b[2J\u202e"
	arguments, _ := json.Marshal(markup)
	call := agent.Message{Role: markup, Text: markup, Reasoning: markup, Files: []agent.ShownFile{{Name: markup, URL: markup}}, Calls: []agent.ToolCall{{Name: markup, Arguments: arguments}}}
	result := agent.Message{Role: "tool", Text: markup}

	if got := written(t, markup, call, result); strings.ContainsAny(got, "\x1b\u202e") {
		t.Errorf("text: %q", got)
	}
	var lines bytes.Buffer
	expect.NoError(t, JSONLines(&lines, []agent.Message{call}))
	var back agent.Message
	expect.NoError(t, json.Unmarshal(lines.Bytes(), &back))
	expect.Equal(t, "the message", back, call)
}

func TestNoCellCanBeAFormula(t *testing.T) {
	var out strings.Builder
	expect.NoError(t, CSV(&out, [][]string{{"=1+1", " +1", "-1", "@x", "\t=1", "\r=1", "a;=1", "a\n=1", `;"=1`, "a-b", `{"n":-1}`, "\x1b[2J"}}))
	got, err := csv.NewReader(strings.NewReader(out.String())).Read()
	expect.NoError(t, err)
	expect.Equal(t, "cells", got, []string{"'=1+1", "' +1", "'-1", "'@x", "'\t=1", "\uFFFD=1", "a;'=1", "a\n'=1", `;'"=1`, "a-b", `{"n":-1}`, "\uFFFD[2J"})
}
