package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/chat"
	"github.com/reckon/reckon/internal/llm"
	"github.com/reckon/reckon/internal/prompt"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

const maxCompactions = 2

// AskModel returns a step's reply: the stored one if there is one, and otherwise the model's.
func (e *Engine) AskModel(ctx context.Context, task Task, in wire.Asking) (wire.Reply, error) {
	r, err := e.resume(ctx, task, in.Ref)
	if err != nil {
		return wire.Reply{}, err
	}
	m, err := r.model(r.plan.Model)
	if err != nil {
		return wire.Reply{}, err
	}
	var (
		settled *store.Step // the step's end, where that needs no call
		call    paidCall
	)
	err = r.change(ctx, func(s *state) error {
		r.receive(s, in.Inbox)
		if step, stored := s.Step(r.key, in.Step); stored {
			settled = &step
			return nil
		}
		if settled = r.beginStep(s, in.Lending); settled != nil {
			return nil
		}
		request := r.request(s)
		if size := prompt.Measure(request, anchor(s.run)); size > m.window().Limit() {
			settled = full(in, s.run.Usage, false, fmt.Sprintf("about %d tokens, in a window of %d", size, m.ContextWindow))
		} else {
			call = s.beginCall(m, request, size)
		}
		return nil
	})
	if err == nil && settled == nil {
		settled, err = r.buyReply(ctx, in, call)
	}
	if err != nil {
		return wire.Reply{}, err
	}
	if settled.Failure != nil {
		return wire.Reply{}, settled.Failure
	}
	return settled.Reply, nil
}

// beginStep closes the last step, and returns an end for this one if the run may not go on.
func (r *run) beginStep(s *state, lending bool) *store.Step {
	last, _ := s.Step(r.key, s.run.Step)
	stuck := s.watchForCircles(last.Calls, s.closeStep())
	s.chargeLostCall()
	failure := policy.MayAsk(s.run.Left(r.plan.Limits))
	switch open := s.openInChildren(); {
	case s.run.Stopping, s.Forsaken(s.run):
		failure = agent.Errorf(agent.CodeCanceled, "the run is stopping")
	case len(open) > 0:
		failure = agent.Errorf(agent.CodeEffectUnknown, "child %s ended with the outcome of %s unknown", open[0].RunID, open[0].Tool)
	case stuck:
		failure = agent.Errorf(agent.CodeNoProgress, "the model keeps calling %s with the same arguments and the same result", last.Calls[0].Name)
	case failure != nil && lending && policy.MayAsk(r.unspent(s)) == nil:
		return &store.Step{Reply: wire.Reply{Starved: true, Usage: s.run.Usage}}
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
			fmt.Fprintf(&round, "%q%q%s", name, calls[i].Arguments, text.Digest(result.Text))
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
	request := chat.Request{System: r.plan.System, Messages: current.Messages}
	for _, spec := range r.plan.Tools {
		if !slices.Contains(r.plan.Deferred, spec.Name) || slices.Contains(s.run.Revealed, spec.Name) {
			request.Tools = append(request.Tools, spec.Definition)
		}
	}
	return request
}

func anchor(run store.Run) prompt.Anchor {
	return prompt.Anchor{Messages: run.CountedMessages, Tokens: run.Counted}
}

// full ends a step with a request for room, or with a failure if that has been tried enough.
func full(in wire.Asking, usage agent.Usage, forced bool, detail string) *store.Step {
	if in.Compactions >= maxCompactions {
		return &store.Step{Failure: agent.Errorf(agent.CodeContextOverflow, "the context is still too large after %d compactions: %s", in.Compactions, detail)}
	}
	return &store.Step{Reply: wire.Reply{Full: true, Forced: forced, Usage: usage}}
}

// buyReply calls the model and stores its reply, unless another attempt has stored one first.
func (r *run) buyReply(ctx context.Context, in wire.Asking, call paidCall) (*store.Step, error) {
	var step store.Step
	err := r.buy(ctx, call, r.liveText(wire.Live{Turn: in.Step, Attempt: call.number}), func(s *state, reply llm.Reply) (stale bool) {
		stored, beaten := s.Step(r.key, in.Step)
		if beaten {
			step = stored
		} else if stale = s.session.Head != call.head; !stale {
			step = r.recordReply(s, in.Step, call, reply)
		}
		return stale
	})
	if failure, ok := errors.AsType[*llm.Error](err); ok && failure.Kind == llm.Overflow {
		record, _, err := r.record(ctx)
		return full(in, record.Usage, true, failure.Message), err
	}
	return &step, err
}
