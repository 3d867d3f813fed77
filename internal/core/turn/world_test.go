package turn_test

import (
	"slices"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

// world is one test's worker, model and workspace.
type world struct {
	*coretest.Worker
	t *testing.T
}

type responder = func(testsuite.ModelRequest) testsuite.Reply

// args are a call's arguments, in whatever shape a test wants the model to send.
type args = map[string]any

// withWindow gives the model a window, and tells the worker the truth about it.
func withWindow(tokens int) coretest.Option {
	return func(s *coretest.Settings) {
		coretest.WithProfile("default", llm.Profile{ContextWindow: tokens})(s)
		s.Model = append(s.Model, testsuite.WithWindow(tokens))
	}
}

func setUp(t *testing.T, respond responder, options ...coretest.Option) *world {
	t.Helper()
	return &world{Worker: coretest.SetUp(t, respond, options...), t: t}
}

func (w *world) eventsOf(r *coretest.Run, kind agent.EventType) []agent.Event {
	w.t.Helper()
	var all []agent.Event
	w.Read(func(tx *store.Tx) { all = tx.Events(r.Key, 0, 1000) })
	return slices.DeleteFunc(all, func(e agent.Event) bool { return e.Type != kind })
}

func write(path, content string) testsuite.Reply {
	return testsuite.Use("write_file", args{"path": path, "content": content})
}

const skill = "---\nname: tides\ndescription: Predicts tides.\n---\nConsult the moon."
