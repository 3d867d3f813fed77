//go:build linux && interop

package outside

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func official(t *testing.T, name, argument string) worker.MCPServer {
	modules := os.Getenv("RECKON_TEST_NODE_MODULES")
	if modules == "" {
		t.Fatal("RECKON_TEST_NODE_MODULES is not set; run make test-interop")
	}
	return worker.MCPServer{Command: "node", Args: []string{filepath.Join(modules, "@modelcontextprotocol", name, "dist/index.js"), argument}}
}

func TestInteropRunWritesThroughTheFilesystemServer(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "note")
	h := rig.InProcess(t, thenReport(
		testsuite.Use("mcp__s__write_file", args{"path": path, "content": "hello there"}),
		testsuite.Use("mcp__s__read_text_file", args{"path": path}),
	), serving(official(t, "server-filesystem", filepath.Dir(path))))
	expect.Contains(t, rig.Result(t, h.Start(work), agent.Succeeded).Text, "hello there")
	expect.Contains(t, rig.ReadFile(t, path), "hello there")
}

func TestInteropRunGetsAnImageAndAQuestionFromTheEverythingServer(t *testing.T) {
	t.Parallel()
	run := rig.InProcess(t, thenReport(
		testsuite.Use("mcp__s__get-tiny-image", nil), testsuite.Use("mcp__s__trigger-elicitation-request", nil),
	), serving(official(t, "server-everything", "stdio"))).Start(work)
	expect.NoError(t, run.Answer(t.Context(), agent.Answer{ID: pending(t, run, agent.PendingQuestion).ID, Text: `{"name":"Some Name"}`}))
	expect.Contains(t, rig.Result(t, run, agent.Succeeded).Text, "image/png", "artifact", "Some Name")
}

func TestInteropServerKilledMidCallParksTheRunAndIsCalledOnce(t *testing.T) {
	t.Parallel()
	server, sent := official(t, "server-everything", "stdio"), filepath.Join(t.TempDir(), "sent")
	// The shell copies the server's input, and kills the server once it has passed on the call.
	const relay = `mkfifo "$0.in.$$"; node "$@" <"$0.in.$$" &
	while read -r line; do
		printf '%s\n' "$line" | tee -a "$0"
		case $line in *tools/call*long-running*) kill -s KILL $!; exit; esac
	done >"$0.in.$$"`
	server.Command, server.Args = "sh", append([]string{"-c", relay, sent}, server.Args...)
	run := rig.InProcess(t, thenReport(
		testsuite.Use("mcp__s__trigger-long-running-operation", args{"duration": 600}), testsuite.Use("mcp__s__echo", args{"message": "alive again"}),
	), serving(server)).Start(work)
	expect.NoError(t, run.Reconcile(t.Context(), verdict(pending(t, run, agent.PendingEffect), agent.VerdictNotApplied, "")))
	expect.Contains(t, rig.Result(t, run, agent.Succeeded).Text, "alive again")
	if calls := strings.Count(rig.ReadFile(t, sent), "long-running"); calls != 1 {
		t.Errorf("the call was sent %d times", calls)
	}
}
