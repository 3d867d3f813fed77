package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

const maxCompactions = 2

// turn is the asking for one step's reply, or for room for it.
type turn struct {
	run *run
	in  wire.AskModelInput
	// own is the run's profile. A fallback may answer for it.
	own model
}

func (e *Engine) resumeTurn(ctx context.Context, task Task, in wire.AskModelInput) (turn, error) {
	r, err := e.enter(ctx, task, in.Ref)
	if err != nil {
		return turn{}, err
	}
	own, err := r.model(r.plan.Model)
	return turn{r, in, own}, err
}

// AskModel returns a step's reply: the stored one if there is one, and otherwise the model's.
func (e *Engine) AskModel(ctx context.Context, task Task, in wire.AskModelInput) (wire.AskModelOutput, error) {
	t, err := e.resumeTurn(ctx, task, in)
	if err != nil {
		return wire.AskModelOutput{}, err
	}
	return t.run.play(ctx, in, t.chooseMove, func(call paidCall) (move, error) { return t.buyReply(ctx, call) })
}

func settled(step store.Step) move { return move{reply: &step.Reply, failure: step.Failure} }

func (t turn) chooseMove(s *state) move {
	r := t.run
	r.receive(s, t.in.Inbox)
	if step, stored := s.Step(r.key, t.in.Step); stored {
		return settled(step)
	}
	if step := r.beginStep(s, t.in.Lending); step != nil {
		return settled(*step)
	}
	m, instead := r.pick(s, t.own)
	if instead != nil {
		return s.unlessWorthATrial(*instead)
	}
	if m != t.own {
		if unseen := m.checkFiles(r.plan.Request); unseen != nil {
			r.noteFailure(s, t.own, m, provider.Error{Kind: provider.Rejected, Message: unseen.Error()})
			return move{}
		}
	}
	if refusal := r.mayPay(s, m); refusal != nil {
		return move{failure: refusal}
	}

	request := r.request(s)
	if s.run.Trial {
		request.Messages = r.freshMessages(s)
	}
	size := prompt.Measure(request, anchor(s.run))
	if m.NeedsLimits(size) {
		return move{measure: &m}
	}
	if warning := m.Warning(); warning != "" && !slices.Contains(r.plan.Warnings, warning) {
		s.warn(warning)
	}
	if window := m.window(); size > window.Limit() {
		return t.askForRoom(s, m, false, fmt.Sprintf("about %d tokens, in a window of %d", size, window.Size))
	}
	return move{call: s.beginCall(m, request, size)}
}

// askForRoom has the context compacted for m, unless that has been tried enough.
func (t turn) askForRoom(s *state, m model, forced bool, detail string) move {
	if t.in.Compactions >= maxCompactions || s.run.Trial {
		return t.overflow(s, m, store.BlameConversation, fmt.Sprintf("the context is still too large after %d compactions: %s", t.in.Compactions, detail))
	}
	s.run.Crowded = m.name
	return move{reply: &wire.AskModelOutput{Full: true, Forced: forced, Usage: s.run.Usage}}
}

// overflow gives up on making the conversation fit m. If that is a fallback, the run goes on.
func (t turn) overflow(s *state, m model, blame store.Blame, reason string) move {
	if m != t.own {
		t.run.noteFailure(s, t.own, m, provider.Error{Kind: provider.Overflow, Message: reason})
		return move{}
	}
	s.run.Blame = blame
	return s.unlessWorthATrial(move{failure: agent.Errorf(agent.CodeContextOverflow, "model %s: %s", m.Model, reason)})
}

// buyReply calls the model and stores its reply, unless another attempt has stored one first.
func (t turn) buyReply(ctx context.Context, call paidCall) (next move, err error) {
	r := t.run
	var overflow *provider.Error
	err = r.buy(ctx, call, r.liveText(wire.Live{Turn: t.in.Step, Attempt: call.number}), func(s *state, got bought) {
		stored, beaten := s.Step(r.key, t.in.Step)
		failure := cmp.Or(got.failure, filtered(got))
		switch {
		case beaten:
			next = settled(stored)
		case s.session.Head != call.head: // The reply is to a conversation that has moved on.
		case failure == nil:
			r.noteAnswer(s, t.own, call.model)
			r.endTrial(s)
			next = settled(r.recordReply(s, t.in.Step, call, got))
		case failure.Kind == provider.Overflow:
			overflow = failure
		default:
			r.noteFailure(s, t.own, call.model, *failure)
			if call.model == t.own {
				s.run.Blame = blameFor(failure.Kind)
			}
		}
	})
	if err != nil || overflow == nil {
		return next, err
	}
	return t.afterOverflow(ctx, call.model, overflow)
}

