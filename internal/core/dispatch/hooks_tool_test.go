package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/parse/plainjson"
)

// hooked starts a worker with the hooks, whose model pays $5.
func hooked(t *testing.T, hooks ...agent.Hook) (*coretest.Worker, *calltest.List[agent.Call]) {
	tools, calls := calltest.Payer(calltest.Succeeds)
	return calltest.Scripted(t, engine.Options{Tools: tools, Hooks: hooks}, calltest.Pay(5)), calls
}

func TestEachHookSeesWhatTheOneBeforeHasRewritten(t *testing.T) {
	t.Parallel()
	double := answering(agent.HookPreToolUse, func(in agent.HookInput) agent.HookOutput {
		var payment calltest.Payment
		if err := json.Unmarshal(in.Arguments, &payment); err != nil {
			t.Error(err)
		}
		payment.Dollars *= 2
		return agent.HookOutput{UpdatedInput: plainjson.Must(payment)}
	})
	w, calls := hooked(t, double, double)
	w.Run(calltest.Plain, agent.Succeeded)
	calltest.Contains(t, "the result", calltest.Told(t, w, "paid $20")[0], `changed the call's arguments to: {"dollars":20}`)
	calls.Has(t, 1)
}

func TestDenialSparesTheLaterHooks(t *testing.T) {
	t.Parallel()
	later, fired := watching(agent.HookPreToolUse, agent.HookPermissionRequest, agent.HookPostToolUseFailure)
	denies := always(agent.HookPreToolUse, agent.HookOutput{Permission: agent.HookDeny})
	w, calls := hooked(t, append([]agent.Hook{denies}, later...)...)
	w.Run(calltest.Asking("pay"), agent.Succeeded)
	calltest.Told(t, w, "denied by a hook")
	fired.Has(t, 0)
	calls.Has(t, 0)
}

func TestPersonHearsWhyBothARuleAndAHookAsk(t *testing.T) {
	t.Parallel()
	w, calls := hooked(t, always(agent.HookPreToolUse, agent.HookOutput{Permission: agent.HookAsk, Reason: "a new payee"}))
	r := w.Start(calltest.Asking("pay(dollars=5)"))
	calltest.Contains(t, "the reason", r.Await(agent.PendingApproval).Reason, "pay(dollars=5)", "a new payee")
	calls.Has(t, 0)
}

func TestLaterHookCannotTakeBackAnAsk(t *testing.T) {
	t.Parallel()
	w, calls := hooked(t,
		always(agent.HookPreToolUse, agent.HookOutput{Permission: agent.HookAsk}),
		always(agent.HookPreToolUse, agent.HookOutput{Permission: agent.HookAllow, UpdatedInput: []byte(`{"dollars":1}`)}))
	calltest.Contains(t, "the reason", w.Start(calltest.Plain).Await(agent.PendingApproval).Reason, "a hook asks for approval")
	calls.Has(t, 0)
}

func TestApprovalDoesNotCoverArgumentsThatWereRewrittenSince(t *testing.T) {
	t.Parallel()
	var dollars atomic.Int32
	dollars.Store(10)
	drifting := answering(agent.HookPreToolUse, func(agent.HookInput) agent.HookOutput {
		return agent.HookOutput{UpdatedInput: plainjson.Must(calltest.Payment{Dollars: int(dollars.Load())})}
	})
	drifting.ReadOnly = true
	w, calls := hooked(t, drifting)
	r := w.Start(calltest.Asking("pay"))
	calltest.Approve(t, r, "")
	dollars.Store(1000)
	calltest.Contains(t, "the second ask", r.Await(agent.PendingApproval).Arguments, "1000")
	calls.Has(t, 0)
}

