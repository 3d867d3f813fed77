package prompt

import (
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
)

const (
	// previewBytes of a trimmed result stay, to remind the model what it was.
	previewBytes = 120
	// No message is cut to less than minCut.
	minCut = 512
)

// turnStart returns where the turn that ends before end begins: a message, with the results
// of its calls. A conversation can be divided only there.
func turnStart(messages []chat.Message, end int) int {
	start := max(end-1, 0)
	for start > 0 && messages[start].Role == chat.Tool {
		start--
	}
	return start
}

// latestReply returns where the model last spoke, or 0. It has seen nothing of what follows.
func latestReply(messages []chat.Message) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == chat.Assistant {
			return i
		}
	}
	return 0
}

// trimResults replaces tool results by pointers to their artifacts, the oldest first, until the
// messages weigh no more than goal. It spares the latest results, which the model has not seen.
func trimResults(messages []chat.Message, goal int) []chat.Message {
	messages = slices.Clone(messages)
	excess := weigh(messages...) - goal
	for i, m := range messages[:latestReply(messages)] {
		if excess <= 0 {
			break
		}
		if m.Role != chat.Tool || m.Keep {
			continue
		}
		messages[i] = withoutFiles(m)
		if m.Artifact != "" && len(m.Text) > minCut {
			messages[i].Text = text.Clip(m.Text, previewBytes) + artifactNote(m)
		}
		excess -= weigh(m) - weigh(messages[i])
	}
	return messages
}

// cutOversized cuts, in place, any text that takes over half of the room, and the texts from
// the latest reply on if they do together. The files of results get half of the room too.
func cutOversized(messages []chat.Message, room int) []chat.Message {
	last := latestReply(messages)
	var sizes []int
	for _, m := range messages[last:] {
		if !m.Keep {
			sizes = append(sizes, len(m.Text))
		}
	}
	forFiles := room / 2
	for i, m := range slices.Backward(messages) {
		if files := weighFiles(m.Media); m.Role == chat.Tool && files > forFiles {
			messages[i] = withoutFiles(m)
		} else if m.Role == chat.Tool {
			forFiles -= files
		}
		limit := room / 2
		if i >= last {
			limit = fairShare(sizes, limit)
		}
		limit = max(limit, minCut)
		if !m.Keep && len(m.Text) > limit {
			note := artifactNote(m)
			messages[i].Text = within(m.Text, limit-len(note)) + note
		}
	}
	return messages
}

func artifactNote(m chat.Message) string {
	if m.Artifact == "" {
		return ""
	}
	return fmt.Sprintf("\n[Trimmed to save room. read_artifact %s has all of it.]", m.Artifact)
}

// within is [text.Ends], with the line that it adds counted in limit.
func within(s string, limit int) string {
	const addedLine = 48
	switch {
	case len(s) <= limit:
		return s
	case limit < 2*addedLine:
		return text.Head(s, max(limit, 0))
	default:
		return text.Ends(s, limit-addedLine)
	}
}
