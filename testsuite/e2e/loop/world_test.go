// Package loop tests a run from its request to its result, on a real server and against a model
// that is as strict as the strictest providers.
package loop

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestMain(m *testing.M) { rig.Main(m, nil) }

// world is one test's worker, model and workspace.
type world struct {
	*testsuite.Harness
	t   *testing.T
	ctx context.Context
}

type settings struct {
	worker.Options
	model []testsuite.ModelOption
}

type option func(*settings)

func tools(offered ...agent.Tool) option {
	return func(s *settings) { s.Tools = append(s.Tools, offered...) }
}

func profile(name string, model worker.Model) option {
	return func(s *settings) { s.Config.Models[name] = model }
}

// window gives the model a window, and tells the worker the truth about it.
func window(tokens int) option {
	return func(s *settings) {
		profile("default", worker.Model{ContextWindow: tokens})(s)
		s.model = append(s.model, testsuite.WithWindow(tokens))
	}
}

func setUp(t *testing.T, respond responder, options ...option) *world {
	t.Helper()
	t.Parallel()
	s := settings{Options: worker.Options{Config: worker.Config{Models: map[string]worker.Model{}}}}
	for _, option := range options {
		option(&s)
	}
	return &world{rig.InProcess(t, respond, s.Options, s.model...), t, t.Context()}
}

func inSession(prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: "s"}}
}

func (w *world) inWorkspace(prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Workspace: &agent.Workspace{Root: w.Workspace}}
}

func (w *world) wait(run *client.Run) agent.Result {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, rig.Patience)
	defer cancel()
	result, err := run.Wait(ctx)
	expect.NoError(w.t, err)
	return result
}

func (w *world) run(request agent.Request) agent.Result {
	w.t.Helper()
	return w.wait(w.Start(request))
}

func (w *world) succeed(request agent.Request) agent.Result {
	w.t.Helper()
	return rig.Result(w.t, w.Start(request), agent.Succeeded)
}

func (w *world) awaitRequests(n int) {
	w.t.Helper()
	rig.Eventually(w.t, "the model is asked", func() bool { return len(w.Model.Requests()) >= n })
}

func (w *world) awaitFile(name string) {
	w.t.Helper()
	rig.Eventually(w.t, name+" exists", func() bool { return w.has(name) })
}

func (w *world) last() testsuite.ModelRequest {
	requests := w.Model.Requests()
	return requests[len(requests)-1]
}

func (w *world) put(name, content string) {
	rig.WriteFile(w.t, filepath.Join(w.Workspace, name), content)
}

func (w *world) has(name string) bool {
	_, err := os.Stat(filepath.Join(w.Workspace, name))
	return err == nil
}

func (w *world) artifact(run *client.Run, id string) string {
	w.t.Helper()
	content, err := run.Artifact(w.ctx, id)
	expect.NoError(w.t, err)
	return string(content)
}

func (w *world) wantRequests(want int) {
	w.t.Helper()
	if got := len(w.Model.Requests()); got != want {
		w.t.Errorf("the model was asked %d times, want %d", got, want)
	}
}

func code(err error) agent.Code {
	if refusal, ok := errors.AsType[*agent.Error](err); ok {
		return refusal.Code
	}
	return ""
}
