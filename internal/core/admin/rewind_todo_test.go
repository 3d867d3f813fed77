package admin_test

import (
	"fmt"
	"testing"

	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

var readTodo = []testsuite.Reply{testsuite.Use("todo_read", nil)}

const emptyList = "The to-do list is empty."

// todoList returns the list as the session's next run reads it.
func (c console) todoList(session string) string {
	c.t.Helper()
	c.succeed(talk(session, "read"))
	messages := c.LastRequest().Messages
	return messages[len(messages)-1].Text
}

// rewriteAsFormat1 gives a run's session the transcript that release 1 would have written, in
// which no entry has the to-do list.
func (c console) rewriteAsFormat1(r *coretest.Run) {
	c.t.Helper()
	c.Check(c.Engine.Store.Write(c.t.Context(), func(tx *store.Tx) error {
		record := tx.Run(r.Key)
		session := tx.Session(record.Session)
		lineage := tx.Lineage(session.ID, session.Head)
		session.Head = ""
		rewritten := map[string]string{}
		for _, hash := range lineage {
			entry := tx.Entry(session.ID, hash)
			entry.Todo = nil
			tx.Append(&session, entry)
			rewritten[hash] = session.Head
		}
		for number := 1; number <= record.Step; number++ {
			step := tx.Step(r.Key, number)
			step.Before = rewritten[step.Before]
			tx.PutStep(r.Key, number, step)
		}
		record.Head = session.Head
		tx.PutRun(record)
		tx.PutSession(session)
		return nil
	}))
}

func TestRewindPutsBackTheTodoListOfThatTurn(t *testing.T) {
	t.Parallel()
	script := []testsuite.Reply{
		testsuite.Use("todo_write", todo("first")),
		testsuite.Use("mail", letter{"a"}),
		testsuite.Use("todo_write", todo("overwritten")).And("todo_write", args{"todos": []args{{"content": "second", "status": "completed"}}}),
		testsuite.Use("todo_write", args{"todos": []args{{"content": "refused", "status": "soon"}}}),
		testsuite.Use("todo_write", args{"todos": []args{}}),
		testsuite.Use("todo_write", todo("last")),
	}
	// before holds the list as it stood before each turn.
	before := []string{1: emptyList, 2: "[ ] first\n", 3: "[ ] first\n", 4: "[x] second\n", 5: "[x] second\n", 6: emptyList, 7: "[ ] last\n"}
	for name, format1 := range map[string]bool{"today's entries": false, "entries of format 1": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newConsole(t, plays{"go": script, "read": readTodo})
			r := c.succeed(talk("s", "go"))
			if format1 {
				c.rewriteAsFormat1(r)
			}
			for turn := len(before) - 1; turn >= 1; turn-- {
				must(c, c.admin().Rewind, forcedToTurn(r, turn))
				expect.Equal(t, fmt.Sprint("the list before turn ", turn), c.todoList("s"), before[turn])
			}
		})
	}
}

func TestRewindFindsATodoListThatRelease1WroteInAnEarlierRun(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{
		"old":  {testsuite.Use("mail", letter{"a"}).And("todo_write", todo("inherited"))},
		"new":  {testsuite.Use("mail", letter{"b"}), testsuite.Use("todo_write", todo("replacement"))},
		"read": readTodo,
	})
	c.rewriteAsFormat1(c.succeed(talk("s", "old")))
	r := c.succeed(talk("s", "new"))

	must(c, c.admin().Rewind, toTurn(r, 3))
	expect.Equal(t, "the list after it was replaced", c.todoList("s"), "[ ] replacement\n")
	must(c, c.admin().Rewind, forcedToTurn(r, 2))
	expect.Equal(t, "the list before", c.todoList("s"), "[ ] inherited\n")
}

func TestRewindOfFormat1IgnoresATodoListThatARuleDenied(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {testsuite.Use("todo_write", todo("denied"))}, "read": readTodo})
	request := talk("s", "go")
	request.Tools.Deny = []string{"todo_write"}
	r := c.succeed(request)
	c.rewriteAsFormat1(r)

	must(c, c.admin().Rewind, toTurn(r, 2))
	expect.Equal(t, "the list", c.todoList("s"), emptyList)
}

func TestRewindInAForkFindsTheTodoListOfItsSource(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{
		"old":  {testsuite.Use("todo_write", todo("the source's"))},
		"new":  {testsuite.Use("todo_write", todo("the fork's"))},
		"read": readTodo,
	})
	c.succeed(talk("source", "old"))
	must(c, c.admin().ForkSession, fork("source", "fork"))
	expect.Equal(t, "the list in a new fork", c.todoList("fork"), "[ ] the source's\n")

	must(c, c.admin().Rewind, toTurn(c.succeed(talk("fork", "new")), 1))
	expect.Equal(t, "the list after a rewind", c.todoList("fork"), "[ ] the source's\n")
}
