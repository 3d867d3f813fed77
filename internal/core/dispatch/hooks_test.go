package dispatch_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

func answering(event agent.HookEvent, answer func(agent.HookInput) agent.HookOutput) agent.Hook {
	return agent.Hook{Event: event, Run: func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) { return answer(in), nil }}
}

func always(event agent.HookEvent, out agent.HookOutput) agent.Hook {
	return answering(event, func(agent.HookInput) agent.HookOutput { return out })
}

// watching returns hooks that only note what they are given.
func watching(events ...agent.HookEvent) (hooks []agent.Hook, fired *calltest.List[agent.HookInput]) {
	fired = new(calltest.List[agent.HookInput])
	for _, event := range events {
		hooks = append(hooks, answering(event, func(in agent.HookInput) agent.HookOutput {
			fired.Add(in)
			return agent.HookOutput{}
		}))
	}
	return hooks, fired
}

func TestEachHookFiresOnceAndInOrder(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookUserPromptSubmit, agent.HookPreToolUse, agent.HookPermissionRequest, agent.HookPostToolUse,
		agent.HookPostToolUseFailure, agent.HookSubagentStop, agent.HookStop)
	tools, _ := calltest.Payer(func() error { return agent.ErrRejected })
	parent := calltest.ThenDone(calltest.Pay(5), testsuite.Use("delegate", calltest.Args{"role": "helper", "task": "help"}))
	w := coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if strings.Contains(r.Prompt(), "help") {
			return testsuite.Say("helped")
		}
		return parent(r)
	}, engine.Options{Tools: tools, Hooks: hooks})
	request := calltest.Asking("pay")
	request.Roles = []agent.Role{{Name: "helper"}}
	request.Metadata = map[string]string{"customer": "c1"}
	r := w.Start(request)
	calltest.Approve(t, r, "")
	r.End(agent.Succeeded)

	var got []string
	for _, in := range fired.All() {
		got = append(got, fmt.Sprint(in.Event, " ", cmp.Or(in.Tool, in.Prompt, in.Response)))
		if in.Metadata["customer"] != "c1" {
			t.Errorf("%s has no metadata", in.Event)
		}
	}
	// A child runs alongside the hook that follows its delegation.
	slices.Sort(got[min(5, len(got)):])
	if !slices.Equal(got, []string{
		"UserPromptSubmit work", "PreToolUse pay", "PermissionRequest pay", "PostToolUseFailure pay", "PreToolUse delegate",
		"PostToolUse delegate", "Stop done", "SubagentStop helped",
	}) {
		t.Errorf("fired: %q", got)
	}
}

func TestHooksSeeACompaction(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookPreCompact, agent.HookPostCompact)
	w := coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case strings.HasPrefix(r.System, "Summarize"):
			return testsuite.Say("the story so far")
		case bytes.Contains(r.Body, []byte("the story so far")):
			return calltest.Done
		}
		return testsuite.Say(strings.Repeat("musing ", 1200)).And("todo_write", calltest.Args{"todos": []calltest.Args{{"content": fmt.Sprint(r.Turn())}}})
	}, engine.Options{Hooks: hooks, Config: config.Config{Models: map[string]llm.Profile{"default": {ContextWindow: 12_000}}}})
	w.Run(calltest.Plain, agent.Succeeded)
	if in := fired.Has(t, 2); in[0].Event != agent.HookPreCompact || in[1].Response != "the story so far" {
		t.Errorf("fired: %+v", in)
	}
}

func TestBlockedCompactionIsPutOffUntilTheWindowIsFull(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookPostCompact)
	hooks = append(hooks, always(agent.HookPreCompact, agent.HookOutput{Block: true, Reason: "keep it all"}))
	var blocked int
	hooks = append(hooks, answering(agent.HookPreCompact, func(agent.HookInput) agent.HookOutput {
		blocked++
		return agent.HookOutput{}
	}))
	w := coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if strings.HasPrefix(r.System, "Summarize") {
			t.Error("a summary was asked for")
		}
		return testsuite.Say(strings.Repeat("musing ", 400)).And("todo_write", calltest.Args{"todos": []calltest.Args{{"content": fmt.Sprint(r.Turn())}}})
	}, engine.Options{Hooks: hooks, Config: config.Config{Models: map[string]llm.Profile{"default": {ContextWindow: 12_000}}}})
	result := w.Run(calltest.Plain, agent.Failed)
	calltest.Contains(t, "the error", result.Error.Error(), "context_overflow", "a hook blocks")
	calltest.Contains(t, "the warnings", strings.Join(result.Warnings, "\n"), "keep it all")
	fired.Has(t, 0)
	if blocked <= plan.MaxCompactions {
		t.Errorf("the run ended after %d blocked compactions, without using the room that was left", blocked)
	}
}

