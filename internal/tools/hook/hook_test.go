package hook_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools/hook"
)

type output = agent.HookOutput

const pre = agent.HookPreToolUse

func commands(event agent.HookEvent, matcher string, list ...hook.Command) hook.Config {
	return hook.Config{string(event): {{Matcher: matcher, Hooks: list}}}
}

func newSet(t *testing.T, config hook.Config, functions ...agent.Hook) *hook.Set {
	t.Helper()
	set, err := hook.New(config, functions)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func run(t *testing.T, command hook.Command, in agent.HookInput) (output, error) {
	t.Helper()
	return newSet(t, commands(in.Event, "", command)).Matching(in.Event, in.Tool)[0].Run(t.Context(), in)
}

func TestCommandRepliesAreUnderstood(t *testing.T) {
	specific := func(fields string) string { return `echo '{"hookSpecificOutput":{` + fields + `}}'` }
	for _, c := range []struct {
		event  agent.HookEvent
		script string
		want   output
	}{
		{pre, "echo chatter", output{}},
		{pre, "echo no >&2; exit 2", output{Permission: agent.HookDeny, Block: true, Reason: "no"}},
		{pre, "exit 2", output{Permission: agent.HookDeny, Block: true, Reason: "the hook gave no reason"}},
		{pre, specific(`"permissionDecision":"ask","permissionDecisionReason":"why"`), output{Permission: agent.HookAsk, Reason: "why"}},
		{pre, specific(`"updatedInput":{"a":1},"updatedToolOutput":"x"`), output{UpdatedInput: json.RawMessage(`{"a":1}`)}},
		{pre, `printf '\357\273\277\r\n{"continue":false,"stopReason":"done"}\r\n'`, output{Stop: true, Reason: "done"}},
		{agent.HookPermissionRequest, specific(`"decision":{"behavior":"allow"}`), output{Permission: agent.HookAllow}},
		{agent.HookPostToolUse, specific(`"updatedToolOutput":"x","permissionDecision":"allow","additionalContext":"c"`), output{UpdatedOutput: "x", Context: "c"}},
		{agent.HookUserPromptSubmit, "echo branch main", output{Context: "branch main"}},
		{agent.HookStop, `echo '{"decision":"block","reason":"test"}'`, output{Block: true, Reason: "test"}},
	} {
		got, err := run(t, hook.Command{Command: c.script}, agent.HookInput{Event: c.event, Prompt: strings.Repeat("unread ", 1<<15)})
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", c.script, err, diff)
		}
	}
}

func TestBrokenCommandFailsAndSaysWhy(t *testing.T) {
	for script, want := range map[string]string{
		"echo oops >&2; exit 1":                "oops",
		"kill -9 $$":                           "killed",
		"yes":                                  "printed more than",
		`echo '{"decision":'`:                  "not a valid reply",
		`echo '{"decision":"maybe"}'`:          "maybe",
		`echo hi; echo '{"decision":"block"}'`: "other text",
		`echo '{"hookSpecificOutput":{"permissionDecision":"yes"}}'`: "yes",
		`echo '{"hookSpecificOutput":{"updatedInput":[]}}'`:          "not a JSON object",
		`echo '{"hookSpecificOutput":{"hookEventName":"Stop"}}'`:     "answered the event",
	} {
		_, err := run(t, hook.Command{Command: script}, agent.HookInput{Event: pre})
		if !errors.Is(err, agent.ErrFailed) || !strings.Contains(strings.SplitN(err.Error(), ": failed: ", 2)[1], want) {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestCommandSeesTheEventAndNoneOfTheWorkersKeys(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-worker")
	dir := t.TempDir()
	command := hook.Command{Command: `cd "$RECKON_PROJECT_DIR"; cat > in; echo "$OPENAI_API_KEY/$MINE" > env`, Env: map[string]string{"MINE": "x"}}
	if _, err := run(t, command, agent.HookInput{
		Event: agent.HookPostToolUse, RunID: "r", Dir: dir, Tool: "grep", Arguments: json.RawMessage(`{"a":"$(b)"}`), Key: "k", Response: "ok",
	}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"env": "/x\n",
		"in": `{"hook_event_name":"PostToolUse","session_id":"r","transcript_path":null,"cwd":"` + dir + `","permission_mode":"default",` +
			`"tool_name":"grep","tool_input":{"a":"$(b)"},"tool_use_id":"k","tool_response":"ok","run_id":"r","scope":{}}` + "\n",
	} {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

// The sleep holds the hook's output, so Run could not report a definite end if it lived on.
func TestCommandsChildrenEndWithIt(t *testing.T) {
	if _, err := run(t, hook.Command{Command: "sleep 30 &"}, agent.HookInput{Event: pre}); err != nil {
		t.Error(err)
	}
	got, err := run(t, hook.Command{Command: `echo '{"decision":"approve"}'; sleep 30 & wait`, Timeout: 0.2}, agent.HookInput{Event: pre})
	if !errors.Is(err, agent.ErrFailed) || !strings.Contains(err.Error(), "timed out") || got.Permission != "" {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestFunctionsLateAnswerIsDropped(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	for name, c := range map[string]struct {
		do   func(context.Context)
		over bool
	}{
		"late":     {func(ctx context.Context) { <-ctx.Done() }, true},
		"panicked": {func(context.Context) { panic("bug") }, true},
		"stuck":    {func(context.Context) { <-release }, false},
	} {
		set := newSet(t, nil, agent.Hook{Event: pre, Timeout: 200 * time.Millisecond, Run: func(ctx context.Context, _ agent.HookInput) (output, error) {
			c.do(ctx)
			return output{Permission: agent.HookAllow}, nil
		}})
		got, err := set.Matching(pre, "")[0].Run(t.Context(), agent.HookInput{Event: pre})
		if err == nil || errors.Is(err, agent.ErrFailed) != c.over || got.Permission != "" {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestMatchingIsByWholeNameAndNamesSurviveReordering(t *testing.T) {
	a := hook.Command{Command: "a"}
	b := hook.Command{Command: "b"}
	set := newSet(t, commands(pre, "edit_file|mcp__.*", a, b, a))
	for tool, want := range map[string]int{"edit_file": 2, "mcp__a__b": 2, "edit_file_hashed": 0} {
		if got := set.Matching(pre, tool); len(got) != want {
			t.Errorf("%s: %d hooks", tool, len(got))
		}
	}
	if !set.Has(pre) || set.Has(agent.HookStop) {
		t.Error("Has is wrong")
	}
	if set.Matching(pre, "edit_file")[0].Name != newSet(t, commands(pre, "*", b, a)).Matching(pre, "x")[1].Name {
		t.Error("the name depends on the order")
	}
}

func TestBadConfigurationIsNamed(t *testing.T) {
	for want, config := range map[string]hook.Config{
		"SessionStart": commands("SessionStart", "", hook.Command{Command: "a"}),
		"matcher":      commands(pre, "(", hook.Command{Command: "a"}),
		"prompt":       commands(pre, "", hook.Command{Type: "prompt"}),
		"empty":        commands(pre, "", hook.Command{}),
		"timeout":      commands(pre, "", hook.Command{Command: "a", Timeout: 1e30}),
		"no hooks":     commands(pre, ""),
	} {
		if _, err := hook.New(config, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}
