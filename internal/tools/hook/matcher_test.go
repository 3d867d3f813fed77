package hook_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/policy"
)

func setOf(t *testing.T, event agent.HookEvent, matcher string, answer func(agent.HookInput) agent.HookOutput) *hook.Set {
	t.Helper()
	run := func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) { return answer(in), nil }
	set, err := hook.New(nil, []agent.Hook{{Event: event, Matcher: matcher, Run: run}})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestHookForClaudeCodeSeesTheNamesThatItKnows(t *testing.T) {
	var seen agent.HookInput
	set := setOf(t, agent.HookPreToolUse, "Edit|Write", func(in agent.HookInput) agent.HookOutput {
		seen = in
		return agent.HookOutput{UpdatedInput: json.RawMessage(`{"file_path": "/work/b", "content": "y"}`)}
	})
	if hooks := set.Matching(agent.HookPreToolUse, "read_file"); len(hooks) > 0 {
		t.Errorf("read_file has the hooks %v", hooks)
	}
	hooks := set.Matching(agent.HookPreToolUse, "write_file")
	if len(hooks) != 1 {
		t.Fatalf("write_file has the hooks %v", hooks)
	}
	in := agent.HookInput{Event: agent.HookPreToolUse, Tool: "write_file", Dir: "/work", Arguments: json.RawMessage(`{"path": "a", "content": "x"}`)}
	out, err := hooks[0].Run(t.Context(), in)
	if seen.Tool != "Write" || string(seen.Arguments) != `{"content":"x","file_path":"/work/a"}` {
		t.Errorf("the hook saw %s %s", seen.Tool, seen.Arguments)
	}
	if err != nil || string(out.UpdatedInput) != `{"content":"y","path":"/work/b"}` {
		t.Errorf("its rewrite is %s, %v", out.UpdatedInput, err)
	}
}

func TestMatcherThatSelectsNothingIsNamed(t *testing.T) {
	box := policy.Toolbox{
		Schemas:  map[string]json.RawMessage{"run_command": nil, "refund": nil, "delegate": nil},
		Unlisted: []string{"mcp__far__"},
	}
	for _, c := range []struct {
		event         agent.HookEvent
		matcher, want string
	}{
		{agent.HookPreToolUse, "", ""},
		{agent.HookPreToolUse, "^(Bash|refund)$", ""},
		{agent.HookPreToolUse, "mcp__.*__write|mcp__far__get", ""},
		{agent.HookSubagentStop, "explore", ""},
		{agent.HookPreToolUse, "refunds", "did you mean refund?"},
		{agent.HookPostToolUse, "run_command|NotebookEdit", `"NotebookEdit", which fits no tool`},
		{agent.HookPreToolUse, "Task", "here it is delegate"},
		{agent.HookPreToolUse, "mcp__far", "fits no tool"},
		{agent.HookPreToolUse, "mcp__other__.*", "fits no tool"},
		{agent.HookSubagentStop, "tester", "such a role"},
		{agent.HookPreCompact, "manual", "always runs"},
	} {
		got := strings.Join(setOf(t, c.event, c.matcher, nil).Idle(box, []string{"explore"}), "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s %q: got %q, want %q", c.event, c.matcher, got, c.want)
		}
	}
}

func TestAsyncGateIsWarnedOf(t *testing.T) {
	async := []hook.Command{{Command: "true", Async: true}}
	for event, want := range map[string]int{"UserPromptSubmit": 1, "PreToolUse": 1, "PostToolUse": 0} {
		set, err := hook.New(hook.Config{event: {{Hooks: async}}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if warnings := set.Idle(policy.Toolbox{}, nil); len(warnings) != want {
			t.Errorf("an async %s hook has the warnings %q", event, warnings)
		}
	}
}