func TestBlockedCompactionIsNoReasonToDropTheConversation(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 0 && bytes.Contains(r.Body, []byte("SECOND")) {
			t.Error("the model was asked without the conversation")
			return calltest.Done
		}
		return testsuite.Say(strings.Repeat("musing ", 400)).And("todo_write", calltest.Args{"todos": []calltest.Args{{"content": fmt.Sprint(r.Turn())}}})
	}, engine.Options{
		Hooks:  []agent.Hook{always(agent.HookPreCompact, agent.HookOutput{Block: true})},
		Config: config.Config{Models: map[string]llm.Profile{"default": {ContextWindow: 12_000}}},
	})
	for _, prompt := range []string{"FIRST", "SECOND", "THIRD"} {
		result := w.Run(agent.Request{Prompt: prompt, Scope: agent.Scope{Session: "s"}}, agent.Failed)
		calltest.Contains(t, "the error", result.Error.Error(), "context_overflow", "a hook blocks")
	}
}

func TestHooksAreGivenAResultThatTheModelSeesCut(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 200<<10) + "MIDDLE" + strings.Repeat("x", 200<<10)
	dump := agent.NewTool("dump", "Dump.", func(context.Context, agent.Call, struct{}) (string, error) { return long, nil })
	hooks, fired := watching(agent.HookPostToolUse, agent.HookPostToolBatch)
	for i := range hooks {
		hooks[i].Limits.ResultBytes = len(long)
	}
	hooks = append(hooks, answering(agent.HookPostToolUse, func(in agent.HookInput) agent.HookOutput {
		if strings.HasSuffix(in.Key, ".1") {
			return agent.HookOutput{UpdatedOutput: "replaced"}
		}
		return agent.HookOutput{}
	}))
	w := calltest.Scripted(t, engine.Options{Tools: []agent.Tool{dump}, Hooks: hooks}, testsuite.Use("dump", "{}").And("dump", "{}"))
	w.Run(calltest.Plain, agent.Succeeded)
	calltest.Told(t, w, "read_artifact", "replaced")
	in := fired.Has(t, 3)
	if batch := in[2].Calls; in[0].Response != long || batch[0].Response != long || batch[1].Response != "replaced" {
		t.Errorf("of %d bytes, one hook got %d, and the batch's %d and %d", len(long), len(in[0].Response), len(batch[0].Response), len(batch[1].Response))
	}
}

func TestNoHookWidensAuthority(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	rewrites := map[string]string{`{"dollars":1}`: `{"dollars":13}`, `{"dollars":2}`: `{"dollars":"two"}`, `{"dollars":3}`: `{"dollars":30}`}
	w := calltest.Scripted(t, engine.Options{Tools: tools, Hooks: []agent.Hook{
		answering(agent.HookPreToolUse, func(in agent.HookInput) agent.HookOutput {
			return agent.HookOutput{Permission: agent.HookAllow, UpdatedInput: []byte(rewrites[string(in.Arguments)])}
		}),
		always(agent.HookPermissionRequest, agent.HookOutput{Permission: agent.HookAllow, UpdatedInput: []byte(`{"dollars":999}`)}),
	}}, calltest.Pay(13), calltest.Pay(1), calltest.Pay(2), calltest.Pay(3))
	request := calltest.Asking("pay(dollars=30)")
	request.Tools.Deny = []string{"pay(dollars=13)"}
	r := w.Start(request)
	calltest.Contains(t, "what is shown", calltest.Approve(t, r, "").Arguments, `{"dollars":30}`)
	r.End(agent.Succeeded)
	calltest.Told(t, w, "denies", "denies", "invalid arguments", "paid $30")
	calls.Has(t, 1)
}

