package turn

import (
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
)

// A refusal may be about the conversation, or about the profile or the tools. A trial tells which: a
// run that is refused just as the last one was sends a recap in place of the conversation, and a fresh
// branch begins only if that gets a reply.

func blameFor(kind provider.Kind) store.Blame {
	switch kind {
	case provider.BadContent:
		return store.BlameConversation
	case provider.Rejected:
		return store.BlameUnknown
	}
	return ""
}

// unlessWorthATrial returns next, or begins a trial in place of its failure.
func unlessWorthATrial(s *run.State, next move) move {
	if next.failure == nil || s.Run.Blame != store.BlameUnknown || !s.Session.Suspect || s.Run.Trial {
		return next
	}
	s.Run.Trial = true
	s.Run.Outage.Troubles = nil
	s.ForgetCount()
	return move{}
}

// freshMessages returns the recap, and what the run has said since it began.
func (t *turn) freshMessages(s *run.State) []chat.Message {
	messages := t.run.Recap(s, s.Run.Began)
	for _, entry := range s.Tx.Entries(s.Session.ID, s.Session.Head, s.Run.Began) {
		messages = append(messages, entry.Messages...)
	}
	return messages
}

// endTrial is called when a model has replied.
func (t *turn) endTrial(s *run.State) {
	if s.Run.Trial {
		s.StartFresh(t.freshMessages(s))
	}
	s.Run.Trial = false
	s.Run.Blame = ""
	s.Session.Suspect = false
}
