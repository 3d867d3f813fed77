package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/chat"
	"github.com/reckon/reckon/internal/llm"
	"github.com/reckon/reckon/internal/prompt"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// Compact makes room in the context, by trimming old results and if need be by a summary. One
// that has been stored is not made again.
func (e *Engine) Compact(ctx context.Context, task Task, in wire.Asking) (wire.None, error) {
	r, err := e.resume(ctx, task, in.Ref)
	if err != nil {
		return wire.None{}, err
	}
	m, err := r.model(r.plan.Model)
	if err != nil {
		return wire.None{}, err
	}
	summarizer, err := r.model(cmp.Or(m.SummaryModel, m.name))
	if err != nil {
		return wire.None{}, err
	}
	var (
		shrinkage prompt.Shrinkage
		call      paidCall
		failure   *agent.Error
		try       = [2]int{in.Step, in.Compactions + 1}
	)
	err = r.change(ctx, func(s *state) (err error) {
		if s.run.Compacted == try || s.run.Step >= in.Step {
			return nil
		}
		s.chargeLostCall()
		if shrinkage, err = prompt.Shrink(s.archived(r.request(s)), anchor(s.run), m.window(), summarizer.window(), in.Forced); err != nil {
			return agent.Errorf(agent.CodeContextOverflow, "model %s: %v", m.Model, err)
		}
		if shrinkage.Summary == nil {
			failure = s.commitCompaction(shrinkage, "", try)
		} else if failure = policy.MayAsk(s.run.Left(r.plan.Limits)); failure == nil {
			call = s.beginCall(summarizer, *shrinkage.Summary, prompt.Measure(*shrinkage.Summary, prompt.Anchor{}))
		}
		return nil
	})
	if err == nil && call.number > 0 {
		err = r.buy(ctx, call, nil, func(s *state, reply llm.Reply) (stale bool) {
			if stale = s.session.Head != call.head; !stale {
				failure = s.commitCompaction(shrinkage, reply.Message.Text, try)
			}
			return stale
		})
	}
	if overflow, ok := errors.AsType[*llm.Error](err); ok {
		failure = agent.Errorf(agent.CodeContextOverflow, "the request for a summary was refused too: %s", overflow.Message)
	}
	if failure != nil {
		return wire.None{}, failure
	}
	return wire.None{}, err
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

func (s *state) commitCompaction(shrinkage prompt.Shrinkage, summary string, try [2]int) *agent.Error {
	messages, err := shrinkage.Apply(summary, s.session.Todo)
	if err != nil {
		return agent.Errorf(agent.CodeContextOverflow, "%v", err)
	}
	how := "old tool results were trimmed"
	if shrinkage.Summary != nil {
		how = "the conversation was summarized"
	}
	// A guide that did not survive is shown again when it is next needed.
	s.session.Guides = slices.DeleteFunc(s.session.Guides, func(file string) bool { return !prompt.HasGuide(messages, file) })
	how = fmt.Sprintf("%s; %d messages remain", how, len(messages))
	s.Append(&s.session, store.Entry{RunID: s.run.ID, Step: s.run.Step, Base: true, Summary: summary, Messages: messages})
	s.run.Compacted, s.run.Counted, s.run.CountedMessages = try, 0, 0
	s.Emit(s.run, agent.EventCompacted, agent.EventData{Turn: try[0], Text: how})
	return nil
}
