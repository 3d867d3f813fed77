package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
)

// An async hook outlasts the call that fires it, and may still act. So that call only notes it in the
// store, and hands the workflow a further call, which runs it through the journal like any other hook.

// firstAsyncIndex lies past the index of every event's call.
const firstAsyncIndex = 1000

// queue notes that an async hook has been fired.
func (a *attempt) queue(ctx context.Context, h hook.Hook, in agent.HookInput) error {
	if a.vetting {
		return nil
	}
	return a.run.Update(ctx, func(s *run.State) {
		a.stored.Async = s.Tx.QueueHook(a.run.Key, a.call, store.AsyncHook{Name: h.Name, Timeout: h.Timeout, Input: in})
	})
}

// asyncCall returns the call that runs the hooks which this one has queued, or nil.
func (a *attempt) asyncCall() *wire.Call {
	if len(a.stored.Async) == 0 {
		return nil
	}
	call := &wire.Call{
		Step:        a.call.Step,
		Kind:        wire.KindHook,
		Index:       firstAsyncIndex + 2*a.call.Index,
		Tool:        "async hooks",
		Class:       agent.ClassEffect,
		InWorkspace: a.run.Plan.Root != "",
		Summary:     "async hooks: " + a.call.Tool,
		AsyncOf:     a.id,
	}
	if a.call.Kind == wire.KindHook {
		call.Index++ // events and tools count their calls apart
	}
	for _, queued := range a.stored.Async {
		call.Timeout += queued.Timeout + plan.HookSlack
	}
	return call
}

// runAsync is that call. What the hooks were about is over, so they can only add context.
func (a *attempt) runAsync(ctx context.Context) (tools.Result, error) {
	fired, err := store.GetOne(ctx, a.run.Store, func(tx *store.Tx) store.Call { return tx.Call(a.call.AsyncOf) })
	if err != nil {
		return tools.Result{}, err
	}
	for _, queued := range fired.Async {
		if err := a.runQueued(ctx, queued); err != nil {
			return a.refuse(ctx, err)
		}
	}
	if len(a.additions) > 0 {
		if err := a.run.Tell(ctx, a.id, a.run.Redact(strings.Join(a.additions, "\n\n"))); err != nil {
			return tools.Result{}, err
		}
	}
	return a.answer(ctx, tools.Result{Harmless: proof.NothingHappened(proof.ReadsOnly)})
}

func (a *attempt) runQueued(ctx context.Context, queued store.AsyncHook) error {
	in := queued.Input
	for _, h := range a.run.Plan.Hooks(a.dispatcher.Hooks, in.Event, cmp.Or(in.Tool, in.Role)) {
		if h.Name != queued.Name {
			continue
		}
		result, err := a.runHook(ctx, h, in)
		if err != nil {
			return err
		}
		// Context would send a model that has stopped back to work, each time that it stops.
		stopped := in.Event == agent.HookStop || in.Event == agent.HookSubagentStop
		var out agent.HookOutput
		if !stopped && json.Unmarshal([]byte(result.Text), &out) == nil && out.Context != "" {
			a.additions = append(a.additions, out.Context)
		}
	}
	return nil
}
