package feed_test

import (
	"iter"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

// story returns the text and the stored events that a watcher is told, and their cursors.
func story(t *testing.T, events iter.Seq2[agent.Event, error], onText func()) (text string, stored []string) {
	for event, err := range events {
		if err != nil {
			t.Error(err)
		}
		if event.Type == agent.EventText {
			text += event.Data.Text
			onText()
		} else {
			stored = append(stored, event.Cursor+" "+string(event.Type))
		}
	}
	return text, stored
}

func TestEachWatcherHasEveryEventOnceWheneverItJoins(t *testing.T) {
	const watchers = 10
	var heard sync.WaitGroup
	heard.Add(watchers)
	hold := make(chan struct{})
	many := testsuite.Use("todo_read", nil)
	for range 110 { // more events than one update has
		many = many.And("todo_read", nil)
	}
	w := coretest.NewWorker(t, testsuite.Script(many, testsuite.Reply{Chunks: []string{"all ", "is ", "well"}, Hold: hold}), engine.Options{})
	r := w.Start(agent.Request{Prompt: "go", Stream: true})
	view, err := w.Engine.Admin.View(t.Context(), w.Operator(), r.Name())
	expect.NoError(t, err)

	var watching sync.WaitGroup
	stories := make([][]string, watchers)
	for i := range watchers {
		watching.Go(func() {
			var text string
			text, stories[i] = story(t, view.Watch(t.Context(), 0), sync.OnceFunc(heard.Done))
			expect.Equal(t, "live text", text, "all is well")
		})
	}
	watching.Go(func() {
		heard.Wait()
		close(hold)
	})
	r.End(agent.Succeeded)
	watching.Wait()

	_, late := story(t, view.Watch(t.Context(), 0), func() {})
	if len(late) < 222 || !strings.HasSuffix(late[len(late)-1], ":done done") {
		t.Fatalf("a late watcher is told %q", late)
	}
	for _, told := range stories {
		expect.Equal(t, "events", told, late)
	}
	_, resumed := story(t, view.Watch(t.Context(), 5), func() {})
	expect.Equal(t, "events after a cursor", resumed, late[5:])
}
