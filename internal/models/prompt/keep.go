package prompt

import (
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/models/chat"
)

const restatedHeading = "[An earlier tool result, which still applies]\n"

// required marks the messages that every compaction must carry over: the latest task, and the
// latest copy of each kept tool result.
type required []bool

func requiredMessages(messages []chat.Message) required {
	marks := make(required, len(messages))
	seen := map[string]bool{}
	haveTask := false
	for i, m := range slices.Backward(messages) {
		switch result := strings.TrimPrefix(m.Text, restatedHeading); {
		case isTask(m):
			marks[i] = !haveTask
			haveTask = true
		case m.Keep:
			marks[i] = !seen[result]
			seen[result] = true
		}
	}
	return marks
}

// releaseHeaviest stops keeping results, the heaviest first, until what is required weighs no more than
// limit. They are then cut like any others, so that one call cannot leave a conversation without room.
func releaseHeaviest(messages []chat.Message, limit int) []chat.Message {
	messages = slices.Clone(messages)
	for requiredMessages(messages).weight(messages) > limit {
		heaviest := -1
		size := minCut
		for i, m := range messages {
			if m.Keep && !isTask(m) && len(m.Text) > size {
				heaviest = i
				size = len(m.Text)
			}
		}
		if heaviest < 0 {
			break
		}
		messages[heaviest].Keep = false
	}
	return messages
}

func isTask(m chat.Message) bool {
	return m.Keep && m.Role == chat.User && !strings.HasPrefix(m.Text, restatedHeading)
}

// preferred reports whether a message is better kept than summarized, where there is room.
func preferred(m chat.Message) bool { return m.Prefer || isTask(m) || m.Guide != "" }

// restate returns a kept message in a form that needs no call before it and no result after.
func restate(m chat.Message) chat.Message {
	if m.Role == chat.User {
		return m
	}
	return chat.Message{Role: chat.User, Text: restatedHeading + m.Text, Artifact: m.Artifact, Keep: true}
}

func (r required) weight(messages []chat.Message) int {
	bytes := 0
	for i, m := range messages {
		if r[i] {
			bytes += max(weigh(m), weigh(restate(m)))
		}
	}
	return bytes
}

// split chooses what stays on either side of a summary: the kept messages of the part that is
// summarized, and the latest whole turns. It reports whether a summary would fit, and would
// replace more than it adds.
func (r required) split(messages []chat.Message, room, ceiling int) (head, tail []chat.Message, ok bool) {
	overhead := framingBytes + len(summaryHeading) + minSummary
	must := r.weight(messages)
	free := room - must - overhead
	if free < 0 {
		return nil, nil, false
	}
	spare := min(free, ceiling-must)

	cut := len(messages)
	spent := 0
	latest := latestReply(messages)
	for cut > 0 {
		start := turnStart(messages, cut)
		cost := 0
		for i := start; i < cut; i++ {
			if !r[i] {
				cost += weigh(messages[i])
			}
		}
		allowed := spare / 4
		if start >= latest {
			allowed = free * 3 / 4 // the model is about to answer this
		}
		if spent+cost > allowed {
			break
		}
		cut = start
		spent += cost
	}

	forPreferred := min(spare/4, free-spent)
	for i, m := range slices.Backward(messages[:cut]) {
		switch {
		case r[i]:
			head = append(head, restate(m))
		case preferred(m) && weigh(m) <= forPreferred:
			head = append(head, m)
			forPreferred -= weigh(m)
		}
	}
	slices.Reverse(head)
	return head, messages[cut:], weigh(messages[:cut]...)-weigh(head...) > overhead
}
