package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// pendingResult answers a call in the transcript until its outcome is known. It is kept through
// compaction, so that the model never forgets what is under way.
var pendingResult = tools.Result{
	Text: "This call is pending, and has no result yet. Do not make it again, and do not say that it is done: " +
		"you will be told its outcome. Until then, answer the user, and use only tools that read.",
	Keep: true,
}

// Postpone lets the conversation go on past the calls with the given ids, which are unfinished. The
// outcome of any other call that was postponed is queued for the model. It comes before [State.CloseStep].
func (s *State) Postpone(unfinished []string) {
	isUnfinished := func(call wire.Call) bool { return slices.Contains(unfinished, call.ID(s.Run.Key)) }
	var postponed []wire.Call
	for _, call := range s.Run.Postponed {
		if isUnfinished(call) {
			postponed = append(postponed, call)
		} else {
			s.tellOutcome(call)
		}
	}
	if len(unfinished) > 0 && s.Run.Closed < s.Run.Step {
		for _, call := range s.Tx.LastStep(s.Run).Reply.Calls {
			if isUnfinished(call) {
				postponed = append(postponed, call)
			}
		}
	}
	s.Run.Postponed = postponed
}

func (s *State) tellOutcome(call wire.Call) {
	result := s.resultOf(call, "")
	ending := "is no longer pending. Its result"
	if result.Failed {
		ending = "is no longer pending, and did not succeed"
	}
	news := fmt.Sprintf("The earlier call %s %s:\n%s", call.Summary, ending, cmp.Or(result.Text, "(no output)"))
	s.Tx.Tell(s.Run.Key, "outcome "+call.ID(s.Run.Key), chat.Message{Role: chat.User, Text: news, Media: result.Media, Keep: result.Keep})
}
