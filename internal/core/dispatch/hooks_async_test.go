package dispatch_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
)

func async(h agent.Hook) agent.Hook {
	h.Async = true
	return h
}

func TestAsyncHookRunsOnceInACallOfItsOwn(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookPostToolUse)
	tools, _ := calltest.Payer(calltest.Succeeds)
	w := calltest.Scripted(t, engine.Options{Tools: tools, Hooks: []agent.Hook{async(hooks[0])}}, calltest.Pay(5))
	r := w.Start(calltest.Plain)
	pay := calltest.Calls(t, w, r)[0]
	var later wire.Call
	for range 2 { // the first answer may be lost
		out, err := calltest.Dispatch(w, r, pay, 1)
		if err != nil || out.Async == nil {
			t.Fatalf("the call ended with %+v, %v", out, err)
		}
		later = *out.Async
	}
	fired.Has(t, 0)
	for range 2 {
		out, err := calltest.Dispatch(w, r, later, 1)
		if err != nil || out.Lost {
			t.Fatalf("the hook's call ended with %+v, %v", out, err)
		}
	}
	if in := fired.Has(t, 1)[0]; in.Tool != "pay" || in.Response != "paid $5" {
		t.Errorf("fired: %+v", in)
	}
}

func TestAsyncHookOnlyAddsContext(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	w := calltest.Scripted(t, engine.Options{Tools: tools, Hooks: []agent.Hook{
		async(always(agent.HookPreToolUse, agent.HookOutput{Block: true, Stop: true, Context: "the tests pass"})),
		async(always(agent.HookStop, agent.HookOutput{Block: true, Context: "go on"})),
	}}, calltest.Pay(5))
	w.Run(calltest.Plain, agent.Succeeded)
	calls.Has(t, 1)
	calltest.Contains(t, "the request", string(w.LastRequest().Body), "the tests pass")
	if asked := len(w.Model.Requests()); asked != 2 {
		t.Errorf("the model was asked %d times", asked)
	}
}

func TestAsyncPermissionRequestHookFiresBeforeTheDecisionAndDeniesNothing(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookPermissionRequest)
	objecting := always(agent.HookPermissionRequest, agent.HookOutput{Block: true, Stop: true})
	tools, calls := calltest.Payer(calltest.Succeeds)
	w := calltest.Scripted(t, engine.Options{Tools: tools, Hooks: []agent.Hook{async(objecting), async(hooks[0])}}, calltest.Pay(5))
	r := w.Start(calltest.Asking("pay"))
	r.Await(agent.PendingApproval)
	fired.Has(t, 1)
	calltest.Approve(t, r, "")
	r.End(agent.Succeeded)
	calls.Has(t, 1)
	fired.Has(t, 1)
}

func TestAsyncHookWhoseOutcomeIsUnknownIsNotRepeated(t *testing.T) {
	t.Parallel()
	fired := new(calltest.List[agent.HookInput])
	release := make(chan struct{})
	defer close(release)
	stuck := agent.Hook{Event: agent.HookStop, Async: true, Timeout: 100 * time.Millisecond}
	stuck.Run = func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) {
		fired.Add(in)
		<-release
		return agent.HookOutput{}, nil
	}
	w := calltest.Scripted(t, engine.Options{Hooks: []agent.Hook{stuck}})
	r := w.Start(calltest.Plain)
	calltest.Contains(t, "what waits", r.Await(agent.PendingEffect).Tool, "hook Stop")
	r.Await(agent.PendingEffect)
	fired.Has(t, 1)
}

func TestBatchHookSeesAllOfAReplysCallsAndCanEndTheRun(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	const script = `case $(cat) in
		*'"tool_input":{"dollars":1}'*'paid $1'*'paid $2'*'"is_error":true'*) echo '{"hookSpecificOutput": {"additionalContext": "saw all three"}}' ;;
		*) echo enough >&2; exit 2 ;;
	esac`
	settings := config.Config{Hooks: hook.Config{"PostToolBatch": {{Hooks: []hook.Command{{Command: script}}}}}}
	w := calltest.Scripted(t, engine.Options{Tools: tools, Config: settings},
		calltest.Pay(1).And("pay", calltest.Payment{Dollars: 2}).And("pay", "{"), calltest.Pay(3), calltest.Pay(4))
	calltest.Contains(t, "the error", w.Run(calltest.Plain, agent.Failed).Error.Error(), "hook_blocked", "enough")
	calltest.Contains(t, "the request", string(w.LastRequest().Body), "saw all three")
	calls.Has(t, 3)
}

func TestHookHasItsOwnLimits(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 100<<10) + "the end"
	wordy := always(agent.HookUserPromptSubmit, agent.HookOutput{Context: long})
	wordy.Limits.ContextBytes = len(long)
	tools, calls := calltest.Payer(calltest.Succeeds)
	settings := config.Config{Hooks: hook.Config{"PreToolUse": {{Hooks: []hook.Command{
		{Command: "echo more than ten bytes", Limits: agent.HookLimits{InputBytes: 13, OutputBytes: 10}},
	}}}}}
	w := calltest.Scripted(t, engine.Options{Tools: tools, Config: settings, Hooks: []agent.Hook{wordy}}, calltest.Pay(1).And("pay", calltest.Payment{Dollars: 100}))
	w.Run(calltest.Plain, agent.Succeeded)
	calltest.Told(t, w, "more than 10 bytes", "the limit is 13")
	calls.Has(t, 0)
	if !strings.Contains(string(w.LastRequest().Body), long) {
		t.Error("the hook's context was cut")
	}
}
