//go:build linux

package remote_test

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	fake "github.com/reckon/reckon/internal/fake/e2b"
	"github.com/reckon/reckon/internal/fake/expect"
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

// world is a workspace in a fake sandbox, whose files a test can see at Root.
type world struct {
	*remote.Workspace
	t        *testing.T
	server   *fake.Server
	provider agent.SandboxProvider
	id       string
}

func newWorld(t *testing.T, options remote.Options) *world {
	return newWorldIn(t, t.TempDir(), options)
}

func newWorldIn(t *testing.T, dir string, options remote.Options) *world {
	w := &world{t: t, server: fake.Start(dir)}
	t.Cleanup(w.server.Close)
	var err error
	w.provider, err = e2b.New(e2b.Config{APIURL: w.server.URL, SandboxURL: w.server.URL, APIKeyEnv: keyEnv})
	expect.NoError(t, err)
	w.id, err = w.provider.Create(t.Context(), nil, time.Hour)
	expect.NoError(t, err)
	w.Workspace, err = remote.Open(t.Context(), w.provider.Open(w.id), options)
	expect.NoError(t, err)
	return w
}

// reserved returns spec with a new ticket.
func (w *world) reserved(id string, spec job.Spec) job.Spec {
	w.t.Helper()
	spec.Ticket = rand.Text()
	expect.NoError(w.t, w.Reserve(w.t.Context(), id, spec))
	return spec
}

func (w *world) start(id, command string) {
	w.t.Helper()
	expect.NoError(w.t, w.Start(w.t.Context(), id, w.reserved(id, job.Spec{Command: command, Timeout: time.Hour})))
}

func (w *world) wait(id string) job.Status {
	w.t.Helper()
	status, err := w.Wait(w.t.Context(), id)
	expect.NoError(w.t, err)
	return status
}

func (w *world) run(id, command string) job.Status {
	w.t.Helper()
	w.start(id, command)
	return w.wait(id)
}

func (w *world) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(w.Root(), name))
	return string(content)
}

func (w *world) fetch(name string) string {
	w.t.Helper()
	file, err := w.Open(w.t.Context(), name)
	expect.NoError(w.t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	expect.NoError(w.t, err)
	return string(content)
}

// pids waits until a file lists n process ids.
func (w *world) pids(name string, n int) []string {
	w.t.Helper()
	eventually(w.t, name+" lists "+strconv.Itoa(n), func() bool { return strings.Count(w.read(name), "\n") == n })
	return strings.Fields(w.read(name))
}

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}
