package plan_test

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
)

func specOf(name string, class agent.Class, traits tools.Traits) tools.Spec {
	return tools.Spec{Definition: chat.Definition{Name: name}, Class: class, Traits: traits}
}

func inWorkspace(spec tools.Spec) tools.Spec {
	spec.InWorkspace = true
	return spec
}

// toolbox has a tool of each kind that a plan tells apart.
func toolbox() []tools.Tool {
	return []tools.Tool{
		{Spec: inWorkspace(specOf("read_file", agent.ClassRead, tools.Traits{Exact: true}))},
		{Spec: inWorkspace(specOf("write_file", agent.ClassEffect, tools.Traits{Exact: true, FilesOnly: true}))},
		{Spec: inWorkspace(specOf("run_command", agent.ClassEffect, tools.Traits{Command: true}))},
		{Spec: inWorkspace(specOf(plan.ChildMerge, agent.ClassEffect, tools.Traits{Team: true, FilesOnly: true}))},
		{Spec: specOf("delegate", agent.ClassEffect, tools.Traits{Team: true, Delegates: true})},
		{Spec: specOf("refund", agent.ClassEffect, tools.Traits{Ambient: true})},
		{Spec: specOf("web_fetch", agent.ClassRead, tools.Traits{OptIn: true})},
		{Spec: specOf("submit_result", agent.ClassRead, tools.Traits{Own: true, Exact: true})},
		{Spec: specOf("exit_plan", agent.ClassRead, tools.Traits{Own: true}), Unfit: true},
	}
}

var searchSpec = specOf(plan.ToolSearch, agent.ClassRead, tools.Traits{Own: true})

// drafted returns a plan that has its workspace, if the request asks for one, and no tools yet.
func drafted(request agent.Request) *plan.Plan {
	p := &plan.Plan{Request: request}
	if request.Workspace != nil {
		p.Root = "/srv/code"
	}
	return p
}

func equipped(t *testing.T, request agent.Request) *plan.Plan {
	t.Helper()
	p := drafted(request)
	expect.NoError(t, p.ChooseTools(toolbox(), searchSpec, 0))
	return p
}

func withOnly(names ...string) agent.Request {
	return agent.Request{Workspace: &agent.Workspace{}, Tools: agent.ToolSet{Only: names}}
}

func wantTools(t *testing.T, p *plan.Plan, want string) {
	t.Helper()
	if got := strings.Join(p.ToolNames(), " "); got != want {
		t.Errorf("the run has the tools %q, want %q", got, want)
	}
}

func wantRefusal(t *testing.T, err error, code agent.Code, cause string) {
	t.Helper()
	if refusal, refused := errors.AsType[*agent.Error](err); !refused || refusal.Code != code || !strings.Contains(refusal.Reason, cause) {
		t.Errorf("got %v, want a refusal %s that names %q", err, code, cause)
	}
}

func TestRequestNarrowsTheWorkersTools(t *testing.T) {
	t.Parallel()
	for want, request := range map[string]agent.Request{
		"child_merge delegate read_file refund run_command submit_result write_file": withOnly(),
		"delegate refund submit_result":                                              {},
		"read_file submit_result web_fetch":                                          withOnly("web_fetch", "read_file", "read_file"),
		"read_file run_command submit_result write_file":                             {Workspace: &agent.Workspace{}, Hermetic: true},
		"read_file submit_result write_file":                                         {Workspace: &agent.Workspace{Exact: true}, Hermetic: true},
	} {
		wantTools(t, equipped(t, request), want)
	}
}

func TestNamingAToolDoesNotGetARunOneThatItCannotHave(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]agent.Request{
		"absent":      {},
		"read_file":   {},
		"exit_plan":   {},
		"refund":      {Hermetic: true},
		"run_command": {Workspace: &agent.Workspace{Exact: true}, Hermetic: true},
	} {
		request.Tools.Only = []string{name}
		wantRefusal(t, drafted(request).ChooseTools(toolbox(), searchSpec, 0), agent.CodeInvalidRequest, strconv.Quote(name))
	}
}

