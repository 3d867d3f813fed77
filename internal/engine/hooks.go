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
	"github.com/reckon/reckon/internal/effect"
	"github.com/reckon/reckon/internal/hook"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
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
			failure = fmt.Errorf("hook %s gave no answer: %s", h.Label, result.Text)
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
			result = effect.Failure(err)
		}
		return result, ctx.Err()
	}
	id := fmt.Sprintf("%s.%s.%s", c.id, in.Event, h.Name)
	if e, closed := c.closedEffect(id); closed {
		return effect.Result(e), nil
	}
	result, err := c.journal.Do(ctx, effect.Attempt{
		Owner: c.owner(), ID: id, Call: c.Call, Number: c.Attempt, Tool: fmt.Sprintf("hook %s (%s)", in.Event, h.Label),
		Class: agent.ClassEffect, Arguments: in.Arguments, Action: tools.Action{Timeout: h.Timeout + hookSlack, Do: do},
	})
	return result, err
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

// gate lets hooks deny a call, ask about it or rewrite it. None can allow what was not allowed.
func (c *call) gate(ctx context.Context, tool entry, judged policy.Judgement) (policy.Judgement, error) {
	var asked *policy.Judgement
	err := c.fire(ctx, agent.HookInput{Event: agent.HookPreToolUse, Tool: tool.Name}, func(out agent.HookOutput, failure error) (err error) {
		if out.Permission == agent.HookAsk {
			asked = &policy.Judgement{Permit: policy.Ask, Reason: cmp.Or(out.Reason, "a hook asks for approval")}
		}
		if err = veto(out, failure); err == nil && out.UpdatedInput != nil {
			c.arguments = out.UpdatedInput
			c.context = append(c.context, "A hook changed the call's arguments to: "+string(c.arguments))
			judged, err = c.judge(ctx, tool)
		}
		return err
	})
	return *cmp.Or(asked, &judged), err
}

func (c *call) screenRequest(ctx context.Context) error {
	return c.fire(ctx, agent.HookInput{Event: agent.HookPermissionRequest, Tool: c.Call.Tool}, veto)
}

// review lets hooks add to the result of a call that was made.
func (c *call) review(ctx context.Context, result tools.Result) (tools.Result, error) {
	if c.Call.Kind != wire.KindTool {
		return result, nil
	}
	event := agent.HookPostToolUse
	if result.Failed {
		event = agent.HookPostToolUseFailure
	}
	if len(c.context) == 0 && len(c.matching(event, c.Call.Tool)) == 0 {
		return result, nil
	}
	err := c.fire(ctx, agent.HookInput{Event: event, Tool: c.Call.Tool, Response: result.Text}, func(out agent.HookOutput, _ error) error {
		result.Text = cmp.Or(out.UpdatedOutput, result.Text)
		if out.Block {
			c.context = append(c.context, "The call was made, and a hook objects to it: "+out.Reason)
		}
		return nil
	})
	if stop, stopped := errors.AsType[*agent.Error](err); stopped {
		result.Fatal = stop
	} else if err != nil {
		return result, err
	}
	result.Text, c.stored.Reviewed = strings.Join(append([]string{result.Text}, c.context...), "\n\n"), true
	return c.answer(ctx, result, true)
}

// fireEvent is a call of KindHook. Its result is Failed if a hook objects to the model's stop.
func (c *call) fireEvent(ctx context.Context) (tools.Result, error) {
	in := agent.HookInput{Event: agent.HookEvent(c.Call.Tool), Response: c.record.Result.Text, StopHookActive: c.record.Patience.Objections[objectionHook] > 0}
	switch in.Event {
	case agent.HookUserPromptSubmit:
		in.Prompt = c.plan.Request.Prompt
	case agent.HookPostCompact:
		entries, err := store.Get(ctx, c.Store, func(tx *store.Tx) []store.Entry { return tx.Entries(c.session.ID, c.session.Head, "") })
		if err != nil || len(entries) == 0 {
			return tools.Result{}, err
		}
		in.Response = entries[0].Summary
	}
	result := tools.Result{Harmless: true}
	err := c.fire(ctx, in, func(out agent.HookOutput, failure error) error {
		if refusal := veto(out, failure); refusal != nil && in.Event == agent.HookUserPromptSubmit {
			return agent.Errorf(agent.CodeHookBlocked, "the prompt was %v", refusal)
		}
		if out.Block {
			result.Failed, result.Text = true, result.Text+out.Reason+"\n"
		}
		return nil
	})
	if err != nil {
		return c.refuse(ctx, err)
	}
	if added := strings.Join(c.context, "\n\n"); in.Event == agent.HookStop || in.Event == agent.HookSubagentStop {
		result.Text += added
	} else if added != "" {
		if err := c.change(ctx, func(s *state) error { s.tell(c.id, c.Redact(added)); return nil }); err != nil {
			return result, err
		}
	}
	return c.answer(ctx, result, false)
}
