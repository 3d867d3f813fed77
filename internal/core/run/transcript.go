package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// MaxEventText is the most of a message that an event repeats.
const MaxEventText = 16 << 10

// Tell queues a message from reckon itself for the run's model, unless one of this name was queued before.
func (s *State) Tell(name, message string) {
	s.Tx.Tell(s.Run.Key, name, chat.Message{Role: chat.User, Text: message})
}

// Remark is [State.Tell] for a message about the form of the last reply.
func (s *State) Remark(name string, remark chat.Remark, message string) {
	s.Tx.Tell(s.Run.Key, name, chat.Message{Role: chat.User, Text: message, Remark: remark})
}

// CloseStep brings the transcript up to date: first a result for every call of the last reply,
// whatever became of it, and then the messages that have been waiting. Nothing else appends
// either, so no history can have a call without its result. It returns the results.
func (s *State) CloseStep() []chat.Message {
	results := s.takeResults()
	news := s.takeNews()
	for _, message := range news {
		s.EmitMessage(s.Run.Step+1, message)
	}
	entry := store.Entry{RunID: s.Run.ID, Step: s.Run.Step, Messages: slices.Concat(results, news)}
	if len(entry.Messages) == 0 {
		return nil
	}
	if s.Session.TodoChanged {
		entry.Todo = new(s.Session.Todo)
		s.Session.TodoChanged = false
	}
	s.Tx.Append(&s.Session, entry)
	return results
}

func (s *State) takeResults() []chat.Message {
	if s.Run.Closed >= s.Run.Step {
		return nil
	}
	var messages []chat.Message
	step := s.Tx.LastStep(s.Run)
	for _, call := range step.Reply.Calls {
		s.Tx.Expect(store.CallOf(call.ID(s.Run.Key)))
	}
	for i, call := range step.Calls {
		made := wire.Call{Step: s.Run.Step, Kind: wire.KindTool, Index: i, Tool: call.Name}
		result := pendingResult
		if !s.Run.HasPostponed(made) {
			result = s.resultOf(made, step.Withheld)
		}
		messages = append(messages, chat.Message{
			Role:   chat.Tool,
			CallID: call.ID,
			Text:   cmp.Or(result.Text, "(no output)"),
			Media:  result.Media,
			Failed: result.Failed,
			Keep:   result.Keep,
		})
	}
	s.Run.Closed = s.Run.Step
	return messages
}

func (s *State) takeNews() []chat.Message {
	var messages []chat.Message
	for _, news := range s.Session.Unheard {
		messages = append(messages, chat.Message{Role: chat.User, Text: news})
	}
	s.Session.Unheard = nil
	if untold := s.Tx.Untold(s.Run.Key); len(untold) > 0 {
		messages = append(messages, untold...)
		s.Tx.MarkTold(s.Run.Key)
	}
	return messages
}

// resultOf returns a call's result, and makes one up that is true if it has none.
func (s *State) resultOf(call wire.Call, withheld string) tools.Result {
	id := call.ID(s.Run.Key)
	record := s.Tx.Call(id)
	if record.Result != nil {
		return record.WithEditNote(*record.Result)
	}
	if s.Run.Gap && withheld == "" {
		return tools.Result{Text: "The records of this call have been lost. It may or may not have taken effect. Do not assume either."}
	}
	result := tools.Result{
		Text:     "Not run: " + cmp.Or(withheld, "the run ended first") + ".",
		Failed:   true,
		Harmless: proof.NothingHappened(proof.NeverClaimed),
	}
	for _, e := range s.Tx.CallEffects(id) {
		switch {
		case e.Tool != call.Tool:
		case e.Open():
			// It is not recorded as the call's result, since a receipt or a decision may follow.
			return record.WithEditNote(tools.Result{Text: "This call was started, and the run ended before its outcome was known. It may or may not have taken effect. Do not assume either."})
		case e.Receipt != nil:
			result = tools.Result{Text: "The call was begun and asked for input, and the run ended before it could go on.", Failed: true}
		}
	}
	return record.WithEditNote(s.Tx.WriteResult(s.Run, store.Answer{Call: call, Result: result}))
}

// EmitMessage shows a message to the run's watchers.
func (s *State) EmitMessage(turn int, message chat.Message) {
	if strings.TrimSpace(message.Text) != "" && !message.Shown {
		s.Tx.Emit(s.Run, agent.EventMessage, agent.EventData{Turn: turn, Role: string(message.Role), Text: text.Ends(message.Text, MaxEventText)})
	}
}
