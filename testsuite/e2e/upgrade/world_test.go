//go:build upgrade

package upgrade_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// world is what outlasts the upgrade: the data directory, the workspaces, a model and a payment service.
type world struct {
	t          *testing.T
	model      *testsuite.Model
	configFile string
	workspaces string
	charges    atomic.Int32
}

func newWorld(t *testing.T, store string, respond func(testsuite.ModelRequest) testsuite.Reply) *world {
	w := &world{
		t:          t,
		model:      testsuite.NewModel(t, respond),
		configFile: filepath.Join(t.TempDir(), "config.json"),
		workspaces: t.TempDir(),
	}
	config, err := json.Marshal(worker.Config{
		DataDir:        t.TempDir(),
		Store:          store,
		WorkspaceRoots: []string{w.workspaces},
		Models:         map[string]worker.Model{"default": {Model: "scripted", BaseURL: w.model.URL, ContextWindow: 128_000}},
		MCPServers:     map[string]worker.MCPServer{"payments": {URL: w.servePayments()}},
		Commands:       worker.Commands{Confine: new(false)},
		Permissions:    worker.Permissions{Allow: []string{"*"}},
		DrainTimeout:   agent.Duration(time.Second),
	})
	expect.NoError(t, err)
	rig.WriteFile(t, w.configFile, string(config))
	return w
}

// servePayments returns the URL of an MCP server that takes each charge, and then hangs up.
func (w *world) servePayments() string {
	server := mcp.NewServer(&mcp.Implementation{Name: "payments"}, nil)
	server.AddTool(&mcp.Tool{Name: "charge", InputSchema: json.RawMessage(`{"type": "object", "properties": {"order": {"type": "string"}}}`)}, nil)
	options := &mcp.StreamableHTTPOptions{Stateless: true}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	listener := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		if bytes.Contains(body, []byte(`"tools/call"`)) {
			w.charges.Add(1)
			panic(http.ErrAbortHandler)
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(response, request)
	}))
	w.t.Cleanup(listener.Close)
	return listener.URL
}

func (w *world) workspace(name string) *agent.Workspace {
	root := filepath.Join(w.workspaces, name)
	expect.NoError(w.t, os.MkdirAll(root, 0o755))
	return &agent.Workspace{Root: root}
}

func (w *world) path(workspace, file string) string {
	return filepath.Join(w.workspaces, workspace, file)
}

func (w *world) spawnDev(binary string) *rig.Process {
	return rig.Spawn(w.t, nil, binary, "dev", "--config", w.configFile, "--port", "0", "--ui-port", "0")
}

// dev is `reckon dev` of one release: its embedded server and its worker.
type dev struct {
	*world
	binary  string
	process *rig.Process
	host    string
	// runs only watches. Whatever changes a run goes through the release's own command.
	runs *client.Client
}

func (w *world) startDev(binary string) *dev {
	process := w.spawnDev(binary)
	ready := process.Await(w.t, `ready address=(\S+) .*host=(\w+)\s`)
	temporal, err := temporalclient.DialContext(w.t.Context(), temporalclient.Options{
		HostPort: ready[1],
		Logger:   log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	expect.NoError(w.t, err)
	w.t.Cleanup(temporal.Close)
	return &dev{world: w, binary: binary, process: process, host: ready[2], runs: client.New(temporal)}
}

func (d *dev) stop() {
	d.process.Signal(syscall.SIGTERM)
	d.process.Wait(d.t)
}

// reckon runs a command that must succeed, and returns its output.
func (d *dev) reckon(args ...string) string {
	d.t.Helper()
	command := rig.Spawn(d.t, nil, d.binary, append(args, "--config", d.configFile)...)
	if status := command.Wait(d.t); status != 0 {
		d.t.Fatalf("reckon %s ended with status %d:\n%s", strings.Join(args, " "), status, command.Stderr())
	}
	return command.Stdout()
}

func (d *dev) start(id string, request agent.Request) *client.Run {
	d.t.Helper()
	// The scripted model is stricter than some of the release's other schemas allow.
	request.Tools.Only = []string{"mcp__payments__charge"}
	if request.Workspace != nil {
		request.Tools.Only = []string{"run_command", "read_file"}
	}
	encoded, err := json.Marshal(request)
	expect.NoError(d.t, err)
	file := filepath.Join(d.t.TempDir(), "request.json")
	rig.WriteFile(d.t, file, string(encoded))
	d.reckon("run", "-f", file, "--id", id, "--detach")
	return d.runs.Get(id)
}
