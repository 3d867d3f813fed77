package prompt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
)

var (
	// ErrCannotFit means that no compaction can make the request fit.
	ErrCannotFit = errors.New("the conversation cannot be made to fit the model's context window")
	// ErrTaskTooLarge is the [ErrCannotFit] of a request that would not fit without its history either.
	ErrTaskTooLarge = fmt.Errorf("%w", ErrCannotFit)
)

// UnfitSummary says what was wrong with a summary, such as "was empty".
type UnfitSummary string

func (u UnfitSummary) Error() string { return "the summary " + string(u) }

// Shrinkage is a way to make a conversation smaller.
type Shrinkage struct {
	// UnderWay names the jobs and children that a summary must not lose. The caller sets it.
	UnderWay string
	// Summary, if not nil, is the request whose answer Apply needs.
	Summary *chat.Request

	// The new context is head, the summary if there is one, and tail.
	head, tail []chat.Message
	// room is what the messages may weigh, and before what they did.
	room, before int
}

// Shrink plans the compaction of a request that measures over the window's limit or, if forced,
// that the provider refused as too long. It aims at half of the room, so that the next one is
// far off. Equal arguments give an equal plan. A zero summarizer means w.
func Shrink(req chat.Request, anchor Anchor, w, summarizer Window, forced bool) (Shrinkage, error) {
	preamble := weighPreamble(req)
	s := Shrinkage{room: capacity(w.Limit(), req, anchor) - preamble, before: weigh(req.Messages...)}
	req.Messages = releaseHeaviest(req.Messages, s.room*3/4)
	required := requiredMessages(req.Messages)
	if need := required.weight(req.Messages); need > s.room {
		return Shrinkage{}, fmt.Errorf("%w: the instructions and tools take about %d tokens and the task %d, of %d",
			ErrTaskTooLarge, tokens(preamble), tokens(need), w.Limit())
	}

	// Where the provider refused what was thought to fit, all that is known is that this is too much.
	ceiling := min(s.room, s.before)
	enough := ceiling * 7 / 10
	s.tail = trimResults(req.Messages, ceiling/2)
	if weigh(s.tail...) > enough {
		s.tail = cutOversized(s.tail, ceiling)
	}
	trimmed := weigh(s.tail...)
	if trimmed <= enough && trimmed < s.before {
		return s, nil
	}

	head, tail, ok := required.split(s.tail, s.room, ceiling)
	switch {
	case ok:
	case trimmed <= s.room && trimmed < s.before:
		return s, nil
	default:
		return Shrinkage{}, fmt.Errorf("%w: beside the instructions and tools (about %d tokens), the task and the latest turn, "+
			"there is too little to summarize", ErrCannotFit, tokens(preamble))
	}
	s.head = head
	s.tail = tail

	budget := capacity(cmp.Or(summarizer, w).Limit(), req, anchor) * 8 / 10
	if forced {
		budget = min(budget, max((preamble+s.before)/2, 4*minTranscript))
	}
	length := min(maxSummary, (ceiling-weigh(head...)-weigh(tail...))/3)
	var err error
	s.Summary, err = summaryRequest(req.Messages[:len(req.Messages)-len(tail)], budget, length)
	return s, err
}

// SummaryRequest returns Summary, for a try that follows so many that were of no use.
func (s Shrinkage) SummaryRequest(failed int) chat.Request {
	request := *s.Summary
	if failed > 0 {
		request.System += briefer
	}
	return request
}

// Apply returns the new context. Without a Summary it needs no arguments. Otherwise it takes
// the answer to it and the to-do list, and its only error is an [UnfitSummary].
func (s Shrinkage) Apply(summary, todo string) ([]chat.Message, error) {
	if s.Summary == nil {
		return s.tail, nil
	}
	summary = strings.TrimSpace(summary)
	if summary == "" {
		return nil, UnfitSummary("was empty")
	}
	if isRefusal(summary) {
		return nil, UnfitSummary("was refused: " + text.Line(summary, minSummary))
	}
	free := s.room - weigh(s.head...) - weigh(s.tail...) - framingBytes - len(summaryHeading)
	var underWay string
	if s.UnderWay != "" {
		underWay = text.Clip("\n\n"+underWayHeading+"\n"+s.UnderWay, free-minSummary/2)
		free -= len(underWay)
	}
	todo = strings.TrimSpace(todo)
	if todo != "" {
		todo = text.Clip("\n\nYour to-do list (todo_read shows it too):\n"+todo, free-minSummary/2)
	}
	note := chat.Message{Role: chat.User, Text: summaryHeading + within(summary, min(free-len(todo), 2*maxSummary)) + underWay + todo}
	messages := slices.Concat(s.head, []chat.Message{note}, s.tail)
	if after := weigh(messages...); after >= s.before {
		return nil, UnfitSummary(fmt.Sprintf("took the context from about %d tokens to %d", tokens(s.before), tokens(after)))
	}
	return messages, nil
}
