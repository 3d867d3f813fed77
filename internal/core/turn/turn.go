// Package turn asks the model: it buys a reply once, waits out outages, falls back on other models,
// makes room in the context, and decides which of a reply's calls go ahead.
package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/presence"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/relay"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/stops"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// Asker takes the turns of one worker's runs.
type Asker struct {
	Runs     *run.Keeper
	Models   *profile.Set
	Hooks    *hook.Set
	Cluster  task.Cluster
	Presence *presence.Presence
	Stops    *stops.Watcher
	Relay    *relay.Relay
	// Previews is set if replies are shown in Temporal's histories.
	Previews bool
	// Life ends when the worker stops, and with it the model calls under way.
	Life    context.Context
	Metrics *telemetry.Metrics
	Log     *zap.Logger

	// playing has a channel for each execution for which a turn is being taken, which is closed at its end.
	playing sync.Map
}

// turn is the asking for one step's reply, or for room for it.
type turn struct {
	asker *Asker
	run   *run.Run
	in    wire.AskModelInput
	// ahead is nil unless the turn was sent along with calls.
	ahead *relay.Turn
	// entered is set if a call that the turn was sent with has just entered the run on this worker.
	entered bool
	// own is the run's profile. A fallback may answer for it.
	own profile.Model
	// slot is the profile of which the turn holds a slot, if any.
	slot *profile.Model
	// queuedFor is how long it has waited for slots.
	queuedFor time.Duration
	// givenUp is the number of another worker's model call that is no longer waited for.
	givenUp int
}

// load returns a turn that has yet to enter its run.
func (a *Asker) load(ctx context.Context, t task.Task, in wire.AskModelInput) (*turn, error) {
	r, err := a.Runs.Load(ctx, t, in.Ref)
	if err == nil {
		err = r.UsePlanAt(ctx, in.Step)
	}
	if err != nil {
		return nil, err
	}
	own, err := a.Models.Pinned(r.Plan.Model)
	return &turn{asker: a, run: r, in: in, own: own}, err
}

// AskModel returns a step's reply: the stored one if there is one, and otherwise the model's.
func (a *Asker) AskModel(ctx context.Context, served task.Task, in wire.AskModelInput) (wire.AskModelOutput, error) {
	var ahead *relay.Turn
	if in.Ahead != nil {
		ahead = a.Relay.BeginTurn(served.Execution, sentWith(in))
		defer ahead.End()
	}
	t, err := a.load(ctx, served, in)
	if err != nil {
		return wire.AskModelOutput{}, err
	}
	t.ahead = ahead
	if in.Ahead != nil && !t.awaitCalls(ctx) {
		return wire.AskModelOutput{NotReady: true}, nil
	}
	out, err := t.play(ctx, t.chooseMove, t.buyReply)
	out.QueuedFor = t.queuedFor
	if reason, failed := errors.AsType[*agent.Error](err); failed && len(in.Unfinished) > 0 && policy.IsAboutAReply(reason.Code) {
		// The workflow asks again when the calls have ended, and the model may have recovered by then.
		return out, cmp.Or(t.run.Update(ctx, func(s *run.State) { s.Run.Outage = policy.Outage{} }), err)
	}
	return out, err
}

func (t *turn) chooseMove(s *run.State) move {
	t.run.Receive(s, t.in.Inbox)
	if step, stored := s.Tx.FindStep(t.run.Key, t.in.Step); stored {
		return endWith(s, step)
	}
	if t.in.Ahead != nil && !t.isReady(s) {
		return move{reply: &wire.AskModelOutput{NotReady: true}}
	}
	if t.isBeingBought(s) {
		return move{await: true}
	}
	if step := t.beginStep(s); step != nil {
		return endWith(s, *step)
	}
	m, instead := t.pick(s, t.own)
	if instead != nil {
		return unlessWorthATrial(s, *instead)
	}
	if m != t.own {
		if unseen := m.CheckFiles(t.run.Plan.Request); unseen != nil {
			t.noteFailure(s, t.own, m, provider.Error{Kind: provider.Rejected, Message: unseen.Error()})
			return move{}
		}
	}
	if refusal := t.mayPay(s, m); refusal != nil {
		return move{failure: refusal}
	}
	if instead := t.takeSlot(s, t.own, m); instead != nil {
		return *instead
	}
	request := t.request(s)
	if s.Run.Trial {
		request.Messages = t.freshMessages(s)
	}
	size := prompt.Measure(request, anchor(s.Run))
	if m.NeedsLimits(size) {
		return move{measure: &m}
	}
	if warning := m.Warning(); warning != "" && !slices.Contains(t.run.Plan.Warnings, warning) {
		s.Warn(warning)
	}
	window := m.Window()
	limit := window.Limit()
	if s.Run.CompactionBlocked == t.in.Step {
		limit = window.Size // the room that is kept for the reply may not all be needed
	}
	if size > limit {
		return t.askForRoom(s, m, false, fmt.Sprintf("about %d tokens, in a window of %d", size, window.Size))
	}
	return move{call: t.beginCall(s, m, request, size)}
}

