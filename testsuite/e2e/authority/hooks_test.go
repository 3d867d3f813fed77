package authority_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// watching returns hooks that only note what they are given.
func watching(events ...agent.HookEvent) (hooks []agent.Hook, fired *list[agent.HookInput]) {
	fired = new(list[agent.HookInput])
	for _, event := range events {
		hooks = append(hooks, answering(event, func(in agent.HookInput) agent.HookOutput {
			fired.add(in)
			return agent.HookOutput{}
		}))
	}
	return hooks, fired
}

func answering(event agent.HookEvent, answer func(agent.HookInput) agent.HookOutput) agent.Hook {
	return agent.Hook{Event: event, Run: func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) { return answer(in), nil }}
}

func always(event agent.HookEvent, out agent.HookOutput) agent.Hook {
	return answering(event, func(agent.HookInput) agent.HookOutput { return out })
}

func TestEachHookFiresOnceAndInOrder(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookUserPromptSubmit, agent.HookPreToolUse, agent.HookPermissionRequest, agent.HookPostToolUse,
		agent.HookPostToolUseFailure, agent.HookSubagentStop, agent.HookStop)
	tools, _ := payer(func() error { return agent.ErrRejected })
	parent := thenDone(pay(5), testsuite.Use("delegate", object{"role": "helper", "task": "help"}))
	h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if strings.Contains(r.Prompt(), "help") {
			return testsuite.Say("helped")
		}
		return parent(r)
	}, worker.Options{Tools: tools, Hooks: hooks})
	request := asking("pay")
	request.Roles, request.Metadata = []agent.Role{{Name: "helper"}}, map[string]string{"customer": "c1"}
	run := h.Start(request)
	approve(t, run, "")
	rig.Result(t, run, agent.Succeeded)

	var got []string
	for _, in := range fired.all() {
		if got = append(got, fmt.Sprint(in.Event, " ", cmp.Or(in.Tool, in.Prompt, in.Response))); in.Metadata["customer"] != "c1" {
			t.Errorf("%s has no metadata", in.Event)
		}
	}
	// A child runs alongside the hook that follows its delegation.
	if slices.Sort(got[min(5, len(got)):]); !slices.Equal(got, []string{
		"UserPromptSubmit work", "PreToolUse pay", "PermissionRequest pay", "PostToolUseFailure pay", "PreToolUse delegate",
		"PostToolUse delegate", "Stop done", "SubagentStop helped",
	}) {
		t.Errorf("fired: %q", got)
	}
}

func TestHooksSeeACompaction(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookPreCompact, agent.HookPostCompact)
	h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case strings.HasPrefix(r.System, "Summarize"):
			return testsuite.Say("the story so far")
		case bytes.Contains(r.Body, []byte("the story so far")):
			return done
		}
		return testsuite.Say(strings.Repeat("musing ", 1200)).And("todo_write", object{"todos": []object{{"content": fmt.Sprint(r.Turn())}}})
	}, worker.Options{Hooks: hooks, Config: worker.Config{Models: map[string]worker.Model{"default": {ContextWindow: 12_000}}}})
	rig.Result(t, h.Start(plain), agent.Succeeded)
	if in := fired.has(t, 2); in[0].Event != agent.HookPreCompact || in[1].Response != "the story so far" {
		t.Errorf("fired: %+v", in)
	}
}

func TestNoHookWidensAuthority(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	rewrites := map[string]string{`{"dollars":1}`: `{"dollars":13}`, `{"dollars":2}`: `{"dollars":"two"}`, `{"dollars":3}`: `{"dollars":30}`}
	h := scripted(t, worker.Options{Tools: tools, Hooks: []agent.Hook{
		answering(agent.HookPreToolUse, func(in agent.HookInput) agent.HookOutput {
			return agent.HookOutput{Permission: agent.HookAllow, UpdatedInput: []byte(rewrites[string(in.Arguments)])}
		}),
		always(agent.HookPermissionRequest, agent.HookOutput{Permission: agent.HookAllow, UpdatedInput: []byte(`{"dollars":999}`)}),
	}}, pay(13), pay(1), pay(2), pay(3))
	request := asking("pay(dollars=30)")
	request.Tools.Deny = []string{"pay(dollars=13)"}
	run := h.Start(request)
	contains(t, "what is shown", approve(t, run, "").Arguments, `{"dollars":30}`)
	rig.Result(t, run, agent.Succeeded)
	told(t, h.Model, "denies", "denies", "invalid arguments", "paid $30")
	calls.has(t, 1)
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
			tools, calls := payer(succeeds)
			h := scripted(t, worker.Options{Tools: tools, Config: worker.Config{Hooks: hook.Config{c.event: {{Matcher: "pay", Hooks: []hook.Command{c.hook}}}}}}, pay(5))
			rig.Result(t, h.Start(asking("pay")), agent.Succeeded)
			contains(t, "the result", told(t, h.Model, want)[0], "denied")
			calls.has(t, 0)
		})
	}
}