// afterOverflow compacts nothing if the window was only assumed, and the endpoint knows better:
// it may be the output limit alone that was too much.
func (t turn) afterOverflow(ctx context.Context, m model, overflow *provider.Error) (next move, err error) {
	assumed := m.Limits()
	t.run.askLimits(ctx, m)
	if m.Limits() != assumed {
		return move{}, nil
	}
	err = t.run.change(ctx, func(s *state) error {
		next = t.askForRoom(s, m, true, overflow.Message)
		return nil
	})
	return next, err
}

// filtered returns a reply that the provider's policy has stopped as the refusal that it is.
func filtered(got bought) *provider.Error {
	if got.reply.Finish != provider.Filtered {
		return nil
	}
	message := "the provider's content filter stopped the reply"
	if why := text.Line(got.reply.Message.Text, 1000); why != "" {
		message += ": " + why
	}
	return &provider.Error{Kind: provider.BadContent, Message: message}
}

// beginStep closes the last step, and returns an end for this one if the run may not go on.
func (r *run) beginStep(s *state, lending bool) *store.Step {
	last, _ := s.Step(r.key, s.run.Step)
	stuck := s.watchForCircles(last.Calls, s.closeStep())
	s.chargeLostCall()
	failure := policy.MayAsk(s.run.Left(r.plan.Limits))
	switch open := s.openInChildren(); {
	case s.run.Stopping, s.AncestorEnded(s.run):
		failure = errStopping
	case len(open) > 0:
		failure = agent.Errorf(agent.CodeEffectUnknown, "child %s ended with the outcome of %s unknown", open[0].RunID, open[0].Tool)
	case stuck:
		failure = agent.Errorf(agent.CodeNoProgress, "the model keeps calling %s with the same arguments and the same result", last.Calls[0].Name)
	case failure != nil && lending && policy.MayAsk(r.unspent(s)) == nil:
		return &store.Step{Reply: wire.AskModelOutput{AwaitsBudget: true, Usage: s.run.Usage}}
	}
	if failure == nil {
		return nil
	}
	return &store.Step{Failure: failure}
}

// unspent is what is left of the budget together with what the children may give back.
func (r *run) unspent(s *state) policy.Amounts {
	return r.plan.Limits.Less(policy.Spent(s.run.Usage, s.run.Turns))
}

// watchForCircles warns a model that repeats itself, and reports when warnings have not helped.
func (s *state) watchForCircles(calls []chat.Call, results []chat.Message) (stuck bool) {
	var round strings.Builder
	for i, result := range results {
		if name := calls[i].Name; name != "job_output" && name != childResult { // asking again is how one waits
			fmt.Fprintf(&round, "%q%q%s%v", name, calls[i].Arguments, text.Digest(result.Text), result.Media)
		}
	}
	if round.Len() == 0 {
		return false
	}
	warn, stuck := s.run.Patience.Saw(text.Digest(round.String()))
	if warn && !stuck {
		s.tell(fmt.Sprint("circles ", s.run.Step), "You have made the same call several times and got the same result. Try something else, or give your answer.")
		s.closeStep()
	}
	return stuck
}

// request is what the model is shown. Only a compaction or a tool search changes its beginning.
func (r *run) request(s *state) chat.Request {
	known, _ := r.contexts.Get(s.session.ID)
	current := s.Context(s.session, known)
	if s.Err() == nil {
		r.contexts.Add(s.session.ID, current)
	}
	request := r.plan.preamble(s.run.Revealed)
	request.Messages = prompt.LimitFiles(current.Messages)
	request.CacheKey = text.Digest(r.Store.ID + s.session.ID)[:32]
	return request
}

// preamble is a request without its messages. revealed names the deferred tools that are shown.
func (p *plan) preamble(revealed []string) chat.Request {
	request := chat.Request{System: p.System}
	for _, spec := range p.Tools {
		if !slices.Contains(p.Deferred, spec.Name) || slices.Contains(revealed, spec.Name) {
			request.Tools = append(request.Tools, spec.Definition)
		}
	}
	return request
}

func anchor(run store.Run) prompt.Anchor {
	return prompt.Anchor{Messages: run.CountedMessages, Tokens: run.Counted}
}
