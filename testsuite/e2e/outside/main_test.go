//go:build linux

// Package outside tests runs against what lies beyond the worker: sandboxes, git remotes and
// MCP servers.
package outside

import (
	"cmp"
	"context"
	"os"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestMain(m *testing.M) {
	if os.Getenv(serverEnv) != "" {
		_ = toolServer().Run(context.Background(), &sdk.StdioTransport{})
		return
	}
	_ = os.Setenv(keyEnv, testsuite.E2BKey)
	rig.Main(m, nil)
}

type (
	args   = map[string]any
	script = func(testsuite.ModelRequest) testsuite.Reply
)

var done = testsuite.Say("done")

func shell(command string) testsuite.Reply {
	return testsuite.Use("run_command", args{"command": command})
}

// obey runs the latest prompt as a command, and answers with its result.
func obey(r testsuite.ModelRequest) testsuite.Reply {
	var command, result string
	for _, m := range r.Messages {
		if prompt, isCommand := strings.CutPrefix(m.Text, "$ "); isCommand && m.Role == "user" {
			command, _, _ = strings.Cut(prompt, "\n")
			result = ""
		} else if m.Role == "tool" {
			result = m.Text
		}
	}
	if result == "" && command != "" {
		return shell(command)
	}
	return testsuite.Say(cmp.Or(result, "done"))
}

// thenReport gives the replies, and then answers with all their results.
func thenReport(replies ...testsuite.Reply) script {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		var results []string
		for _, m := range r.Messages {
			if m.Role == "tool" {
				results = append(results, m.Text)
			}
		}
		return testsuite.Say(strings.Join(results, "\n"))
	}
}

func failure(t *testing.T, run *client.Run, want agent.Code) agent.Result {
	t.Helper()
	result := rig.Result(t, run, agent.Failed)
	if result.Error.Code != want {
		t.Fatalf("the run failed with %v, want %s", result.Error, want)
	}
	return result
}

// pending waits until the run has one thing pending, of this kind.
func pending(t *testing.T, run *client.Run, kind agent.PendingKind) (found agent.Pending) {
	t.Helper()
	rig.Eventually(t, "a "+string(kind)+" is pending", func() bool {
		status, err := run.Status(t.Context())
		if status.Result != nil {
			t.Fatalf("the run ended %s (%v), and said %q", status.Result.Outcome, status.Result.Error, status.Result.Text)
		}
		if err == nil && len(status.Pending) == 1 {
			found = status.Pending[0]
		}
		return found.Kind == kind
	})
	return found
}

func verdict(on agent.Pending, v agent.Verdict, sandbox string) agent.Reconciliation {
	return agent.Reconciliation{ID: on.ID, Digest: on.Digest, Verdict: v, SandboxID: sandbox, Evidence: "looked", EffectsStopped: true}
}
