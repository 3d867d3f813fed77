package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// compaction is the making of room for a turn.
type compaction struct {
	turn *turn

	// The rest is as of the last move.

	// crowded is the model that needs the room, and summarizer the profile that writes its summaries.
	crowded    profile.Model
	summarizer profile.Model
	shrinkage  prompt.Shrinkage
}

// Compact makes room in the context, by trimming old results and if need be by a summary. One
// that has been stored is not made again. The reply has at most a pause, and its time in a queue.
func (a *Asker) Compact(ctx context.Context, served task.Task, in wire.AskModelInput) (wire.AskModelOutput, error) {
	t, err := a.load(ctx, served, in)
	if err != nil {
		return wire.AskModelOutput{}, err
	}
	c := &compaction{turn: t}
	out, err := t.play(ctx, c.chooseMove, c.buySummary)
	out.QueuedFor = t.queuedFor
	return out, err
}

// place is the step, and which of its compactions this is.
func (c *compaction) place() [2]int { return [2]int{c.turn.in.Step, c.turn.in.Compactions + 1} }

// done ends the compaction, whether or not it has made room. The next turn finds out.
func (c *compaction) done(s *run.State) move {
	s.Run.Compacted = c.place()
	s.Run.Patience.Summaries = 0
	return move{reply: &wire.AskModelOutput{}}
}

func (c *compaction) chooseMove(s *run.State) move {
	t := c.turn
	if s.Run.Compacted == c.place() || s.Run.Step >= t.in.Step || s.Run.CompactionBlocked == t.in.Step {
		return move{reply: &wire.AskModelOutput{}}
	}
	if t.isBeingBought(s) {
		return move{await: true}
	}
	s.ChargeLostCall()
	models := t.asker.Models.ByName
	c.crowded = cmp.Or(models[s.Run.Crowded], t.own)
	c.summarizer = cmp.Or(models[c.crowded.SummaryModel], t.own)
	writer, instead := t.pick(s, c.summarizer)
	if instead != nil {
		return *instead
	}
	for _, m := range []profile.Model{c.crowded, writer} {
		if m.NeedsLimits(m.Window().Size) {
			return move{measure: &m}
		}
	}
	var err error
	c.shrinkage, err = prompt.Shrink(archived(s, t.request(s)), anchor(s.Run), c.crowded.Window(), writer.Window(), t.in.Forced)
	switch {
	case errors.Is(err, prompt.ErrTaskTooLarge):
		return c.giveUp(s, store.BlameUnknown, err.Error())
	case err != nil:
		return c.giveUp(s, store.BlameConversation, err.Error())
	case c.shrinkage.Summary == nil:
		return c.apply(s, "")
	}
	if refusal := cmp.Or(policy.MayAsk(s.Run.Left(t.run.Plan.Limits)), t.mayPay(s, writer)); refusal != nil {
		return move{failure: refusal}
	}
	if instead := t.takeSlot(s, c.summarizer, writer); instead != nil {
		return *instead
	}
	request := c.shrinkage.SummaryRequest(s.Run.Patience.Summaries)
	return move{call: t.beginCall(s, writer, request, prompt.Measure(request, prompt.Anchor{}))}
}

func (c *compaction) buySummary(ctx context.Context, call paidCall) (move, error) {
	return c.turn.buy(ctx, call, false, func(s *run.State, got bought) move {
		if s.Session.Head != call.head {
			return move{}
		}
		return c.keep(s, call.model, got)
	})
}

func (c *compaction) giveUp(s *run.State, blame store.Blame, reason string) move {
	if next := c.turn.overflow(s, c.crowded, blame, reason); next.failure != nil {
		return next
	}
	return c.done(s)
}

// keep applies a summary, unless it is unfit to stand for the conversation.
func (c *compaction) keep(s *run.State, writer profile.Model, got bought) move {
	failure := got.refusal()
	switch {
	case failure == nil:
	case failure.Kind == provider.Overflow:
		return c.giveUp(s, store.BlameConversation, "the request for a summary was refused too: "+failure.Message)
	case failure.Kind == provider.BadContent || failure.Kind == provider.Rejected:
		return c.tryAgain(s, "was refused: "+failure.Message)
	default:
		c.turn.noteFailure(s, c.summarizer, writer, *failure)
		return move{}
	}
	if _, troubled := s.Run.Outage.Troubles[writer.Name]; troubled || writer != c.summarizer {
		noteAnswer(s, c.summarizer, writer)
	}
	if got.reply.Finish != provider.Complete {
		return c.tryAgain(s, "was cut off")
	}
	return c.apply(s, got.reply.Message.Text)
}

func (c *compaction) tryAgain(s *run.State, problem string) move {
	if s.Run.Patience.BadSummary() {
		return move{}
	}
	return c.giveUp(s, store.BlameUnknown, fmt.Sprintf("the context is full, and %d summaries were of no use; the last %s", s.Run.Patience.Summaries, problem))
}

func (c *compaction) apply(s *run.State, summary string) move {
	if c.shrinkage.Summary != nil {
		c.shrinkage.UnderWay = s.UnderWay()
	}
	messages, err := c.shrinkage.Apply(summary, s.Session.Todo)
	if unfit, is := errors.AsType[prompt.UnfitSummary](err); is {
		return c.tryAgain(s, string(unfit))
	}
	how := "old tool results were trimmed"
	if c.shrinkage.Summary != nil {
		how = "the conversation was summarized"
	}
	s.KeepGuidesIn(messages)
	s.Tx.Append(&s.Session, store.Entry{RunID: s.Run.ID, Step: s.Run.Step, Base: true, Summary: summary, Messages: messages})
	s.ForgetCount()
	s.Tx.Emit(s.Run, agent.EventCompacted, agent.EventData{Turn: c.turn.in.Step, Text: fmt.Sprintf("%s; %d messages remain", how, len(messages))})
	return c.done(s)
}

// archived names the artifact of each sizeable result, so that it can be read once it is trimmed.
func archived(s *run.State, request chat.Request) chat.Request {
	request.Messages = slices.Clone(request.Messages)
	for i, message := range request.Messages {
		if message.Role == chat.Tool && message.Artifact == "" && len(message.Text) > 1<<10 {
			request.Messages[i].Artifact = s.Tx.PutArtifact(s.Session.ID, []byte(message.Text))
		}
	}
	return request
}
