package plan

import (
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// HookSlack covers the time that a hook may take to return after its deadline.
	HookSlack = 3 * time.Second
	// MaxCompactions is how often room is made for one step.
	MaxCompactions = 2
	// HookObjection is the name under which a run counts the answers that its hooks have sent back.
	HookObjection = "hook"
)

var (
	toolEvents = []agent.HookEvent{agent.HookPreToolUse, agent.HookPermissionRequest, agent.HookPostToolUse, agent.HookPostToolUseFailure}
	// runEvents are calls of their own. An event's position here is part of its call's identity.
	runEvents = []agent.HookEvent{
		agent.HookUserPromptSubmit, agent.HookPreCompact, agent.HookPostCompact, agent.HookStop, agent.HookSubagentStop, agent.HookPostToolBatch,
	}
)

// Hooks returns those of the worker's hooks that the run fires for an event, about a tool or a role.
func (p *Plan) Hooks(all *hook.Set, event agent.HookEvent, name string) []hook.Hook {
	if p.Request.Hermetic || !all.Has(event) {
		return nil
	}
	return all.Matching(event, name)
}

// AllowForHooks gives a call the time that its hooks need, and sends it where they can see the
// workspace.
func (p *Plan) AllowForHooks(all *hook.Set, call *wire.Call) {
	for _, event := range toolEvents {
		for _, h := range p.Hooks(all, event, call.Tool) {
			if h.Async {
				continue
			}
			call.Timeout += h.Timeout + HookSlack
			call.Hooked = call.Hooked || !h.ReadOnly
			call.InWorkspace = call.InWorkspace || p.Root != ""
		}
	}
}

// HookCalls returns the call that fires an event, or none if no hook waits for it.
func (p *Plan) HookCalls(all *hook.Set, step int, event agent.HookEvent) []wire.Call {
	hooks := p.Hooks(all, event, p.Role)
	if len(hooks) == 0 {
		return nil
	}
	call := wire.Call{
		Step:        step,
		Kind:        wire.KindHook,
		Index:       MaxCompactions * slices.Index(runEvents, event),
		Tool:        string(event),
		Class:       agent.ClassEffect,
		InWorkspace: p.Root != "",
		Summary:     "hook: " + string(event),
	}
	for _, h := range hooks {
		call.Timeout += h.Timeout + HookSlack
	}
	return []wire.Call{call}
}

// TakesAnyAnswer reports whether nothing stands between an answer and the run's success.
func (p *Plan) TakesAnyAnswer(all *hook.Set) bool {
	hooked := len(p.HookCalls(all, 0, agent.HookStop)) > 0 || all.HasAsync()
	return !hooked && !p.HasWorkspace() && p.Replay == nil && p.Parent == "" && len(p.Request.OutputSchema) == 0
}
