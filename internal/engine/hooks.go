package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
)

// hookSlack covers the time that a hook may take to return after its deadline.
const hookSlack = 3 * time.Second

var (
	toolEvents = []agent.HookEvent{agent.HookPreToolUse, agent.HookPermissionRequest, agent.HookPostToolUse, agent.HookPostToolUseFailure}
	// runEvents are calls of their own. An event's position here is part of its call's identity.
	runEvents = []agent.HookEvent{agent.HookUserPromptSubmit, agent.HookPreCompact, agent.HookPostCompact, agent.HookStop, agent.HookSubagentStop}
)

func (r *run) hasHooks(event agent.HookEvent) bool {
	return !r.plan.Request.Hermetic && r.hooks.Has(event)
}

func (r *run) matching(event agent.HookEvent, name string) []hook.Hook {
	if !r.hasHooks(event) {
		return nil
	}
	return r.hooks.Matching(event, name)
}

// allowForHooks gives a call the time that its hooks need, and sends it where they can see the
// workspace.
func (r *run) allowForHooks(call *wire.Call) {
	for _, event := range toolEvents {
		for _, h := range r.matching(event, call.Tool) {
			call.Timeout += h.Timeout + hookSlack
			call.Hooked = call.Hooked || !h.ReadOnly
			call.InWorkspace = call.InWorkspace || r.plan.Root != ""
		}
	}
}

// hookCalls returns the call that fires an event, or none if no hook waits for it.
func (r *run) hookCalls(step int, event agent.HookEvent) []wire.Call {
	call := wire.Call{
		Step: step, Kind: wire.KindHook, Index: maxCompactions * slices.Index(runEvents, event), Tool: string(event),
		Class: agent.ClassEffect, InWorkspace: r.plan.Root != "", Summary: "hook: " + string(event),
	}
	for _, h := range r.matching(event, r.plan.Role) {
		call.Timeout += h.Timeout + hookSlack
	}
	if call.Timeout == 0 {
		return nil
	}
	return []wire.Call{call}
}

// fire runs an event's hooks in order, each at most once unless it is read-only, and passes
// each answer to heed. A hook that gave no answer passes its failure instead.
func (c *call) fire(ctx context.Context, in agent.HookInput, heed func(agent.HookOutput, error) error) error {
	request := c.plan.Request
	in.RunID, in.Scope, in.Metadata, in.Dir, in.Plan, in.Role = c.record.ID, request.Scope, request.Metadata, c.plan.Root, c.record.Planning, c.plan.Role
	for _, h := range c.matching(in.Event, cmp.Or(in.Tool, in.Role)) {
		if in.Tool != "" {
			in.Arguments, in.Key = c.arguments, c.id
		}
		result, err := c.runHook(ctx, h, in)
		if err != nil {
			return err
		}
		var out agent.HookOutput
		var failure error
		if result.Failed || json.Unmarshal([]byte(result.Text), &out) != nil {
			failure = fmt.Errorf("hook %s gave no answer: %s", h.Label, strings.TrimPrefix(result.Text, "Error: "))
		}
		if out.Stop {
			return agent.Errorf(agent.CodeHookBlocked, "hook %s stopped the run: %s", h.Label, out.Reason)
		}
		if out.Context != "" {
			c.context = append(c.context, out.Context)
		}
		if err := heed(out, failure); err != nil {
			return err
		}
	}
	return nil
}

// runHook returns a hook's answer as JSON, from the journal if it has given one before.
func (c *call) runHook(ctx context.Context, h hook.Hook, in agent.HookInput) (tools.Result, error) {
	do := func(ctx context.Context) (tools.Result, error) {
		out, err := h.Run(ctx, in)
		if err != nil {
			return tools.Result{}, err
		}
		encoded, err := json.Marshal(out)
		if err != nil {
			err = fmt.Errorf("%w: %w", agent.ErrFailed, err)
		}
		return tools.Result{Text: string(encoded)}, err
	}
	if h.ReadOnly {
		result, err := do(ctx)
		if err != nil {
			result = effect.Failure(err, proof.ReadsOnly)
		}
		return c.journal.Clean(result), ctx.Err()
	}
	id := fmt.Sprintf("%s.%s.%s", c.id, in.Event, h.Name)
	if e, closed := c.closedEffect(id); closed && e.Decision != nil {
		// The verdict is on what the hook did. Told as it stands, it would read as one on the call.
		return tools.Result{Text: "it was lost while it ran", Failed: true}, nil
	} else if closed {
		return effect.Result(e), nil
	}
	return c.journal.Do(ctx, effect.Attempt{
		Owner: c.owner(), ID: id, Call: c.Call, Number: c.Attempt, Tool: fmt.Sprintf("hook %s (%s)", in.Event, h.Label),
		Class: agent.ClassEffect, Arguments: in.Arguments, Action: tools.Action{Timeout: h.Timeout + hookSlack, Do: do},
	})
}

// veto turns a gate's failure or refusal into the call's.
func veto(out agent.HookOutput, failure error) error {
	if failure != nil {
		return fmt.Errorf("denied: %w", failure)
	}
	if out.Block || out.Permission == agent.HookDeny {
		return errors.New("denied by a hook: " + cmp.Or(out.Reason, "it gave no reason"))
	}
	return nil
}