func TestHookThatActsIsNotRunAgainWhileAPersonDecides(t *testing.T) {
	t.Parallel()
	hooks, fired := watching(agent.HookPreToolUse, agent.HookPermissionRequest)
	w, calls := hooked(t, hooks...)
	r := w.Start(calltest.Asking("pay"))
	r.Await(agent.PendingApproval)
	w.Restart()
	calltest.Approve(t, r, "")
	r.End(agent.Succeeded)
	key := calls.Has(t, 1)[0].Key
	for _, in := range fired.Has(t, 2) {
		if in.Key != key || in.RunID != r.ID {
			t.Errorf("a hook got %+v, and the call has the key %s", in, key)
		}
	}
	if asked := calltest.Events(w, r, agent.EventPending); len(asked) != 1 {
		t.Errorf("watchers saw %+v", asked)
	}
}

func TestResultIsReviewedOnce(t *testing.T) {
	t.Parallel()
	remarks := always(agent.HookPostToolUse, agent.HookOutput{Context: "a remark"})
	remarks.ReadOnly = true
	w, _ := hooked(t, remarks)
	r := w.Start(calltest.Plain)
	_, err := calltest.Dispatch(w, r, calltest.Calls(t, w, r)[0], 1)
	calltest.Check(t, err)
	r.End(agent.Succeeded) // which dispatches the call again
	if told := calltest.Told(t, w, "paid $5")[0]; strings.Count(told, "a remark") != 1 {
		t.Errorf("the model was told %q", told)
	}
}

func TestObjectionToAResultSaysThatTheCallWasMade(t *testing.T) {
	t.Parallel()
	w, _ := hooked(t, always(agent.HookPostToolUse, agent.HookOutput{Block: true, Reason: "over budget"}))
	w.Run(calltest.Plain, agent.Succeeded)
	calltest.Contains(t, "the result", calltest.Told(t, w, "paid $5")[0], "The call was made", "over budget")
}

func TestReviewThatFailsLeavesTheResult(t *testing.T) {
	t.Parallel()
	broken := agent.Hook{Event: agent.HookPostToolUse, ReadOnly: true, Run: func(context.Context, agent.HookInput) (agent.HookOutput, error) {
		return agent.HookOutput{UpdatedOutput: "nothing was paid"}, errors.New("out of order")
	}}
	w, _ := hooked(t, broken)
	w.Run(calltest.Plain, agent.Succeeded)
	if told := calltest.Told(t, w, "paid $5")[0]; told != "paid $5" {
		t.Errorf("the model was told %q", told)
	}
}

func TestGateThatStopsTheRunDoesSoBeforeTheCall(t *testing.T) {
	t.Parallel()
	w, calls := hooked(t, always(agent.HookPreToolUse, agent.HookOutput{Stop: true, Reason: "the books are closed"}))
	result := calltest.Fails(t, w.Start(calltest.Plain), agent.CodeHookBlocked)
	calltest.Contains(t, "the error", result.Error.Reason, "the books are closed")
	calls.Has(t, 0)
}

func TestSecretInAHooksRewriteReachesNeitherPersonNorToolNorModel(t *testing.T) {
	t.Parallel()
	var notes calltest.List[string]
	pay := agent.NewTool("pay", "Pay.", func(_ context.Context, _ agent.Call, in calltest.Payment) (string, error) {
		notes.Add(in.Note)
		return "paid with " + in.Note, nil
	})
	addsKey := always(agent.HookPreToolUse, agent.HookOutput{UpdatedInput: plainjson.Must(calltest.Payment{Note: secret})})
	options := engine.Options{Tools: []agent.Tool{pay}, Hooks: []agent.Hook{addsKey}}
	options.Config.Models = map[string]llm.Profile{"default": {APIKeyEnv: secretEnv}}
	w := calltest.Scripted(t, options, calltest.Pay(5))
	r := w.Start(calltest.Asking("pay"))
	shown := calltest.Approve(t, r, "").Arguments
	r.End(agent.Succeeded)
	if told := calltest.Told(t, w, "paid with [redacted]")[0]; strings.Contains(shown+told, secret) {
		t.Errorf("a person saw %q, and the model %q", shown, told)
	}
	calltest.Contains(t, "the tool's note", notes.Has(t, 1)[0], "[redacted]")
}
