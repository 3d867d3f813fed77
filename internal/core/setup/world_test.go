package setup_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/gitserver"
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

// decide approves or denies the call that a run waits with, and returns what the person was shown.
func (w *world) decide(r *coretest.Run, approved bool) agent.Pending {
	w.t.Helper()
	pending := r.Await(agent.PendingApproval)
	coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: pending.ID, Digest: pending.Digest, Approved: approved})
	return pending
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

func (w *world) wantRequests(want int) {
	w.t.Helper()
	if got := len(w.Model.Requests()); got != want {
		w.t.Errorf("the model was asked %d times, want %d", got, want)
	}
}

// serveGit starts a git server that the worker may use, and returns the URL of its repository
// "repo", whose README says "hello".
func (w *world) serveGit(options gitserver.Options) (*gitserver.Server, string) {
	w.t.Helper()
	options.Dir = w.t.TempDir()
	server, err := gitserver.Start(options)
	w.Check(err)
	w.t.Cleanup(server.Close)
	url, err := server.Create("repo", map[string]string{"README": "hello\n"})
	w.Check(err)
	w.Options.Config.Git.Allow = []string{server.URL}
	w.Restart()
	return server, url
}

func wantFailure(t *testing.T, result agent.Result, code agent.Code, cause string) {
	t.Helper()
	if result.Outcome != agent.Failed || result.Error.Code != code || !strings.Contains(result.Error.Reason, cause) {
		t.Fatalf("the run ended %s (%v), want a failure %s that names %q", result.Outcome, result.Error, code, cause)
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
