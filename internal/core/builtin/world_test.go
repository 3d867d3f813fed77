package builtin_test

import (
	"context"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/wire"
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

func (w *world) succeed(request agent.Request) agent.Result {
	w.t.Helper()
	return w.Run(request, agent.Succeeded)
}

// decide approves or denies the call that a run waits with, and returns what the person was shown.
func (w *world) decide(r *coretest.Run, approved bool) agent.Pending {
	w.t.Helper()
	pending := r.Await(agent.PendingApproval)
	coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: pending.ID, Digest: pending.Digest, Approved: approved})
	return pending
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

func wantNoText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q should not be in %.2000q", part, got)
		}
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