func TestBlockedPromptNeverReachesTheModel(t *testing.T) {
	t.Parallel()
	h := scripted(t, worker.Options{Hooks: []agent.Hook{answering(agent.HookUserPromptSubmit, func(in agent.HookInput) agent.HookOutput {
		return agent.HookOutput{Block: in.Prompt == "forbidden", Reason: "against policy", Context: "it is Friday"}
	})}})
	session := agent.Scope{Session: "s"}
	result := rig.Result(t, h.Start(agent.Request{Prompt: "forbidden", Scope: session}), agent.Failed)
	contains(t, "the error", result.Error.Error(), "hook_blocked", "against policy")
	rig.Result(t, h.Start(agent.Request{Prompt: "fine", Scope: session}), agent.Succeeded)
	body := string(lastRequest(h.Model).Body)
	if contains(t, "the request", body, "it is Friday"); strings.Contains(body, "forbidden") || len(h.Model.Requests()) != 1 {
		t.Errorf("the model saw the blocked prompt: %s", body)
	}
}

func TestHookReplacesAResultAndCanEndTheRun(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	h := scripted(t, worker.Options{Tools: tools, Hooks: []agent.Hook{answering(agent.HookPostToolUse, func(in agent.HookInput) agent.HookOutput {
		return agent.HookOutput{UpdatedOutput: "paid a sum", Context: "log it", Stop: in.Response == "paid $2", Reason: "enough"}
	})}}, pay(1), pay(2).And("pay", payment{Dollars: 3}))
	contains(t, "the error", rig.Result(t, h.Start(plain), agent.Failed).Error.Error(), "hook_blocked", "enough")
	told(t, h.Model, "paid a sum\n\nlog it")
	calls.has(t, 2)
}

func TestStopHookSendsTheModelBackOnlySoOften(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookStop)
	h := scripted(t, worker.Options{Hooks: append(hooks, always(agent.HookStop, agent.HookOutput{Block: true, Reason: "run the tests"}))})
	rig.Result(t, h.Start(plain), agent.Succeeded)
	contains(t, "the request", string(lastRequest(h.Model).Body), "run the tests")
	if in := fired.has(t, 4); in[0].StopHookActive || !in[1].StopHookActive {
		t.Errorf("fired: %+v", in)
	}
}

func TestLostHookIsUnknownUnlessItIsReadOnly(t *testing.T) {
	t.Parallel()
	for _, readOnly := range []bool{false, true} {
		t.Run(fmt.Sprint("read_only=", readOnly), func(t *testing.T) {
			t.Parallel()
			f := rig.NewFleet(t, rig.Shared(t), thenDone(testsuite.Use("write_file", write("a"))))
			dir := t.TempDir()
			// The first time, the hook lasts as long as its worker.
			script := `echo fired >> "$DIR/log"; mkdir "$DIR/first" || exit 0; while kill -0 $PPID; do sleep 0.1; done`
			f.Config.Hooks = hook.Config{"PreToolUse": {{Hooks: []hook.Command{{Command: script, ReadOnly: readOnly, Env: map[string]string{"DIR": dir}}}}}}
			w := f.Embedded()
			run := f.Start(in(f.Workspace))
			rig.Eventually(t, "the hook runs", func() bool { _, err := os.Stat(dir + "/first"); return err == nil })
			w.Kill()
			f.Embedded()
			if readOnly {
				rig.Result(t, run, agent.Succeeded)
				holds(t, dir+"/log", "fired\nfired\n")
				holds(t, f.Workspace+"/a", "written\n")
				return
			}
			p := parked(t, run)
			contains(t, "the pending tool", p.Tool, "hook PreToolUse")
			check(t, run.Reconcile(t.Context(), verdict(p, agent.VerdictApplied)))
			rig.Result(t, run, agent.Succeeded)
			if result := told(t, f.Model, "denied")[0]; strings.Contains(result, "took effect") {
				t.Errorf("the verdict on the hook reads as one on the call: %s", result)
			}
			holds(t, dir+"/log", "fired\n")
			holds(t, f.Workspace+"/a", "")
		})
	}
}