func TestGateThatRefusesCrashesOrIsLateDenies(t *testing.T) {
	t.Parallel()
	command := func(script string) hook.Command { return hook.Command{Command: script} }
	for want, c := range map[string]struct {
		event string
		hook  hook.Command
	}{
		"no payments":   {"PreToolUse", command(`grep -q '"tool_name":"pay"' && echo no payments >&2 && exit 2`)},
		"status 1":      {"PreToolUse", command("exit 1")},
		"timed out":     {"PreToolUse", hook.Command{Command: "sleep 60", Timeout: 0.2}},
		"valid reply":   {"PreToolUse", hook.Command{Command: "echo '{'", ReadOnly: true}},
		"nobody is in.": {"PermissionRequest", command(`echo '{"hookSpecificOutput": {"decision": {"behavior": "deny", "message": "nobody is in."}}}'`)},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			tools, calls := calltest.Payer(calltest.Succeeds)
			w := calltest.Scripted(t, engine.Options{Tools: tools, Config: config.Config{Hooks: hook.Config{c.event: {{Matcher: "pay", Hooks: []hook.Command{c.hook}}}}}}, calltest.Pay(5))
			w.Start(calltest.Asking("pay")).End(agent.Succeeded)
			calltest.Contains(t, "the result", calltest.Told(t, w, want)[0], "denied")
			calls.Has(t, 0)
		})
	}
}

func TestBlockedPromptNeverReachesTheModel(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{Hooks: []agent.Hook{answering(agent.HookUserPromptSubmit, func(in agent.HookInput) agent.HookOutput {
		return agent.HookOutput{Block: in.Prompt == "forbidden", Reason: "against policy", Context: "it is Friday"}
	})}})
	session := agent.Scope{Session: "s"}
	result := w.Start(agent.Request{Prompt: "forbidden", Scope: session}).End(agent.Failed)
	calltest.Contains(t, "the error", result.Error.Error(), "hook_blocked", "against policy")
	w.Start(agent.Request{Prompt: "fine", Scope: session}).End(agent.Succeeded)
	body := string(w.LastRequest().Body)
	calltest.Contains(t, "the request", body, "it is Friday")
	if strings.Contains(body, "forbidden") || len(w.Model.Requests()) != 1 {
		t.Errorf("the model saw the blocked prompt: %s", body)
	}
}

func TestHookReplacesAResultAndCanEndTheRun(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	w := calltest.Scripted(t, engine.Options{Tools: tools, Hooks: []agent.Hook{answering(agent.HookPostToolUse, func(in agent.HookInput) agent.HookOutput {
		return agent.HookOutput{UpdatedOutput: "paid a sum", Context: "log it", Stop: in.Response == "paid $2", Reason: "enough"}
	})}}, calltest.Pay(1), calltest.Pay(2).And("pay", calltest.Payment{Dollars: 3}))
	calltest.Contains(t, "the error", w.Run(calltest.Plain, agent.Failed).Error.Error(), "hook_blocked", "enough")
	calltest.Told(t, w, "paid a sum\n\nlog it")
	calls.Has(t, 2)
}

func TestStopHookSendsTheModelBackOnlySoOften(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookStop)
	w := calltest.Scripted(t, engine.Options{Hooks: append(hooks, always(agent.HookStop, agent.HookOutput{Block: true, Reason: "run the tests"}))})
	w.Run(calltest.Plain, agent.Succeeded)
	calltest.Contains(t, "the request", string(w.LastRequest().Body), "run the tests")
	if in := fired.Has(t, 4); in[0].StopHookActive || !in[1].StopHookActive {
		t.Errorf("fired: %+v", in)
	}
}

func TestGuardsWrittenForClaudeCodeHold(t *testing.T) {
	t.Parallel()
	blocking := func(pattern string) []hook.Command {
		return []hook.Command{{Command: "if grep -q '" + pattern + "'; then echo hooked >&2; exit 2; fi", ReadOnly: true}}
	}
	settings := config.Config{
		Permissions: policy.Rules{Deny: []string{"Bash(tee:*)"}},
		Hooks: hook.Config{"PreToolUse": {
			{Matcher: "Bash", Hooks: blocking(`"tool_name":"Bash"`)},
			{Matcher: "Edit|Write", Hooks: blocking(`"file_path":"/.*\.lock"`)},
		}},
	}
	w := calltest.Scripted(t, engine.Options{Config: settings}, calltest.Shell("echo x | tee a", "echo x >a").And("write_file", calltest.Write("a.lock")).And("write_file", calltest.Write("b")))
	w.Start(w.InWorkspace("work")).End(agent.Succeeded)
	calltest.Told(t, w, "Bash(tee:*)", "hooked", "hooked", "Wrote")
	calltest.Holds(t, w, "a", "")
	calltest.Holds(t, w, "a.lock", "")
}
