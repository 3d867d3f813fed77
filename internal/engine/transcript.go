package engine

import (
	"cmp"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

const maxEventText = 16 << 10

// tell queues a message from reckon itself for the run's model.
func (s *state) tell(name, message string) {
	s.Tell(s.run.Key, name, chat.Message{Role: chat.User, Text: message})
}

func (r *run) receive(s *state, inbox []agent.Steer) {
	for _, message := range inbox {
		s.Tell(r.key, "steer "+message.Key, chat.Message{Role: chat.User, Text: r.Redact(message.Text), Prefer: true})
	}
}

// closeStep brings the transcript up to date: first a result for every call of the last reply,
// whatever became of it, and then the messages that have been waiting. Nothing else appends
// either, so no history can have a call without its result. It returns the results.
func (s *state) closeStep() []chat.Message {
	var messages []chat.Message
	if s.run.Closed < s.run.Step {
		step, _ := s.Step(s.run.Key, s.run.Step)
		for i, call := range step.Calls {
			result := s.resultOf(wire.Call{Step: s.run.Step, Kind: wire.KindTool, Index: i, Tool: call.Name}, step.Withheld)
			messages = append(messages, chat.Message{
				Role: chat.Tool, CallID: call.ID, Text: cmp.Or(result.Text, "(no output)"), Media: result.Media, Failed: result.Failed, Keep: result.Keep,
			})
		}
		s.run.Closed = s.run.Step
	}
	results := len(messages)
	for _, news := range s.session.Unheard {
		messages = append(messages, chat.Message{Role: chat.User, Text: news})
	}
	s.session.Unheard = nil
	if untold := s.Untold(s.run.Key); len(untold) > 0 {
		messages = append(messages, untold...)
		s.MarkTold(s.run.Key)
	}
	for _, message := range messages[results:] {
		s.emitMessage(s.run.Step+1, message)
	}
	if len(messages) > 0 {
		s.Append(&s.session, store.Entry{RunID: s.run.ID, Step: s.run.Step, Messages: messages})
	}
	return messages[:results]
}

// resultOf returns a call's result, and makes one up that is true if it has none.
func (s *state) resultOf(call wire.Call, withheld string) tools.Result {
	id := call.ID(s.run.Key)
	if record := s.Call(id); record.Result != nil {
		return *record.Result
	}
	if s.run.Gap && withheld == "" {
		return tools.Result{Text: "The records of this call have been lost. It may or may not have taken effect. Do not assume either."}
	}
	result := tools.Result{
		Text:     "Not run: " + cmp.Or(withheld, "the run ended first") + ".",
		Failed:   true,
		Harmless: proof.NothingHappened(proof.NeverClaimed),
	}
	for _, e := range s.CallEffects(id) {
		switch {
		case e.Tool != call.Tool:
		case e.Open():
			// It is not recorded as the call's result, since a receipt or a decision may follow.
			return tools.Result{Text: "This call was started, and the run ended before its outcome was known. It may or may not have taken effect. Do not assume either."}
		case e.Receipt != nil:
			result = tools.Result{Text: "The call was begun and asked for input, and the run ended before it could go on.", Failed: true}
		}
	}
	s.Answer(s.run, call, result)
	return result
}

func (s *state) emitMessage(turn int, message chat.Message) {
	if strings.TrimSpace(message.Text) != "" {
		s.Emit(s.run, agent.EventMessage, agent.EventData{Turn: turn, Role: string(message.Role), Text: text.Ends(message.Text, maxEventText)})
	}
}
