package preflight_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/testsuite"
)

// stuckPreflight gives the worker an MCP server that never answers.
func stuckPreflight(t *testing.T) coretest.Option {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-t.Context().Done()
	}))
	t.Cleanup(server.Close)
	return func(s *coretest.Settings) {
		s.Config.MCPServers = map[string]mcp.Server{"s": {URL: server.URL, StartupTimeout: agent.Duration(time.Hour)}}
	}
}

func TestPreflightEndsAtTheRunsTimeout(t *testing.T) {
	w := setUp(t, testsuite.Script(), stuckPreflight(t))
	result := w.Finish(agent.Request{Prompt: "hi", Budget: agent.Budget{Timeout: new(agent.Duration(time.Second))}})
	coretest.WantFailure(t, result, agent.CodeBudgetExceeded, "budget.timeout")
	w.WantRequests(0)
}

func TestPreflightEndsAtADeadlineThatComesBeforeTheTimeout(t *testing.T) {
	w := setUp(t, testsuite.Script(), stuckPreflight(t))
	run := w.Start(agent.Request{Prompt: "hi", Budget: agent.Budget{Deadline: time.Now()}})
	coretest.WantFailure(t, run.End(agent.Failed), agent.CodeBudgetExceeded, "budget.deadline")
	w.wantNoRun(run.Key)
}
