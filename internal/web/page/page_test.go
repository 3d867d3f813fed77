package page

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/parse/plainjson"
)

// elements returns a page's tags, and its attributes as "tag attribute=value".
func elements(t *testing.T, write func(io.Writer) error) (found []string, source string) {
	t.Helper()
	var out strings.Builder
	expect.NoError(t, write(&out))
	document, err := html.Parse(strings.NewReader(out.String()))
	expect.NoError(t, err)
	for node := range document.Descendants() {
		if node.Type != html.ElementNode {
			continue
		}
		found = append(found, node.Data)
		for _, attribute := range node.Attr {
			found = append(found, node.Data+" "+attribute.Key+"="+attribute.Val)
		}
	}
	return found, out.String()
}

func TestForeignTextStaysText(t *testing.T) {
	const foreign = "\"'></textarea></pre></title><evil onclick=x>\n\n<evil>\n\n[a](javascript:x) ![b](https://example.com/x) [c](JaVa&#83;cript:x) <javascript:x> \u202e &#x202e;"
	arguments := string(plainjson.Must(map[string]string{foreign: foreign, "old_string": foreign, "new_string": "x"}))
	messages := []agent.Message{
		{Role: "user", Text: foreign, Files: []agent.ShownFile{{Name: foreign, URL: foreign}}},
		{Role: "assistant", Text: foreign, Reasoning: foreign, Calls: []agent.ToolCall{{Name: foreign, Arguments: []byte(arguments)}}},
		{Role: "tool", Text: foreign},
	}
	var pending []agent.Pending
	var items []Item
	for _, kind := range []agent.PendingKind{agent.PendingApproval, agent.PendingQuestion, agent.PendingEffect, agent.PendingSandbox, agent.PendingTool} {
		p := agent.Pending{Kind: kind, RunID: "<evil>", Tool: foreign, Arguments: arguments, Reason: foreign, LastOutput: foreign, Candidates: []string{"<evil>"}}
		pending = append(pending, p)
		items = append(items, Item{Pending: p, Before: messages, Scope: agent.Scope{Tenant: foreign}})
	}
	result := &agent.Result{Output: []byte(arguments), Changed: []string{foreign}, Warnings: []string{foreign}, Error: &agent.Error{Reason: foreign}}
	result.Checks = []agent.CheckReceipt{{Name: foreign, Command: foreign, Artifact: "a"}}
	status := agent.Status{RunID: "<evil>", Pending: pending, Result: result, Metadata: map[string]string{foreign: foreign}}
	run := Run{Messages: messages, Diff: foreign, Report: agent.Report{Status: status, Children: []agent.Status{status}, Decisions: []agent.Decided{{By: "<evil>", Why: "<evil>"}}}}
	served := run
	served.Root = "./"
	served.Events = []agent.Event{{RunID: "a.<evil>", Type: agent.EventChild, Data: agent.EventData{ChildEvent: agent.EventToolStarted, Text: foreign}}}

	for name, c := range map[string]struct {
		write   func(io.Writer) error
		scripts int
	}{
		"export":  {run.Write, 0},
		"run":     {served.Write, 1},
		"inbox":   {Inbox{Frame: served.Frame, Items: items, Next: foreign, Tenant: foreign}.Write, 1},
		"problem": {Problem{Reason: foreign + "<evil>"}.Write, 0},
	} {
		found, source := elements(t, c.write)
		expect.Contains(t, source, "&lt;evil")
		var scripts int
		for _, element := range found {
			if element == "script" {
				scripts++
			}
			if element == "evil" || element == "img" || strings.HasPrefix(strings.ToLower(element), "a href=java") {
				t.Errorf("the %s page has %s", name, element)
			}
		}
		expect.Equal(t, name+"'s scripts", scripts, c.scripts)
		// A form holds the arguments exactly, and is hidden until it is asked for.
		if shown := regexp.MustCompile(`(?s)<fieldset.*?</fieldset>`).ReplaceAllString(source, ""); strings.Contains(shown, "\u202e") {
			t.Errorf("the %s page can be reordered", name)
		}
	}
}

func TestPageShowsWhatChildrenDoAndWaitFor(t *testing.T) {
	const child = "fix.porter-1a"
	run := Run{Report: agent.Report{Status: agent.Status{RunID: "fix"}}, Events: []agent.Event{
		{RunID: "fix", Type: agent.EventToolStarted, Data: agent.EventData{Text: "the root's own"}},
		{RunID: child, Type: agent.EventChild, Data: agent.EventData{ChildEvent: agent.EventToolStarted, Text: "grep: retry"}},
		{RunID: child, Type: agent.EventPending, Data: agent.EventData{Pending: &agent.Pending{Tool: "deploy", Reason: "a rule asks"}}},
		{RunID: child, Type: agent.EventChild, Data: agent.EventData{ChildEvent: agent.EventMessage, Role: "assistant", Text: "**ported**"}},
		{RunID: child, Type: agent.EventChild, Data: agent.EventData{ChildEvent: agent.EventDone, Text: "succeeded"}},
	}}
	_, source := elements(t, run.Write)
	expect.Contains(t, source, "porter-1a", "grep: retry", "waits on deploy: a rule asks", "**ported**", "ended: succeeded")
	expect.Equal(t, "the root's event is among them", strings.Contains(source, "s own</bdi>"), false)
}

func TestMarkdownIsRendered(t *testing.T) {
	rendered, err := markdown("**bold** and [a link](https://example.com)\n\n| a |\n|---|\n| b |\n\n```\n<code>\n```")
	expect.NoError(t, err)
	expect.Contains(t, string(rendered), "<strong>bold</strong>", `<a href="https://example.com">`, "<td>b</td>", "&lt;code&gt;")
}

func TestApproverIsShownEveryArgument(t *testing.T) {
	for raw, want := range map[string][]string{
		`{"path": "a", "old_string": "x\nsame", "new_string": "y\nsame", "replace_all": true}`: {"path a", "change -x\n+y\n same\n", "replace_all true"},
		`{"old_string": "x", "new_string": "y", "new_string": "z"}`:                            {"old_string x", "new_string y", "new_string z"},
		`{"old_string": "x", "new_string": "x"}`:                                               {"old_string x", "new_string x"},
		`{"edits": [{"old_string": "x", "new_string": "y", "more": 1}, 2]}`:                    {"edit 1: change -x\n+y\n", "edit 1: more 1", "edit 2 2"},
		`{"command": "a \u003e b"}`:                                                            {"command a > b"},
		`{"cut": `:                                                                             {`arguments {"cut": `},
	} {
		var got []string
		for _, b := range arguments(raw) {
			for _, line := range b.Diff {
				b.Text += line.Text
			}
			got = append(got, b.Name+" "+b.Text)
		}
		expect.Equal(t, raw, got, want)
	}
}
