package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// compaction is the making of room for a turn.
type compaction struct {
	turn turn
	// The rest is as of the last move. crowded is the model that needs the room, and summarizer
	// the profile that writes its summaries.
	crowded, summarizer model
	shrinkage           prompt.Shrinkage
}

// Compact makes room in the context, by trimming old results and if need be by a summary. One
// that has been stored is not made again. The reply has at most a pause.
func (e *Engine) Compact(ctx context.Context, task Task, in wire.AskModelInput) (wire.AskModelOutput, error) {
	t, err := e.resumeTurn(ctx, task, in)
	if err != nil {
		return wire.AskModelOutput{}, err
	}
	c := &compaction{turn: t}
	return t.run.play(ctx, in, c.chooseMove, func(call paidCall) (next move, err error) {
		err = t.run.buy(ctx, call, nil, func(s *state, got bought) {
			if s.session.Head == call.head {
				next = c.keep(s, call.model, got)
			}
		})
		return next, err
	})
}

func (c *compaction) try() [2]int { return [2]int{c.turn.in.Step, c.turn.in.Compactions + 1} }

// done ends the compaction, whether or not it has made room. The next turn finds out.
func (c *compaction) done(s *state) move {
	s.run.Compacted = c.try()
	s.run.Patience.Summaries = 0
	return move{reply: &wire.AskModelOutput{}}
}

func (c *compaction) chooseMove(s *state) move {
	r, in := c.turn.run, c.turn.in
	if s.run.Compacted == c.try() || s.run.Step >= in.Step {
		return move{reply: &wire.AskModelOutput{}}
	}
	s.chargeLostCall()
	c.crowded = cmp.Or(r.models[s.run.Crowded], c.turn.own)
	c.summarizer = cmp.Or(r.models[c.crowded.SummaryModel], c.turn.own)
	writer, instead := r.pick(s, c.summarizer)
	if instead != nil {
		return *instead
	}
	for _, m := range []model{c.crowded, writer} {
		if m.NeedsLimits(m.window().Size) {
			return move{measure: &m}
		}
	}

	var err error
	c.shrinkage, err = prompt.Shrink(s.archived(r.request(s)), anchor(s.run), c.crowded.window(), writer.window(), in.Forced)
	switch {
	case errors.Is(err, prompt.ErrTaskTooLarge):
		return c.giveUp(s, store.BlameUnknown, err.Error())
	case err != nil:
		return c.giveUp(s, store.BlameConversation, err.Error())
	case c.shrinkage.Summary == nil:
		return c.apply(s, "")
	}
	if refusal := cmp.Or(policy.MayAsk(s.run.Left(r.plan.Limits)), r.mayPay(s, writer)); refusal != nil {
		return move{failure: refusal}
	}
	request := c.shrinkage.SummaryRequest(s.run.Patience.Summaries)
	return move{call: s.beginCall(writer, request, prompt.Measure(request, prompt.Anchor{}))}
}

func (c *compaction) giveUp(s *state, blame store.Blame, reason string) move {
	if next := c.turn.overflow(s, c.crowded, blame, reason); next.failure != nil {
		return next
	}
	return c.done(s)
}

// keep applies a summary, unless it is unfit to stand for the conversation.
func (c *compaction) keep(s *state, writer model, got bought) move {
	r := c.turn.run
	failure := cmp.Or(got.failure, filtered(got))
	switch {
	case failure == nil:
	case failure.Kind == provider.Overflow:
		return c.giveUp(s, store.BlameConversation, "the request for a summary was refused too: "+failure.Message)
	case failure.Kind == provider.BadContent || failure.Kind == provider.Rejected:
		return c.tryAgain(s, "was refused: "+failure.Message)
	default:
		r.noteFailure(s, c.summarizer, writer, *failure)
		return move{}
	}
	if _, troubled := s.run.Outage.Troubles[writer.name]; troubled || writer != c.summarizer {
		r.noteAnswer(s, c.summarizer, writer)
	}
	if got.reply.Finish != provider.Complete {
		return c.tryAgain(s, "was cut off")
	}
	return c.apply(s, got.reply.Message.Text)
}

func (c *compaction) tryAgain(s *state, problem string) move {
	if s.run.Patience.BadSummary() {
		return move{}
	}
	return c.giveUp(s, store.BlameUnknown, fmt.Sprintf("the context is full, and %d summaries were of no use; the last %s", s.run.Patience.Summaries, problem))
}

func (c *compaction) apply(s *state, summary string) move {
	messages, err := c.shrinkage.Apply(summary, s.session.Todo)
	if unfit, is := errors.AsType[prompt.UnfitSummary](err); is {
		return c.tryAgain(s, string(unfit))
	}
	how := "old tool results were trimmed"
	if c.shrinkage.Summary != nil {
		how = "the conversation was summarized"
	}
	// A guide that did not survive is shown again when it is next needed.
	s.session.Guides = slices.DeleteFunc(s.session.Guides, func(file string) bool { return !prompt.HasGuide(messages, file) })
	s.Append(&s.session, store.Entry{RunID: s.run.ID, Step: s.run.Step, Base: true, Summary: summary, Messages: messages})
	s.forgetCount()
	s.Emit(s.run, agent.EventCompacted, agent.EventData{Turn: c.turn.in.Step, Text: fmt.Sprintf("%s; %d messages remain", how, len(messages))})
	return c.done(s)
}

// forgetCount voids the provider's last count of the context.
func (s *state) forgetCount() {
	s.run.Counted = 0
	s.run.CountedMessages = 0
}

// archived keeps each sizeable result as an artifact, so that it can be read once it is trimmed.
func (s *state) archived(request chat.Request) chat.Request {
	request.Messages = slices.Clone(request.Messages)
	for i, message := range request.Messages {
		if message.Role == chat.Tool && message.Artifact == "" && len(message.Text) > 1<<10 {
			request.Messages[i].Artifact = s.PutArtifact(s.session.ID, []byte(message.Text))
		}
	}
	return request
}