func shownIn(request chat.Request) string {
	var names []string
	for _, definition := range request.Tools {
		names = append(names, definition.Name)
	}
	return strings.Join(names, " ")
}

func TestOnlyTheOperatorsToolsAreDeferredAndOnlyPastTheLimit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		request  agent.Request
		maxTools int
		revealed []string
		want     string
	}{
		{agent.Request{}, 3, nil, "delegate refund submit_result"},
		{agent.Request{}, 2, nil, "delegate submit_result tool_search"},
		{agent.Request{}, 2, []string{"refund"}, "delegate refund submit_result tool_search"},
		{withOnly("read_file", "write_file"), 1, nil, "read_file submit_result write_file"},
	} {
		p := drafted(c.request)
		expect.NoError(t, p.ChooseTools(toolbox(), searchSpec, c.maxTools))
		if got := shownIn(p.Preamble(c.revealed)); got != c.want {
			t.Errorf("with a limit of %d and %q revealed, the model is shown %q, want %q", c.maxTools, c.revealed, got, c.want)
		}
	}
}

func TestToolWithASchemaOverTheLimitsIsLeftOutWithAWarning(t *testing.T) {
	t.Parallel()
	deep := strings.Repeat(`{"items":`, 200) + `{}` + strings.Repeat(`}`, 200)
	listed := []tools.Tool{
		{Spec: tools.Spec{Definition: chat.Definition{Name: "deep", Schema: json.RawMessage(deep)}}},
		{Spec: tools.Spec{Definition: chat.Definition{Name: "plain", Schema: json.RawMessage(`{"type": "object"}`)}}},
	}
	p := new(plan.Plan)
	if kept := p.WithUsableSchemas(listed); len(kept) != 1 || kept[0].Name != "plain" || len(p.Warnings) != 1 {
		t.Fatalf("%d tools are kept, with the warnings %q", len(kept), p.Warnings)
	}
	expect.Contains(t, p.Warnings[0], "the tool deep is left out")
}

func TestCallToAnUnknownToolIsPointedToOneThatTheRunHas(t *testing.T) {
	t.Parallel()
	p := equipped(t, withOnly())
	for called, meant := range map[string]string{"Bash": "run_command", "cat": "read_file", "Task": "delegate", "write_fil": "write_file"} {
		advice := p.UnknownTool(called).Error()
		expect.Contains(t, advice, strconv.Quote(called), meant)
		coretest.WantNoText(t, advice, "refund")
	}
	coretest.WantNoText(t, equipped(t, withOnly("read_file")).UnknownTool("bash").Error(), "run_command")
	expect.Contains(t, new(plan.Plan).UnknownTool("bash").Error(), "answer in text")
}

func TestRunNeedsItsWorkspaceToItselfOnlyIfItMayChangeIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		only     []string
		change   func(*plan.Plan)
		changes  bool
		commands bool
	}{
		"a reader":            {only: []string{"read_file"}},
		"an effect elsewhere": {only: []string{"refund"}},
		"a team of readers":   {only: []string{"read_file", "delegate", "child_merge"}},
		"a writer":            {only: []string{"write_file"}, changes: true},
		"a shell":             {only: []string{"run_command"}, changes: true, commands: true},
		"a target":            {change: func(p *plan.Plan) { p.Request.Targets = []string{"a"} }, changes: true},
		"a check":             {change: func(p *plan.Plan) { p.Request.Checks = []agent.Check{{}} }, changes: true, commands: true},
		"a setup command":     {change: func(p *plan.Plan) { p.Request.Workspace.Setup = []string{"make"} }, changes: true, commands: true},
		"nothing writable":    {only: []string{"run_command"}, change: func(p *plan.Plan) { p.Writable.Writable = []string{} }, commands: true},
	} {
		p := equipped(t, withOnly(append(c.only, "read_file")...))
		if c.change != nil {
			c.change(p)
		}
		if p.MayChangeWorkspace() != c.changes || p.RunsCommands() != c.commands {
			t.Errorf("%s may change the workspace: %v; runs commands: %v", name, p.MayChangeWorkspace(), p.RunsCommands())
		}
	}
}
