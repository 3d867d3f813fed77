//go:build linux

package outside

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

const keyEnv = "RECKON_TEST_FAKE_E2B_KEY"

// cloud is a fake E2B, and the test's own connection to it.
type cloud struct {
	*testsuite.E2B
	t      *testing.T
	config e2b.Config
	api    agent.SandboxProvider
}

func newCloud(t *testing.T) *cloud {
	c := &cloud{E2B: testsuite.NewE2B(t), t: t}
	c.config = e2b.Config{APIURL: c.URL, SandboxURL: c.URL, APIKeyEnv: keyEnv}
	c.config.RepeatCreate = new(false) // so that a lost create needs a person
	var err error
	c.api, err = e2b.New(c.config)
	expect.NoError(t, err)
	return c
}

func (c *cloud) harness(respond script, adjust ...func(*worker.Config)) *testsuite.Harness {
	config := worker.Config{E2B: c.config}
	for _, change := range adjust {
		change(&config)
	}
	return rig.InProcess(c.t, respond, worker.Options{Config: config})
}

func (c *cloud) fleet(respond script) *rig.Fleet {
	f := rig.NewFleet(c.t, rig.Shared(c.t), respond)
	f.Config.E2B = c.config
	return f
}

// only waits for a sandbox, which must be the only one ever made.
func (c *cloud) only() testsuite.E2BSandbox {
	c.t.Helper()
	rig.Eventually(c.t, "there is a sandbox", func() bool { return len(c.Sandboxes()) > 0 })
	c.wantMade(1)
	return c.Sandboxes()[0]
}

func (c *cloud) wantMade(n int) {
	c.t.Helper()
	if all := c.Sandboxes(); len(all) != n {
		c.t.Fatalf("%d sandboxes were made, want %d: %+v", len(all), n, all)
	}
}

func (c *cloud) awaitNoneLive() {
	c.t.Helper()
	rig.Eventually(c.t, "no sandbox is left", func() bool { return len(c.Live()) == 0 })
}

func (c *cloud) path(name string) string { return filepath.Join(c.only().Home, "workspace", name) }

func (c *cloud) awaitFile(name string) {
	c.t.Helper()
	rig.Eventually(c.t, name+" is written", func() bool { return rig.ReadFile(c.t, c.path(name)) != "" })
}

// plant makes a sandbox behind the worker's back.
func (c *cloud) plant(metadata map[string]string) string {
	c.t.Helper()
	id, err := c.api.Create(c.t.Context(), metadata, time.Hour)
	expect.NoError(c.t, err)
	return id
}

func ownerOf(box testsuite.E2BSandbox) string {
	return wire.TendInput{Session: box.Metadata["reckon_session"], Store: box.Metadata["reckon_store"]}.OwnerID()
}

func remotely(session, prompt string) agent.Request {
	request := agent.Request{Prompt: prompt, Workspace: &agent.Workspace{Sandbox: "e2b"}}
	if session != "" {
		request.Scope = agent.Scope{Tenant: "t", Project: "p", Session: strings.ReplaceAll(session, "/", "-")}
	}
	return request
}

// gated is a command that runs until the file "go" exists.
const gated = "echo once >>log; until [ -e go ]; do sleep 0.1; done; echo finished"
