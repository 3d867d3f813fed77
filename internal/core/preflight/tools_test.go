package preflight_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/testsuite"
)

// Every request pays for the system prompt and the tools' definitions, and Ollama's default window
// is 4,096 tokens. A token of this text is nearly 4 bytes. Shorten something before you raise a bound.
func TestFirstRequestLeavesRoomInASmallWindow(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	for _, test := range []struct {
		only     []string
		maxBytes int
	}{
		{nil, 8800},
		{[]string{"read_file", "list_dir", "grep", "write_file", "edit_file", "run_command"}, 3900},
	} {
		request := w.InWorkspace("Hi")
		request.Tools.Only = test.only
		w.Succeed(request)

		// The workspace's path is as long as the machine makes it.
		body := bytes.ReplaceAll(w.LastRequest().Body, []byte(w.Workspace), nil)
		t.Logf("%d tools, %d bytes", len(w.LastRequest().Tools), len(body))
		if len(body) > test.maxBytes {
			t.Errorf("with the tools %q the first request is %d bytes, over the bound of %d", w.LastRequest().Tools, len(body), test.maxBytes)
		}
	}
}

func TestBrokenMCPServerIsAWarningUnlessItsToolsAreNamed(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	w := setUp(t, coretest.Always(testsuite.Say("done")), func(s *coretest.Settings) { s.Config.MCPServers = map[string]mcp.Server{"tickets": {URL: server.URL}} })
	run := w.Start(agent.Request{Prompt: "go"})
	run.End(agent.Succeeded)
	if warnings := strings.Join(run.Opened.Warnings, "\n"); !strings.Contains(warnings, "lacks the tools of MCP server tickets") {
		t.Errorf("the warnings are %q", warnings)
	}
	named := []string{"mcp__tickets__close"}
	for _, request := range []agent.Request{
		{Prompt: "go", Tools: agent.ToolSet{Only: named}},
		{Prompt: "go", Roles: []agent.Role{{Name: "closer", Tools: named}}},
	} {
		coretest.WantFailure(t, w.Finish(request), agent.CodeToolUnavailable, "tickets")
	}
}

func TestRequiredMCPServerStopsOnlyTheRunsThatCouldUseIt(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	w := setUp(t, coretest.Always(testsuite.Say("done")), func(s *coretest.Settings) {
		s.Config.MCPServers = map[string]mcp.Server{"tickets": {URL: server.URL, Required: true}}
	})
	for _, request := range []agent.Request{
		{Hermetic: true},
		{Tools: agent.ToolSet{Profile: agent.ProfileReasoning}},
		{Tools: agent.ToolSet{Only: []string{}}},
		{Tools: agent.ToolSet{Only: []string{"todo_read"}}},
	} {
		request.Prompt = "go"
		w.Succeed(request)
	}
	for _, only := range [][]string{nil, {"mcp__tickets__close"}} {
		coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "go", Tools: agent.ToolSet{Only: only}}), agent.CodeToolUnavailable, "tickets")
	}
}

func TestLimitOnWritesIsRefusedWhereAToolCouldGetPastIt(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")), coretest.WithTools(coretest.DoNothing("deploy", agent.ClassEffect), coretest.DoNothing("status", agent.ClassRead)),
		func(s *coretest.Settings) { s.Config.Commands.Confine = new(false) })
	limited := func(only ...string) agent.Request {
		request := w.InWorkspace("go")
		request.Workspace.Writable = []string{"notes.md"}
		request.Tools.Only = only
		return request
	}
	coretest.WantFailure(t, w.Finish(limited("write_file", "deploy")), agent.CodeUnenforceable, "the tool deploy")
	coretest.WantFailure(t, w.Finish(limited("write_file", "run_command")), agent.CodeUnenforceable, "cannot bind commands")
	checked := limited("write_file")
	checked.Checks = []agent.Check{{Name: "tests", Command: "true"}}
	coretest.WantFailure(t, w.Finish(checked), agent.CodeUnenforceable, "cannot bind commands")
	w.WantRequests(0)
	w.Succeed(limited("write_file", "status"))
}
