package export

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
)

func written(t *testing.T, format, title string, messages ...agent.Message) string {
	t.Helper()
	var out strings.Builder
	err := Write(&out, format, title, func(yield func(agent.Message, error) bool) {
		for _, m := range messages {
			if !yield(m, nil) {
				return
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextPairsResultsWithCallsThatShareAnID(t *testing.T) {
	got := written(t, "text", "run 1",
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

	if got := written(t, "text", markup, call, result); strings.ContainsAny(got, "\x1b\u202e") {
		t.Errorf("text: %q", got)
	}
	if got := written(t, "html", markup, call, result); strings.Contains(got, "<script") || !strings.Contains(got, "&lt;script&gt;") || !strings.HasSuffix(got, "</html>\n") {
		t.Errorf("html: %s", got)
	}
	var back agent.Message
	if err := json.Unmarshal([]byte(written(t, "jsonl", markup, call)), &back); err != nil || !cmp.Equal(back, call) {
		t.Errorf("jsonl: %+v, %v", back, err)
	}
}

func TestFailedReadIsReported(t *testing.T) {
	broken := func(yield func(agent.Message, error) bool) { yield(agent.Message{}, io.ErrUnexpectedEOF) }
	for _, format := range []string{"text", "jsonl", "html"} {
		if err := Write(io.Discard, format, "", broken); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: got %v", format, err)
		}
	}
	if err := Write(io.Discard, "pdf", "", broken); err == nil || !strings.Contains(err.Error(), `"pdf"`) {
		t.Errorf("got %v", err)
	}
}
