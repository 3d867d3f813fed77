package run

import (
	"context"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// A message for a live run is stored and shown as soon as it comes, but held back from the model
// until the workflow passes it on with a turn. So the workflow always knows whether a message is
// still owed a reply, and one that comes during a model call cannot slip into a retry of that call.

const unreadWarning = "the run ended before its model had answered the messages sent to it; they stay in the session, and its next run reads them"

// Receive stores a message for a live run, and shows it to watchers. It can be repeated.
func (k *Keeper) Receive(ctx context.Context, t task.Task, in wire.ReceiveInput) (wire.ReceiveOutput, error) {
	r, err := k.Enter(ctx, t, in.Ref)
	if err != nil {
		return wire.ReceiveOutput{}, err
	}
	var out wire.ReceiveOutput
	err = r.Update(ctx, func(s *State) { out = r.hold(s, in.Message) })
	return out, err
}

func (r *Run) hold(s *State, message agent.Steer) wire.ReceiveOutput {
	key := message.IdempotencyKey
	var earlier store.KeyedMessage
	var taken bool
	if key != "" {
		earlier, taken = s.Tx.FindKeyedMessage(s.Session.ID, key)
	}
	if taken && earlier.PromptDigest != text.Digest(message.Text) {
		return wire.ReceiveOutput{Refusal: KeyConflict(key, earlier)}
	}
	step, known := s.Tx.FindInboxStep(r.Key, message.Key)
	if known || taken {
		// A workflow that missed the first answer, or was reset, has yet to have the model asked.
		owed := known && (step == 0 || step > s.Run.Step)
		return wire.ReceiveOutput{Repeat: !owed}
	}
	if key != "" {
		s.Tx.PutKeyedMessage(s.Run, key, message.Text)
	}
	said := r.Redact(message.Text)
	s.Tx.Hold(r.Key, store.HeldMessage{Key: message.Key, Text: said, Received: s.Tx.Now()})
	s.EmitMessage(ReadingTurn(s.Run), chat.Message{Role: chat.User, Text: said})
	return wire.ReceiveOutput{}
}

// ReadingTurn returns the turn that is going to read a message which comes now.
func ReadingTurn(record store.Run) int {
	if record.InFlight != nil {
		return record.Step + 2
	}
	return record.Step + 1
}

// Receive queues, for the model, the messages that people have sent to the run.
func (r *Run) Receive(s *State, inbox []agent.Steer) {
	for _, message := range inbox {
		s.queue(message.Key, r.Redact(message.Text))
	}
}

func (s *State) queue(key, said string) {
	_, shown := s.Tx.FindInboxStep(s.Run.Key, key) // release 1's workflows store none beforehand
	s.Tx.Release(s.Run, key)
	s.Tx.Tell(s.Run.Key, "steer "+key, chat.Message{Role: chat.User, Text: said, Prefer: true, Shown: shown})
}

// leaveUnread passes what an ending run still holds to the session, and says so in the result.
func (s *State) leaveUnread() {
	for _, message := range s.Tx.Held(s.Run.Key) {
		s.queue(message.Key, message.Text)
	}
	// A run that is reset or retried may read them after all.
	s.Run.Result.Warnings = slices.DeleteFunc(s.Run.Result.Warnings, func(warning string) bool { return warning == unreadWarning })
	if s.Tx.HasUnanswered(s.Run) {
		s.Warn(unreadWarning)
	}
}
