package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
)

// fire runs an event's hooks in order, each at most once unless it is read-only, and passes
// each answer to heed. A hook that gave no answer passes its failure instead.
func (a *attempt) fire(ctx context.Context, in agent.HookInput, heed func(agent.HookOutput, error) error) error {
	p := a.run.Plan
	in.RunID = a.record.ID
	in.Scope = p.Request.Scope
	in.Metadata = p.Request.Metadata
	in.Dir = p.Root
	in.Plan = a.record.Planning
	in.Role = p.Role
	for _, h := range p.Hooks(a.dispatcher.Hooks, in.Event, cmp.Or(in.Tool, in.Role)) {
		if a.skipsHook(h.ReadOnly) {
			continue
		}
		if in.Tool != "" {
			in.Arguments = a.arguments // the hook before may have rewritten them
			in.Key = a.id
		}
		if h.Async {
			if err := a.queue(ctx, h, in); err != nil {
				return err
			}
			continue
		}
		result, err := a.runHook(ctx, h, in)
		if err != nil {
			return err
		}
		if h.Unheeded {
			continue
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
			a.additions = append(a.additions, out.Context)
		}
		if err := heed(out, failure); err != nil {
			return err
		}
	}
	return nil
}

// runHook returns a hook's answer as JSON, from the journal if it has given one before.
func (a *attempt) runHook(ctx context.Context, h hook.Hook, in agent.HookInput) (tools.Result, error) {
	do := func(ctx context.Context) (tools.Result, error) {
		out, err := h.Run(ctx, in)
		if err != nil {
			return tools.Result{}, err
		}
		encoded, err := json.Marshal(out)
		if err != nil {
			return tools.Result{}, fmt.Errorf("%w: %w", agent.ErrFailed, err)
		}
		return tools.Result{Text: string(encoded), Whole: true}, nil
	}
	if h.ReadOnly {
		result, err := do(ctx)
		if err != nil {
			result = effect.Failure(err, proof.ReadsOnly)
		}
		return a.run.Clean(result), ctx.Err()
	}
	id := a.hookID(in.Event, h.Name)
	e, closed := a.closedEffect(id)
	if closed && e.Decision != nil {
		// The verdict is on what the hook did. Told as it stands, it would read as one on the call.
		return tools.Result{Text: "it was lost while it ran", Failed: true}, nil
	}
	if closed {
		return effect.Result(e), nil
	}
	return a.dispatcher.Journal.Do(ctx, effect.Attempt{
		Owner:     a.run.Owner(),
		ID:        id,
		Call:      a.call,
		Number:    a.number,
		Tool:      fmt.Sprintf("hook %s (%s)", in.Event, h.Label),
		Class:     agent.ClassEffect,
		Arguments: in.Arguments,
		Action:    tools.Action{Timeout: h.Timeout + plan.HookSlack, Do: do},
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

// fireEvent is a call of KindHook. Its result is Failed if a hook objects to the model's stop, or to a compaction.
func (a *attempt) fireEvent(ctx context.Context) (tools.Result, error) {
	in, err := a.eventInput(ctx)
	if err != nil {
		return tools.Result{}, err
	}
	// A hook that acts is an effect of its own.
	result := tools.Result{Harmless: proof.NothingHappened(proof.ReadsOnly)}
	if in.Event == agent.HookPostCompact && a.record.CompactionBlocked == a.call.Step {
		return a.answer(ctx, result)
	}
	err = a.fire(ctx, in, func(out agent.HookOutput, failure error) error {
		if refusal := veto(out, failure); refusal != nil && in.Event == agent.HookUserPromptSubmit {
			return agent.Errorf(agent.CodeHookBlocked, "the prompt was %v", refusal)
		}
		if out.Block && in.Event == agent.HookPostToolBatch {
			return agent.Errorf(agent.CodeHookBlocked, "a hook stopped the run after its calls: %s", out.Reason)
		}
		if out.Block {
			result.Failed = true
			result.Text += out.Reason + "\n"
		}
		return nil
	})
	if err == nil && in.Event == agent.HookPreCompact {
		err = a.ruleOnCompaction(ctx, result)
	}
	if err != nil {
		return a.refuse(ctx, err)
	}
	added := strings.Join(a.additions, "\n\n")
	switch {
	case in.Event == agent.HookStop || in.Event == agent.HookSubagentStop:
		result.Text += added
	case added != "":
		if err := a.run.Tell(ctx, a.id, a.run.Redact(added)); err != nil {
			return result, err
		}
	}
	return a.answer(ctx, result)
}

// ruleOnCompaction leaves the hooks' answer where the compaction and the next turn look for it.
func (a *attempt) ruleOnCompaction(ctx context.Context, answer tools.Result) error {
	return a.run.Update(ctx, func(s *run.State) {
		s.Run.CompactionBlocked = 0
		if answer.Failed {
			s.Run.CompactionBlocked = a.call.Step
			s.Warn("a hook blocked a compaction: " + text.Line(answer.Text, 500))
		}
	})
}

// batch returns the calls of the step's reply, with their results.
func (a *attempt) batch(tx *store.Tx) []agent.HookCall {
	var calls []agent.HookCall
	for i, made := range a.step.Calls {
		id := wire.Call{Step: a.call.Step, Kind: wire.KindTool, Index: i}.ID(a.run.Key)
		call := agent.HookCall{Tool: made.Name, Arguments: json.RawMessage(cmp.Or(strings.TrimSpace(made.Arguments), "{}")), Key: id}
		if !json.Valid(call.Arguments) {
			call.Arguments = plainjson.Must(made.Arguments)
		}
		if result := tx.Call(id).Result; result != nil {
			call.Response = tx.UncutText(a.session.ID, *result)
			call.Failed = result.Failed
		}
		calls = append(calls, call)
	}
	return calls
}

func (a *attempt) eventInput(ctx context.Context) (agent.HookInput, error) {
	in := agent.HookInput{
		Event:          agent.HookEvent(a.call.Tool),
		Response:       a.record.Result.Text,
		StopHookActive: a.record.Patience.Objections[plan.HookObjection] > 0,
	}
	switch in.Event {
	case agent.HookUserPromptSubmit:
		in.Prompt = a.run.Plan.Request.Prompt
	case agent.HookPostToolBatch:
		var err error
		in.Response = ""
		in.Calls, err = store.Get(ctx, a.run.Store, a.batch)
		return in, err
	case agent.HookPostCompact:
		entries, err := store.Get(ctx, a.run.Store, func(tx *store.Tx) []store.Entry { return tx.Entries(a.session.ID, a.session.Head, "") })
		if err != nil || len(entries) == 0 {
			return in, err
		}
		in.Response = entries[0].Summary
	}
	return in, nil
}
