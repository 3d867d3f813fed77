package turn_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

// world is one test's worker, model and workspace.
type world struct {
	*coretest.Worker
	t *testing.T
}

type settings struct {
	engine.Options
	model []testsuite.ModelOption
}

type option func(*settings)

type responder = func(testsuite.ModelRequest) testsuite.Reply

// args are a call's arguments, in whatever shape a test wants the model to send.
type args = map[string]any

func withTools(offered ...agent.Tool) option {
	return func(s *settings) { s.Tools = append(s.Tools, offered...) }
}

func withHooks(hooks ...agent.Hook) option {
	return func(s *settings) { s.Hooks = append(s.Hooks, hooks...) }
}

func withProfile(name string, model llm.Profile) option {
	return func(s *settings) { s.Config.Models[name] = model }
}

// withWindow gives the model a window, and tells the worker the truth about it.
func withWindow(tokens int) option {
	return func(s *settings) {
		withProfile("default", llm.Profile{ContextWindow: tokens})(s)
		s.model = append(s.model, testsuite.WithWindow(tokens))
	}
}

// setUp also makes the test parallel.
func setUp(t *testing.T, respond responder, options ...option) *world {
	t.Helper()
	t.Parallel()
	var s settings
	s.Config.Models = map[string]llm.Profile{}
	for _, option := range options {
		option(&s)
	}
	// The scripted model serves only a profile without an API, so each gets its own afterwards.
	chosen := map[string]string{}
	for name, m := range s.Config.Models {
		if m.API != "" {
			chosen[name] = m.API
			m.API = ""
			s.Config.Models[name] = m
		}
	}
	w := &world{Worker: coretest.NewWorker(t, respond, s.Options, s.model...), t: t}
	for name, api := range chosen {
		w.reconfigure(name, func(m *llm.Profile) { m.API = api })
	}
	return w
}

// reconfigure restarts the worker with a change to one of its profiles.
func (w *world) reconfigure(name string, change func(*llm.Profile)) {
	w.t.Helper()
	m := w.Options.Config.Models[name]
	change(&m)
	w.Options.Config.Models[name] = m
	w.Restart()
}

func inSession(prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: "s"}}
}

// finish takes a request to its end, whatever that is.
func (w *world) finish(request agent.Request) agent.Result {
	w.t.Helper()
	r := w.Start(request).Advance()
	if r.Result == nil {
		w.t.Fatalf("the run waits for %+v", *r.Pending)
	}
	return *r.Result
}

func (w *world) succeed(request agent.Request) agent.Result {
	w.t.Helper()
	return w.Run(request, agent.Succeeded)
}

func (w *world) hasFile(name string) bool {
	_, err := os.Stat(filepath.Join(w.Workspace, name))
	return err == nil
}

func (w *world) allFiles() map[string]string {
	contents := map[string]string{}
	w.Check(fs.WalkDir(os.DirFS(w.Workspace), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			contents[name] = w.File(name)
		}
		return err
	}))
	return contents
}

func (w *world) eventsOf(r *coretest.Run, kind agent.EventType) []agent.Event {
	w.t.Helper()
	var all []agent.Event
	w.Read(func(tx *store.Tx) { all = tx.Events(r.Key, 0, 1000) })
	return slices.DeleteFunc(all, func(e agent.Event) bool { return e.Type != kind })
}

func (w *world) wantRequests(want int) {
	w.t.Helper()
	if got := len(w.Model.Requests()); got != want {
		w.t.Errorf("the model was asked %d times, want %d", got, want)
	}
}

func wantFailure(t *testing.T, result agent.Result, code agent.Code, cause string) {
	t.Helper()
	if result.Outcome != agent.Failed || result.Error.Code != code || !strings.Contains(result.Error.Reason, cause) {
		t.Fatalf("the run ended %s (%v), want a failure %s that names %q", result.Outcome, result.Error, code, cause)
	}
}

func wantNoText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q should not be in %.2000q", part, got)
		}
	}
}

func wantRoles(t *testing.T, request testsuite.ModelRequest, want string) {
	t.Helper()
	var roles []string
	for _, message := range request.Messages {
		roles = append(roles, message.Role)
	}
	if got := strings.Join(roles, " "); got != want {
		t.Errorf("the request has the roles %q, want %q", got, want)
	}
}

func write(path, content string) testsuite.Reply {
	return testsuite.Use("write_file", args{"path": path, "content": content})
}

func always(reply testsuite.Reply) responder {
	return func(testsuite.ModelRequest) testsuite.Reply { return reply }
}

// inOrder gives the next reply whatever the request holds, and repeats the last.
func inOrder(replies ...testsuite.Reply) responder {
	var asked atomic.Int64
	return func(testsuite.ModelRequest) testsuite.Reply { return replies[min(int(asked.Add(1)), len(replies))-1] }
}

func lastText(r testsuite.ModelRequest) string { return r.Messages[len(r.Messages)-1].Text }

func conversation(r testsuite.ModelRequest) string {
	var all strings.Builder
	for _, message := range r.Messages {
		all.WriteString(message.Text + "\n")
	}
	return all.String()
}

const skill = "---\nname: tides\ndescription: Predicts tides.\n---\nConsult the moon."
