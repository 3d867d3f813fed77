package live

import (
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// News is what a watcher has yet to be shown of a run's live text.
type News struct {
	Events []agent.Event
	// Shown is what it has been shown after those.
	Shown []wire.Live
	// Begins is set if one of the events is the first from its source.
	Begins bool
}

// Compare holds the tails of a run's sources against what a watcher has been shown.
func Compare(tails, shown []wire.Live) (news News) {
	for _, tail := range tails {
		var last wire.Live
		if i := slices.IndexFunc(shown, func(s wire.Live) bool { return s.ID == tail.ID && s.Turn == tail.Turn }); i >= 0 {
			last = shown[i]
		}
		if tail.Attempt != last.Attempt && last.Offset > 0 {
			if tail.ID == "" {
				news.Events = append(news.Events, agent.Event{Type: agent.EventTextReset, Data: agent.EventData{Turn: tail.Turn}})
			}
			last.Offset = 0
		}
		if from := max(last.Offset, tail.Offset); from < endOf(tail) {
			news.Events = append(news.Events, eventFrom(tail, from))
			news.Begins = news.Begins || last.Offset == 0
		}
		news.Shown = append(news.Shown, wire.Live{Turn: tail.Turn, Attempt: tail.Attempt, ID: tail.ID, Offset: max(last.Offset, endOf(tail))})
	}
	// A source that is out of sight for a moment, as between two attempts, must not begin anew.
	for _, last := range shown {
		superseded := func(tail wire.Live) bool { return tail.ID == last.ID || tail.Turn > last.Turn }
		if !slices.ContainsFunc(tails, superseded) {
			news.Shown = append(news.Shown, last)
		}
	}
	return news
}

func endOf(tail wire.Live) int { return tail.Offset + len(tail.Text) }

func eventFrom(tail wire.Live, offset int) agent.Event {
	data := agent.EventData{Turn: tail.Turn, ID: tail.ID, Tool: tail.Tool, Offset: offset, Text: tail.Text[offset-tail.Offset:]}
	if tail.ID == "" {
		return agent.Event{Type: agent.EventText, Data: data}
	}
	return agent.Event{Type: agent.EventToolOutput, Data: data}
}
