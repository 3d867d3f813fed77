package preflight_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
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

// setUp also makes the test parallel.
func setUp(t *testing.T, respond responder, options ...option) *world {
	t.Helper()
	t.Parallel()
	var s settings
	s.Config.Models = map[string]llm.Profile{}
	for _, option := range options {
		option(&s)
	}
	return &world{Worker: coretest.NewWorker(t, respond, s.Options, s.model...), t: t}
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

func lastText(r testsuite.ModelRequest) string { return r.Messages[len(r.Messages)-1].Text }

func conversation(r testsuite.ModelRequest) string {
	var all strings.Builder
	for _, message := range r.Messages {
		all.WriteString(message.Text + "\n")
	}
	return all.String()
}

// doNothing is a host tool that takes no arguments, and says that it ran.
func doNothing(name string, class agent.Class) agent.Tool {
	ran := func(context.Context, agent.Call, struct{}) (string, error) { return name + " ran", nil }
	return agent.NewTool(name, "The tool "+name+".", ran, agent.WithClass(class))
}

const skill = "---\nname: tides\ndescription: Predicts tides.\n---\nConsult the moon."