// askForRoom has the context compacted for m, unless that has been tried enough.
func (t *turn) askForRoom(s *run.State, m profile.Model, forced bool, detail string) move {
	if t.in.Compactions >= plan.MaxCompactions && s.Run.CompactionBlocked == t.in.Step {
		return t.overflow(s, m, store.BlameHook, "the context is full, and a hook blocks its compaction: "+detail)
	}
	if t.in.Compactions >= plan.MaxCompactions || s.Run.Trial {
		return t.overflow(s, m, store.BlameConversation, fmt.Sprintf("the context is still too large after %d compactions: %s", t.in.Compactions, detail))
	}
	s.Run.Crowded = m.Name
	return move{reply: &wire.AskModelOutput{Full: true, Forced: forced, Usage: s.Run.Usage}}
}

// overflow gives up on making the conversation fit m. If that is a fallback, the run goes on.
func (t *turn) overflow(s *run.State, m profile.Model, blame store.Blame, reason string) move {
	if m != t.own {
		t.noteFailure(s, t.own, m, provider.Error{Kind: provider.Overflow, Message: reason})
		return move{}
	}
	s.Run.Blame = blame
	return unlessWorthATrial(s, move{failure: agent.Errorf(agent.CodeContextOverflow, "model %s: %s", m.Model, reason)})
}

// buyReply calls the model and stores its reply, unless another attempt has stored one first.
func (t *turn) buyReply(ctx context.Context, call paidCall) (move, error) {
	var overflow *provider.Error
	next, err := t.buy(ctx, call, true, func(s *run.State, got bought) (next move) {
		overflow = nil // that of a try which did not commit
		stored, beaten := s.Tx.FindStep(t.run.Key, t.in.Step)
		failure := got.refusal()
		switch {
		case beaten:
			next = endWith(s, stored)
		case s.Session.Head != call.head: // The reply is to a conversation that has moved on.
		case failure == nil:
			noteAnswer(s, t.own, call.model)
			t.endTrial(s)
			next = endWith(s, t.recordReply(s, call, got))
			t.hint(s, next.reply)
			if t.asker.Previews {
				next.reply.Preview = wire.PreviewReply(got.reply.Message.Text)
			}
			t.run.Context(s) // the next turn then has nothing to read
		case failure.Kind == provider.Overflow:
			noteUnanswered(s, call, got)
			overflow = failure
		default:
			noteUnanswered(s, call, got)
			t.noteFailure(s, t.own, call.model, *failure)
			if call.model == t.own {
				s.Run.Blame = blameFor(failure.Kind)
			}
		}
		return next
	})
	if err != nil || overflow == nil {
		return next, err
	}
	return t.afterOverflow(ctx, call.model, overflow)
}

// afterOverflow compacts nothing if the window was only assumed, and the endpoint knows better:
// it may be the output limit alone that was too much.
func (t *turn) afterOverflow(ctx context.Context, m profile.Model, overflow *provider.Error) (move, error) {
	assumed := m.Limits()
	t.askLimits(ctx, m)
	if m.Limits() != assumed {
		return move{}, nil
	}
	var next move
	err := t.run.Update(ctx, func(s *run.State) { next = t.askForRoom(s, m, true, overflow.Message) })
	return next, err
}

func (t *turn) askLimits(ctx context.Context, m profile.Model) {
	t.asker.Models.AskLimits(ctx, t.run.Plan.Request.Scope, m)
}

// request is what the model is shown. Only a compaction or a tool search changes its beginning.
func (t *turn) request(s *run.State) chat.Request {
	request := t.run.Plan.Preamble(s.Run.Revealed)
	request.Messages = prompt.LimitFiles(t.run.Context(s))
	request.CacheKey = cacheKey(t.run.Store.ID, s.Session.ID)
	return request
}

func anchor(record store.Run) prompt.Anchor {
	return prompt.Anchor{Messages: record.CountedMessages, Tokens: record.Counted}
}
