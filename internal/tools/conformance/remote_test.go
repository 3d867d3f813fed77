//go:build linux

package conformance

import (
	"context"
	"os"
	"path/filepath"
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
	return openSandbox(t, providerOf(t, startFake(t, dir)), time.Hour)
}

func startFake(t *testing.T, dir string) *fake.Server {
	server := fake.Start(dir)
	t.Cleanup(server.Close)
	return server
}

func providerOf(t *testing.T, server *fake.Server) agent.SandboxProvider {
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
