package builtin_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/builtin"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/testsuite"
)

type item struct {
	Content string `json:"content"`
	Status  string `json:"status,omitempty"`
}

func writeList(items ...item) testsuite.Reply {
	return testsuite.Use("todo_write", args{"todos": append([]item{}, items...)})
}

func TestListIsReadBackWithAMarkForEachStatus(t *testing.T) {
	list := writeList(item{"plan", "completed"}, item{"build", "in_progress"}, item{"test", "pending"}, item{Content: "ship"})
	w := setUp(t, testsuite.Script(list, testsuite.Use("todo_read", nil), testsuite.Say("done")))
	w.Succeed(agent.Request{Prompt: "go"})
	expect.Contains(t, w.LastRequest().Results()[0], "[x] plan\n[>] build\n[ ] test\n[ ] ship")
}

func TestListThatIsRefusedLeavesTheOldOne(t *testing.T) {
	t.Parallel()
	for reason, bad := range map[string]item{
		`status "done"`:  {"new", "done"},
		"limit of 8 KiB": {Content: strings.Repeat("new ", 2100)},
	} {
		t.Run(reason, func(t *testing.T) {
			w := setUp(t, testsuite.Script(writeList(item{Content: "old"}), writeList(bad), testsuite.Use("todo_read", nil), testsuite.Say("done")))
			w.Succeed(agent.Request{Prompt: "go"})
			expect.Contains(t, w.Model.Requests()[2].Results()[0], reason)
			expect.Contains(t, w.LastRequest().Results()[0], "[ ] old")
		})
	}
}

func TestListBelongsToItsSessionUntilItIsEmptied(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch coretest.LastText(r) {
		case "write":
			return writeList(item{Content: "call Ann"})
		case "empty":
			return writeList()
		case "read":
			return testsuite.Use("todo_read", nil)
		}
		return testsuite.Say(coretest.LastText(r))
	})
	w.Succeed(coretest.InSession("write"))
	w.Restart()
	expect.Contains(t, w.Succeed(coretest.InSession("read")).Text, "call Ann")
	expect.Contains(t, w.Succeed(agent.Request{Prompt: "read"}).Text, "is empty")
	w.Succeed(coretest.InSession("empty"))
	expect.Contains(t, w.Succeed(coretest.InSession("read")).Text, "is empty")
}

func TestSecretIsKeptOutOfTheList(t *testing.T) {
	const secret = "key-0f3a9c27d1e84b56"
	w := setUp(t, testsuite.Script(writeList(item{Content: "rotate " + secret}), testsuite.Say("done")), func(s *coretest.Settings) {
		s.Credentials = func(context.Context, agent.Credential) (string, error) { return secret, nil }
	})
	run := w.Start(coretest.InSession("go"))
	run.End(agent.Succeeded)
	var stored string
	w.Read(func(tx *store.Tx) { stored = tx.Session(tx.Run(run.Key).Session).Todo })
	expect.Contains(t, stored, "rotate ")
	coretest.WantNoText(t, stored, secret)
}

func TestListIsRecoveredFromAnyPointOfATranscript(t *testing.T) {
	calls := func(arguments ...string) store.Entry {
		message := chat.Message{Role: chat.Assistant}
		for _, one := range arguments {
			message.Calls = append(message.Calls, chat.Call{Name: "todo_write", Arguments: one})
		}
		return store.Entry{Messages: []chat.Message{message}}
	}
	results := func(failed ...bool) (entry store.Entry) {
		for _, one := range failed {
			entry.Messages = append(entry.Messages, chat.Message{Role: chat.Tool, Text: "ok", Failed: one})
		}
		return entry
	}
	const first = `{"todos": [{"content": "first"}]}`
	const second = `{"todos": [{"content": "second"}]}`
	noted := store.Entry{Messages: results(false).Messages, Todo: new("[ ] noted\n")}
	summary := store.Entry{Base: true, Messages: []chat.Message{{Role: chat.User, Text: "summary"}}}

	w := setUp(t, coretest.Always(testsuite.Say("done")))
	for name, c := range map[string]struct {
		entries []store.Entry
		want    string
	}{
		"none written":             {nil, ""},
		"noted in an entry":        {[]store.Entry{calls(first), noted}, "[ ] noted\n"},
		"before a summary":         {[]store.Entry{calls(first), noted, summary}, "[ ] noted\n"},
		"before a blank start":     {[]store.Entry{calls(first), noted, {Base: true}}, ""},
		"only in a call":           {[]store.Entry{calls(first), results(false)}, "[ ] first\n"},
		"in two calls of a reply":  {[]store.Entry{calls(first, second), results(false, false)}, "[ ] second\n"},
		"in a call that failed":    {[]store.Entry{calls(first, second), results(false, true)}, "[ ] first\n"},
		"in a call with no result": {[]store.Entry{calls(first), results(false), calls(second)}, "[ ] first\n"},
	} {
		run := w.Start(agent.Request{Prompt: "go"})
		run.End(agent.Succeeded)
		expect.NoError(t, w.Engine.Store.Write(t.Context(), func(tx *store.Tx) error {
			session := tx.Session(tx.Run(run.Key).Session)
			for _, entry := range c.entries {
				tx.Append(&session, entry)
			}
			if got := builtin.TodoAfter(tx, session.ID, tx.Lineage(session.ID, session.Head), strings.Clone); got != c.want {
				t.Errorf("%s: the list is %q, want %q", name, got, c.want)
			}
			return nil
		}))
	}
}
