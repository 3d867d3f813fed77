//go:build linux

package sandbox_test

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/testsuite"
)

// cloud is a fake E2B, and the test's own connection to it.
type cloud struct {
	*testsuite.E2B
	t        *testing.T
	settings e2b.Config
	api      agent.SandboxProvider
}

func newCloud(t *testing.T) *cloud {
	c := &cloud{E2B: testsuite.NewE2B(t), t: t}
	c.settings = e2b.Config{APIURL: c.URL, SandboxURL: c.URL, APIKeyEnv: keyEnv}
	c.settings.RepeatCreate = new(false) // so that a lost create needs a person
	var err error
	c.api, err = e2b.New(c.settings)
	calltest.Check(t, err)
	return c
}

func (c *cloud) worker(respond func(testsuite.ModelRequest) testsuite.Reply, changes ...func(*config.Config)) *coretest.Worker {
	settings := config.Config{E2B: c.settings}
	for _, change := range changes {
		change(&settings)
	}
	return coretest.NewWorker(c.t, respond, engine.Options{Config: settings})
}

// workerOn starts one that has a provider in E2B's place.
func workerOn(t *testing.T, provider agent.SandboxProvider, respond func(testsuite.ModelRequest) testsuite.Reply, settings config.Config) *coretest.Worker {
	return coretest.NewWorker(t, respond, engine.Options{Config: settings, Sandboxes: map[string]agent.SandboxProvider{"e2b": provider}})
}

func pauseAtOnce(settings *config.Config) { settings.Sandboxes.PauseAfter = 1 }
func closeAtOnce(settings *config.Config) { settings.Sandboxes.Idle = 1 }

// only returns the one sandbox that was ever made.
func (c *cloud) only() testsuite.E2BSandbox {
	c.t.Helper()
	c.wantMade(1)
	return c.Sandboxes()[0]
}

func (c *cloud) wantMade(n int) {
	c.t.Helper()
	if all := c.Sandboxes(); len(all) != n {
		c.t.Fatalf("%d sandboxes were made, want %d: %+v", len(all), n, all)
	}
}

func (c *cloud) wantLive(n int) {
	c.t.Helper()
	if live := c.Live(); len(live) != n {
		c.t.Fatalf("%d sandboxes are live, want %d: %+v", len(live), n, live)
	}
}

func (c *cloud) wantState(want string) {
	c.t.Helper()
	if got := string(c.only().State); got != want {
		c.t.Fatalf("the sandbox is %s, want %s", got, want)
	}
}

// plant makes a sandbox behind the worker's back.
func (c *cloud) plant(metadata map[string]string) string {
	c.t.Helper()
	id, err := c.api.Create(c.t.Context(), metadata, time.Hour)
	calltest.Check(c.t, err)
	return id
}

// owner names the session of the first sandbox.
func (c *cloud) owner() wire.TendInput {
	labels := c.Sandboxes()[0].Metadata
	return wire.TendInput{Session: labels["reckon_session"], Store: labels["reckon_store"]}
}

// tend plays one turn of the owner of the first sandbox's session.
func (c *cloud) tend(w *coretest.Worker) wire.SandboxState {
	c.t.Helper()
	state, err := w.Engine.Sandboxes.Tend(c.t.Context(), task.Task{Attempt: 1}, c.owner())
	calltest.Check(c.t, err)
	return state
}

// changeRecord changes what the store says of the first sandbox's session.
func (c *cloud) changeRecord(w *coretest.Worker, change func(*store.Sandbox)) {
	c.t.Helper()
	calltest.Check(c.t, w.Engine.Store.Write(c.t.Context(), func(tx *store.Tx) error {
		box, _ := tx.FindSandbox(c.owner().Session)
		change(&box)
		tx.PutSandbox(box)
		return nil
	}))
}

func remotely(session, prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: session}, Workspace: &agent.Workspace{Sandbox: "e2b"}}
}

func asking(request agent.Request) agent.Request {
	request.Tools.Ask = []string{"run_command"}
	return request
}

func adopt(r *coretest.Run, create agent.Pending, id string) agent.Ack {
	verdict := calltest.Verdict(create, agent.VerdictAdopt)
	verdict.SandboxID = id
	return coretest.Decide(r, wire.SignalReconcile, verdict)
}

// gated is a command that runs until the file "go" exists.
const gated = "echo once >>log; until [ -e go ]; do sleep 0.1; done; echo finished"
