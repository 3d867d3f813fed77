//go:build interop

package mcp

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/schema"
)

func official(t *testing.T, name, argument string) Server {
	modules := os.Getenv("RECKON_TEST_NODE_MODULES")
	if modules == "" {
		t.Fatal("RECKON_TEST_NODE_MODULES is not set; run make test-interop")
	}
	return Server{Command: "node", Trusted: true, Args: []string{filepath.Join(modules, "@modelcontextprotocol", name, "dist/index.js"), argument}}
}

func TestInteropFilesystem(t *testing.T) {
	dir := t.TempDir()
	pool := newPool(t, official(t, "server-filesystem", dir))
	for name, want := range map[string]agent.Class{"read_text_file": "read", "write_file": "idempotent", "move_file": "effect"} {
		if tool, _, err := pool.Tool(t.Context(), acme, "mcp__s__"+name); tool.Class != want {
			t.Errorf("%s is %q (%v), want %s", name, tool.Class, err, want)
		}
	}
	path := filepath.Join(dir, "note")
	if result, err := use(t.Context(), pool, acme, "mcp__s__read_text_file", fmt.Sprintf(`{"path":%q}`, path), nil); outcome(result, err) != "failed" {
		t.Errorf("reading a missing file: %+v, %v", result, err)
	}
	_, err := use(t.Context(), pool, acme, "mcp__s__write_file", fmt.Sprintf(`{"path":%q,"content":"hello"}`, path), nil)
	if content, _ := os.ReadFile(path); err != nil || string(content) != "hello" {
		t.Errorf("wrote %q, %v", content, err)
	}
}

func TestInteropEverything(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-of-the-worker")
	pool := newPool(t, official(t, "server-everything", "stdio"))
	all, err := listAll(t, pool)
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range all {
		if _, err := schema.Compile(tool.Schema); err != nil {
			t.Errorf("%s: %v", tool.Name, err)
		}
	}
	if env := mustUse(t, pool, acme, "mcp__s__get-env", nil).Text; strings.Contains(env, "sk-of") || !strings.Contains(env, "PATH") {
		t.Errorf("environment: %s", env)
	}
	if got := mustUse(t, pool, acme, "mcp__s__get-tiny-image", nil).Text; !strings.Contains(got, `artifact "\x89PNG`) {
		t.Errorf("image: %s", got)
	}
	const ask = "mcp__s__trigger-elicitation-request"
	reply := answer(t, mustUse(t, pool, acme, ask, nil), `{"name":"Some Name"}`)
	if got := mustUse(t, pool, acme, ask, reply); !strings.Contains(got.Text, "Some Name") {
		t.Errorf("after the answer: %+v", got)
	}
}

func TestInteropServerKilledMidCallIsUnknownAndCalledOnce(t *testing.T) {
	server := official(t, "server-everything", "stdio")
	wire := filepath.Join(t.TempDir(), "wire")
	// The shell copies the server's input, and kills their group once it has passed on the call.
	const script = `while read -r line; do
		printf '%s\n' "$line" | tee -a "$0"
		case $line in *tools/call*long-running*) kill -s KILL 0; esac
	done | node "$@"`
	server.Command = "sh"
	server.Args = append([]string{"-c", script, wire}, server.Args...)
	pool := newPool(t, server)
	result, err := use(t.Context(), pool, acme, "mcp__s__trigger-long-running-operation", `{"duration":60}`, nil)
	if outcome(result, err) != "unknown" {
		t.Errorf("got %+v, %v", result, err)
	}
	mustUse(t, pool, acme, "mcp__s__get-env", nil)
	if sent, _ := os.ReadFile(wire); strings.Count(string(sent), "long-running") != 1 {
		t.Errorf("the server was sent:\n%s", sent)
	}
}
