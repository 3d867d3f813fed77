package plan_test

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
)

func hookSet(t *testing.T, hooks ...agent.Hook) *hook.Set {
	t.Helper()
	for i := range hooks {
		hooks[i].Run = func(context.Context, agent.HookInput) (agent.HookOutput, error) { return agent.HookOutput{}, nil }
	}
	set, err := hook.New(nil, hooks)
	expect.NoError(t, err)
	return set
}

func TestCallGetsTimeForItsHooksAndGoesWhereTheyCanSeeTheFiles(t *testing.T) {
	t.Parallel()
	set := hookSet(t,
		agent.Hook{Event: agent.HookPreToolUse, Matcher: "refund|status", Timeout: 10 * time.Second, ReadOnly: true},
		agent.Hook{Event: agent.HookPostToolUse, Matcher: "refund", Timeout: 20 * time.Second},
		agent.Hook{Event: agent.HookStop, Timeout: time.Hour},
	)
	for _, c := range []struct {
		request agent.Request
		want    wire.Call
	}{
		{withOnly(), wire.Call{Tool: "refund", Timeout: 90*time.Second + 2*plan.HookSlack, Hooked: true, InWorkspace: true}},
		{agent.Request{}, wire.Call{Tool: "status", Timeout: 70*time.Second + plan.HookSlack}},
		{withOnly(), wire.Call{Tool: "todo_read", Timeout: time.Minute}},
		{agent.Request{Hermetic: true}, wire.Call{Tool: "refund", Timeout: time.Minute}},
	} {
		call := wire.Call{Tool: c.want.Tool, Timeout: time.Minute}
		drafted(c.request).AllowForHooks(set, &call)
		if diff := cmp.Diff(c.want, call); diff != "" {
			t.Errorf("%s: %s", call.Tool, diff)
		}
	}
}

// The store and the histories of runs in flight hold these numbers.
func TestEachEventOfARunKeepsItsCallsIndex(t *testing.T) {
	t.Parallel()
	for event, index := range map[agent.HookEvent]int{
		agent.HookUserPromptSubmit: 0,
		agent.HookPreCompact:       2,
		agent.HookPostCompact:      4,
		agent.HookStop:             6,
		agent.HookSubagentStop:     8,
	} {
		calls := new(plan.Plan).HookCalls(hookSet(t, agent.Hook{Event: event}, agent.Hook{Event: event}), 3, event)
		if len(calls) != 1 || calls[0].Index != index || calls[0].Step != 3 || calls[0].Timeout < 2*time.Minute {
			t.Errorf("%s has the calls %+v", event, calls)
		}
	}
}

func TestHookForOneRoleIsNotCalledForAnother(t *testing.T) {
	t.Parallel()
	set := hookSet(t, agent.Hook{Event: agent.HookSubagentStop, Matcher: "auditor"})
	for role, want := range map[string]int{"auditor": 1, "writer": 0} {
		child := &plan.Plan{Role: role}
		if calls := child.HookCalls(set, 1, agent.HookSubagentStop); len(calls) != want {
			t.Errorf("the role %s has the calls %+v", role, calls)
		}
	}
}
