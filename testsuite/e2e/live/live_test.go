//go:build live

// Package live_test gives the real binary a real model: SmolLM2, served by llama.cpp.
package live_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestMain(m *testing.M) { rig.Main(m, nil) }

func TestRealModelWritesAFile(t *testing.T) {
	url := startLlama(t)
	for _, api := range []struct{ name, baseURL string }{
		{name: "chat", baseURL: url + "/v1"},
		{name: "responses", baseURL: url + "/v1"},
		{name: "anthropic", baseURL: url},
	} {
		t.Run(api.name, func(t *testing.T) {
			workspace := emptyWorkspace(t)
			profile := worker.Model{
				Model:           modelName,
				API:             api.name,
				BaseURL:         api.baseURL,
				ContextWindow:   contextWindow,
				MaxOutputTokens: 128,
			}
			result := runToSuccess(t, profile, agent.Request{
				// Told only the file's name, the model invents an absolute path for it.
				Prompt:    `Write a file with the path "notes.txt" and the content "hello world". Use exactly that path.`,
				Workspace: &agent.Workspace{Root: workspace},
				// A model this small cannot choose among all the tools.
				Tools:  agent.ToolSet{Only: []string{"write_file"}},
				Budget: agent.Budget{MaxTurns: new(4)},
			})

			written := rig.ReadFile(t, filepath.Join(workspace, "notes.txt"))
			if strings.TrimSpace(written) != "hello world" {
				t.Errorf("notes.txt holds %q, want %q", written, "hello world")
			}
			checkUsage(t, result.Usage)
		})
	}
}

// runToSuccess gives the request to a `reckon worker` that has the profile as its default.
func runToSuccess(t *testing.T, profile worker.Model, request agent.Request) agent.Result {
	t.Helper()
	// The script is empty, so a request that strays to the scripted model fails the test.
	fleet := rig.NewFleet(t, rig.Shared(t), testsuite.Script())
	fleet.Config.Models["default"] = profile
	fleet.Config.WorkspaceRoots = []string{request.Workspace.Root}
	fleet.Worker()

	// rig.Result would give up too soon on a busy machine. The profile's timeouts bound this wait.
	result, err := fleet.Start(request).Wait(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("the model said %q, and the usage is %+v", result.Text, result.Usage)
	if result.Outcome != agent.Succeeded {
		t.Fatalf("the run ended %s: %v", result.Outcome, result.Error)
	}
	return result
}

func checkUsage(t *testing.T, usage agent.Usage) {
	t.Helper()
	if usage.ToolCalls < 1 || usage.ModelCalls < 2 || usage.UnknownCalls != 0 {
		t.Error("want a tool call between two model calls, and no call lost")
	}
	if usage.CompletionTokens == 0 {
		t.Error("no output tokens were counted")
	}
	// The second request begins with the first, which the server has cached. An estimate has no
	// cached tokens, so these show that the counts are the server's own.
	if usage.CachedTokens == 0 || usage.CachedTokens >= usage.PromptTokens {
		t.Errorf("%d of %d input tokens were cached, want some but not all", usage.CachedTokens, usage.PromptTokens)
	}
}

// emptyWorkspace returns the same path every time. The system prompt names it, so the random name
// of a t.TempDir would give the model another input in each run, and perhaps another reply.
func emptyWorkspace(t *testing.T) string {
	t.Helper()
	path := filepath.Join(os.TempDir(), "reckon-live")
	// Another checkout's test may be using it.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = os.RemoveAll(path)
		_ = lock.Close()
	})

	// A test that was killed leaves its files behind.
	if err := os.RemoveAll(path); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}
