package run

import (
	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
)

// ErrHasHistory refuses a request whose messages would land in the middle of a conversation.
var ErrHasHistory = agent.Errorf(agent.CodeConflict, "the session has a history already, and messages can only begin one; leave out messages, or name a new session")

// KeyConflict refuses a prompt whose key the session has had with another.
func KeyConflict(key string, earlier store.KeyedMessage) *agent.Error {
	return agent.Errorf(agent.CodeIDConflict, "the session has had idempotency_key %q with another prompt, in run %s; give each message a key of its own", key, earlier.RunID)
}

// refuseRepeat keeps a new run from acting on a message that its session has had.
func (r *Run) refuseRepeat(s *State) error {
	request := r.Plan.Request
	if request.IdempotencyKey == "" {
		return nil
	}
	earlier, taken := s.Tx.FindKeyedMessage(r.Plan.Session, request.IdempotencyKey)
	if !taken {
		return nil
	}
	if earlier.PromptDigest != text.Digest(request.Prompt) {
		return KeyConflict(request.IdempotencyKey, earlier)
	}
	refusal := agent.Errorf(agent.CodeDuplicate, "the session has had idempotency_key %q, so this run did nothing; run %s has the message", request.IdempotencyKey, earlier.RunID)
	refusal.Holder = earlier.RunID
	return refusal
}

// joinConversation records what a new run brings to its session: its key, its agent and a history.
func (r *Run) joinConversation(s *State) error {
	request := r.Plan.Request
	s.Tx.UseRunID(s.Run)
	s.Run.Agent = r.Plan.HandedTo
	s.Session.Agent = r.Plan.HandedTo
	if request.IdempotencyKey != "" {
		s.Tx.PutKeyedMessage(s.Run, request.IdempotencyKey, request.Prompt)
	}
	if len(request.Messages) == 0 {
		return nil
	}
	if s.Session.Head != "" {
		return ErrHasHistory
	}
	entry := store.Entry{RunID: s.Run.ID}
	for _, past := range request.Messages {
		entry.Messages = append(entry.Messages, chat.Message{Role: chat.Role(past.Role), Text: r.Redact(past.Text)})
	}
	s.Tx.Append(&s.Session, entry)
	return nil
}
