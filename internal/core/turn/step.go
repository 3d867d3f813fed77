package turn

import (
	"fmt"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// beginStep closes the last step, and returns an end for this one if the run may not go on.
func (t *turn) beginStep(s *run.State) *store.Step {
	last := s.Tx.LastStep(s.Run)
	s.Postpone(t.in.Unfinished)
	stuck := t.watchForCircles(s, last.Calls, s.CloseStep())
	s.ChargeLostCall()
	s.BeginHandoff()
	failure := policy.MayAsk(s.Run.Left(t.run.Plan.Limits))
	open := s.OpenInChildren()
	switch {
	case s.Run.Stopping, s.Tx.AncestorEnded(s.Run):
		failure = run.ErrStopping
	case len(open) > 0:
		failure = agent.Errorf(agent.CodeEffectUnknown, "child %s ended with the outcome of %s unknown", open[0].RunID, open[0].Tool)
	case stuck:
		failure = agent.Errorf(agent.CodeNoProgress, "the model keeps calling %s with the same arguments and the same result", last.Calls[0].Name)
	case failure != nil && t.in.Lending && policy.MayAsk(t.unspent(s)) == nil:
		return &store.Step{Reply: wire.AskModelOutput{AwaitsBudget: true}}
	}
	if failure == nil {
		return nil
	}
	return &store.Step{Failure: failure}
}

// unspent is what is left of the budget together with what the children may give back.
func (t *turn) unspent(s *run.State) policy.Amounts {
	return t.run.Plan.Limits.Less(policy.Spent(s.Run.Usage, s.Run.Turns))
}

// watchForCircles warns a model that repeats itself, and reports when warnings have not helped.
func (t *turn) watchForCircles(s *run.State, calls []chat.Call, results []chat.Message) (stuck bool) {
	var round strings.Builder
	for i, result := range results {
		call := calls[i]
		if spec, offered := t.run.Plan.Spec(call.Name); !offered || !spec.Traits.Polls {
			fmt.Fprintf(&round, "%q%q%s%v", call.Name, call.Arguments, text.Digest(result.Text), result.Media)
		}
	}
	if round.Len() == 0 {
		return false
	}
	warn, stuck := s.Run.Patience.Saw(text.Digest(round.String()))
	if warn && !stuck {
		s.Remark(fmt.Sprint("circles ", s.Run.Step), chat.Repetitive, "You have made the same call several times and got the same result. Try something else, or give your answer.")
		s.CloseStep()
	}
	return stuck
}
