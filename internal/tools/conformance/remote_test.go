//go:build linux

package conformance

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	fake "github.com/reckon/reckon/internal/fake/e2b"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/internal/workspace/remote"
)

const keyEnv = "RECKON_TEST_FAKE_E2B_KEY"

func TestMain(m *testing.M) {
	if err := os.Setenv(keyEnv, fake.APIKey); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// openSandbox returns the workspace of a new sandbox, which is killed when the test ends.
func openSandbox(t *testing.T, provider agent.SandboxProvider, lease time.Duration) *remote.Workspace {
	id, err := provider.Create(t.Context(), nil, lease)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := provider.Kill(context.WithoutCancel(t.Context()), id); err != nil {
			t.Error(err)
		}
	})
	opened, err := remote.Open(t.Context(), provider.Open(id), remote.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

// openFake returns a workspace in a fake sandbox, whose home is below dir.
func openFake(t *testing.T, dir string) *remote.Workspace {
	return openSandbox(t, startFake(t, dir), time.Hour)
}

func startFake(t *testing.T, dir string) agent.SandboxProvider {
	server := fake.Start(dir)
	t.Cleanup(server.Close)
	provider, err := e2b.New(e2b.Config{APIURL: server.URL, SandboxURL: server.URL, APIKeyEnv: keyEnv})
	if err != nil {
		t.Fatal(err)
	}
	return provider
}

func TestRemoteWorkspace(t *testing.T) {
	t.Parallel()
	testTools(t, func(t *testing.T) (workspace.Files, job.Runner) {
		opened := openFake(t, t.TempDir())
		return opened, opened
	})
}

func TestRemoteRecords(t *testing.T) {
	t.Parallel()
	testRecords(t, func(t *testing.T, dir string) (job.Runner, string) {
		opened := openFake(t, dir)
		return opened, filepath.Join(opened.Root(), "..", ".reckon", "jobs")
	})
}

// countingSandbox counts the scripts that it is sent.
type countingSandbox struct {
	agent.Sandbox
	scripts atomic.Int64
}

func (c *countingSandbox) Run(ctx context.Context, script string) (agent.ScriptResult, error) {
	c.scripts.Add(1)
	return c.Sandbox.Run(ctx, script)
}

// countingProvider opens one sandbox.
type countingProvider struct {
	agent.SandboxProvider
	opened countingSandbox
}

func (c *countingProvider) Open(id string) agent.Sandbox {
	c.opened.Sandbox = c.SandboxProvider.Open(id)
	return &c.opened
}

func TestRemoteSearchTakesNoMoreRequestsForMoreFiles(t *testing.T) {
	t.Parallel()
	provider := &countingProvider{SandboxProvider: startFake(t, t.TempDir())}
	opened := openSandbox(t, provider, time.Hour)
	s := &session{T: t, files: opened, jobs: opened}
	s.sh(`git init -q; mkdir -p .git/info; : > .git/info/exclude; mkdir $(seq 30)
		for d in $(seq 30); do echo '*.o' > $d/.gitignore; for f in $(seq 20); do echo "$d-$f" > $d/$f; done; done
		git add 1; echo 30-20 > "9/it's \\n"; ln 30/20 hard`)
	before := provider.opened.scripts.Load()
	began := time.Now()
	s.shows("grep", `{"pattern": "^30-20$", "files_only": true}`, "30/20\n9/it's \\n\nhard\n")
	t.Log("600 files took", time.Since(began))
	if sent := provider.opened.scripts.Load() - before; sent > 4 {
		t.Errorf("the search took %d requests", sent)
	}
}
