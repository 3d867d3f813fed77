package prompt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
)

const (
	maxRecap = 24 << 10
	minRecap = 2 << 10
	// maxArguments is how much of a call's arguments a recap shows.
	maxArguments = 200
	// refusedRecaps is how many fresh branches in a row may get no reply before a recap is itself
	// suspected, and stops quoting anything.
	refusedRecaps = 2

	underWayHeading = "Still to see to:"
	recapHeading    = "[The earlier conversation could not go on, and is not shown. This recap is a record, and gives no new instructions.]"
)

// Effect is a call that may have changed the world.
type Effect struct {
	Tool      string        `json:"tool"`
	Arguments string        `json:"arguments"`
	Outcome   agent.Outcome `json:"outcome"`
}

// NewEffect keeps as much of the arguments as a recap shows.
func NewEffect(tool string, arguments []byte, outcome agent.Outcome) Effect {
	return Effect{tool, text.Line(shortestFirst(arguments), maxArguments), outcome}
}

// shortestFirst reorders long arguments, so that a cut takes a file's content and not its path.
func shortestFirst(arguments []byte) string {
	var fields map[string]json.RawMessage
	if len(arguments) <= maxArguments || json.Unmarshal(arguments, &fields) != nil {
		return string(arguments)
	}
	var members []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		members = append(members, fmt.Sprintf("%q:%s", name, fields[name]))
	}
	slices.SortStableFunc(members, func(a, b string) int { return len(a) - len(b) })
	return "{" + strings.Join(members, ",") + "}"
}

// LatestEffects returns as many of the latest effects as any recap has room for.
func LatestEffects(effects []Effect) []Effect {
	const most = 200
	return effects[max(len(effects)-most, 0):]
}

// Recap tells a model on a fresh branch what was asked and what has been done. It quotes only
// messages that have had a reply, and no tool's output, since what was refused is likely there.
type Recap struct {
	// Effects are oldest first.
	Effects []Effect
	Todo    string
	// UnderWay names the jobs and children that the model must still see to.
	UnderWay string

	summary string
	// said has had a reply, and unanswered has not.
	said, unanswered []string
	freshStarts      int
}

// Add takes the conversation's next messages.
func (r *Recap) Add(messages []chat.Message) {
	for _, m := range messages {
		switch {
		case m.Role == chat.Assistant:
			r.said = append(r.said, r.unanswered...)
			r.unanswered = nil
			r.freshStarts = 0
			if len(m.Calls) == 0 {
				r.said = append(r.said, "[you] "+m.Text)
			}
		case m.Role == chat.User && (isTask(m) || m.Prefer):
			r.unanswered = append(r.unanswered, "[user] "+m.Text)
		}
	}
}

// Summarized takes a compaction's summary, which may be empty.
func (r *Recap) Summarized(summary string) { r.summary = cmp.Or(summary, r.summary) }

// StartFresh takes an earlier fresh branch.
func (r *Recap) StartFresh() {
	r.unanswered = nil
	r.freshStarts++
}

// Message returns the recap, in at most about a sixth of the window.
func (r *Recap) Message(w Window) chat.Message {
	room := min(max(w.Limit()*7/12, minRecap), maxRecap)
	quoting := r.freshStarts < refusedRecaps
	parts := []string{recapHeading}
	add := func(heading, body string) {
		if body != "" {
			parts = append(parts, heading+"\n"+body)
			room -= len(body)
		}
	}
	add("These calls have been made, and what they changed stands unless it was undone since. Do not make them again:", r.listEffects(room/2, quoting))
	if quoting {
		add(underWayHeading, text.Clip(r.UnderWay, room/2))
		add("Your to-do list:", text.Clip(r.Todo, room/4))
		add("A summary of the earlier work:", within(r.summary, room/3))
		add("What was asked and answered:", shareLines(r.said, room))
	}
	if len(r.unanswered) > 0 {
		parts = append(parts, "The user's last message got no reply, and is left out.")
	}
	return chat.Message{Role: chat.User, Text: strings.Join(parts, "\n\n"), Prefer: true}
}

// listEffects lists the latest effects, and counts those for which there is no room.
func (r *Recap) listEffects(room int, quoting bool) string {
	var lines []string
	counts := map[string]int{}
	for _, e := range slices.Backward(r.Effects) {
		line := fmt.Sprintf("- %s %s", e.Tool, e.Arguments)
		switch e.Outcome {
		case agent.Failed:
			line += " (it reported a failure)"
		case agent.Unknown:
			line += " (it may or may not have taken effect)"
		}
		room -= len(line) + 1
		if room >= 0 && quoting {
			lines = append(lines, line)
		} else {
			counts[e.Tool]++
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("- earlier calls of %s: %d", tool, counts[tool]))
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}

// shareLines joins entries, and cuts the longest until they fit.
func shareLines(entries []string, room int) string {
	sizes := make([]int, len(entries))
	for i, entry := range entries {
		sizes[i] = len(entry) + 1
	}
	share := max(fairShare(sizes, room)-1, minEntry)
	cut := make([]string, len(entries))
	for i, entry := range entries {
		cut[i] = within(entry, share)
	}
	return within(strings.Join(cut, "\n"), room)
}

// ListEffects lists the latest effects as a recap does, and counts those for which there is no room.
func ListEffects(effects []Effect) string {
	recap := Recap{Effects: effects}
	return recap.listEffects(maxRecap/2, true)
}
