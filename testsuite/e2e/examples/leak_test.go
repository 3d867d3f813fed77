package examples

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// The test is not parallel, since it looks at every goroutine of the process. The connection to
// Temporal, the model and the MCP server stay open, as they would in a program that goes on.
func TestNoGoroutineOutlivesStop(t *testing.T) {
	rig.Long(t)
	actions := map[string]testsuite.Reply{
		"finish": testsuite.Use("mcp__stock__count", nil).And("write_file", `{"path": "note", "content": "text"}`),
		"ask":    testsuite.Use("ask_user", `{"question": "Which order?"}`),
		"build":  testsuite.Use("run_command", `{"command": "echo began >> log; while [ -e hold ]; do sleep 0.1; done; echo the build is whole"}`),
		"think":  {Text: "Let me see", Hold: make(chan struct{})},
	}
	f := rig.NewFleet(t, rig.Shared(t), func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 0 {
			return actions[r.Prompt()]
		}
		return testsuite.Say("told: " + strings.Join(r.Results(), "\n"))
	})
	f.Config.MCPServers = map[string]worker.MCPServer{"stock": {URL: serveStock(t)}}
	f.Config.Commands.Confine = new(false)
	f.Config.Permissions.Allow = []string{"*"}
	f.Config.Telemetry.Listen = "127.0.0.1:0"
	f.Config.DrainTimeout = agent.Duration(100 * time.Millisecond)
	hold := filepath.Join(f.Workspace, "hold")
	rig.WriteFile(t, hold, "")

	before := goleak.IgnoreCurrent()
	w, err := worker.New(f.Temporal, worker.Options{Config: f.Config})
	expect.NoError(t, err)
	t.Cleanup(w.Stop)
	expect.NoError(t, w.Start())

	f.Start(agent.Request{Prompt: "think", Stream: true})
	rig.Eventually(t, "the model is asked", func() bool { return len(f.Model.Requests()) == 1 })
	rig.Result(t, f.Start(agent.Request{Prompt: "finish", Workspace: &agent.Workspace{}}), agent.Succeeded)
	rig.State(t, f.Start(agent.Request{Prompt: "ask"}), agent.StateNeedsApproval)
	build := f.Start(agent.Request{Prompt: "build", Workspace: &agent.Workspace{Root: f.Workspace}})
	rig.Eventually(t, "the command begins", func() bool { return rig.ReadFile(t, filepath.Join(f.Workspace, "log")) != "" })

	w.Stop()
	reaper := goleak.IgnoreAnyFunction("os.(*Process).Wait")
	wantNoLeak(t, before, reaper)

	// The command has been left running, and the next worker collects it.
	next, err := worker.New(f.Temporal, worker.Options{Config: f.Config})
	expect.NoError(t, err)
	t.Cleanup(next.Stop)
	expect.NoError(t, next.Start())
	expect.NoError(t, os.Remove(hold))
	if told := rig.Result(t, build, agent.Succeeded).Text; !strings.Contains(told, "the build is whole") {
		t.Errorf("the model was told %q", told)
	}
	if log := rig.ReadFile(t, filepath.Join(f.Workspace, "log")); log != "began\n" {
		t.Errorf("the command's log is %q", log)
	}
	next.Stop()
	wantNoLeak(t, before)
}

// wantNoLeak gives goroutines longer to return than goleak does, which a busy machine needs.
func wantNoLeak(t *testing.T, options ...goleak.Option) {
	t.Helper()
	leaked := goleak.Find(options...)
	for deadline := time.Now().Add(10 * time.Second); leaked != nil && time.Now().Before(deadline); {
		leaked = goleak.Find(options...)
	}
	if leaked != nil {
		t.Fatal(leaked)
	}
}

// serveStock returns the URL of an MCP server with one tool.
func serveStock(t *testing.T) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "stock"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "count"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "7"}}}, nil, nil
	})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(listener.Close)
	return listener.URL
}
