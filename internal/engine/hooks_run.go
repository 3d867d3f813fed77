package engine

import (
	"context"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
)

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
	// A hook that acts is an effect of its own.
	result := tools.Result{Harmless: proof.NothingHappened(proof.ReadsOnly)}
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
