package turn

import (
	"context"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/relay"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// Most of a quick round's time goes to its two trips through Temporal. So the workflow may send a turn
// along with the last calls of the step before. The turn waits for their results, and steps back if
// there is anything more for the workflow to do.

// hint tells the workflow which of its next activities it can save. It is not stored with the step, since
// it holds only now.
func (t *turn) hint(s *run.State, reply *wire.AskModelOutput) {
	if reply.Aside {
		return
	}
	if batches := policy.Batches(reply.Calls); len(batches) > 0 {
		reply.Quick = !reply.Final && !slices.ContainsFunc(batches[len(batches)-1], t.mayTakeLong)
		reply.Alone = reply.Quick && t.run.Plan.Host != "" && t.asker.Presence.Alone()
		return
	}
	reply.Concluded = reply.Final && t.run.Plan.TakesAnyAnswer(t.asker.Hooks) && len(s.Tx.Untold(t.run.Key)) == 0
}

func (t *turn) mayTakeLong(call wire.Call) bool {
	p := t.run.Plan
	spec, offered := p.Spec(call.Tool)
	traits := spec.Traits
	hooked := len(p.Hooks(t.asker.Hooks, agent.HookPostToolUse, call.Tool))+len(p.Hooks(t.asker.Hooks, agent.HookPostToolUseFailure, call.Tool)) > 0
	return !offered || spec.External || call.Hooked || hooked || traits.Command || traits.Team || traits.Steers || traits.Polls || t.asker.Relay.IsSlow(call.Tool)
}

// sentWith returns the ids of the calls that a turn was sent along with.
func sentWith(in wire.AskModelInput) []string {
	ids := make([]string, in.Ahead.Count)
	for i := range ids {
		ids[i] = wire.Call{Step: in.Step - 1, Kind: wire.KindTool, Index: in.Ahead.First + i}.ID(in.Ref.Key)
	}
	return ids
}

// awaitCalls reports whether the calls that the turn was sent with have ended, and need nothing more.
func (t *turn) awaitCalls(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, relay.Patience)
	defer cancel()
	for _, id := range sentWith(t.in) {
		if !t.awaitCall(ctx, id) {
			return false
		}
	}
	return true
}

func (t *turn) awaitCall(ctx context.Context, id string) bool {
	call := t.asker.Relay.Call(t.run.Task.Execution, id)
	for pause := 10 * time.Millisecond; ; pause += pause / 4 {
		select {
		case <-call.Ended:
			t.entered = call.Plain
			return call.Plain
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
		if call.Here.Load() {
			continue
		}
		answered, err := store.GetOne(ctx, t.run.Store, func(tx *store.Tx) bool { return tx.Call(id).Result != nil })
		if err != nil || answered && !call.Here.Load() {
			// In a workspace, the other worker may have more to tell the model once it has the result.
			return err == nil && !t.run.Plan.HasWorkspace()
		}
	}
}

// isReady reports whether the store has a plain result for every call of the last step, and no message
// that the workflow has yet to pass on. The turn's mark then vouches for those results.
func (t *turn) isReady(s *run.State) bool {
	if s.Run.Step != t.in.Step-1 || len(s.Tx.Held(s.Run.Key)) > 0 {
		return false
	}
	calls := s.Tx.LastStep(s.Run).Reply.Calls
	for _, call := range calls {
		s.Tx.Expect(store.CallOf(call.ID(s.Run.Key)))
	}
	return !slices.ContainsFunc(calls, func(call wire.Call) bool {
		record := s.Tx.Call(call.ID(s.Run.Key))
		result := record.Result
		return result == nil || record.Fenced > 0 || result.Fatal != nil || result.Follow != nil || result.Order != nil
	})
}
