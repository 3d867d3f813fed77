package client

import (
	"context"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

const (
	glanceEvery = 40 * time.Millisecond
	// glanceIdle applies while the run has no activity, as when it waits for a person.
	glanceIdle = 500 * time.Millisecond
	// catchUp is how long live text waits for the stored events that came before it.
	catchUp = 150 * time.Millisecond
)

// glance yields what is new in the heartbeats of the run's activities, and returns when to look
// again. Live text is lossy, so a look that fails is only skipped.
func (w *watcher) glance(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	described, _ := w.run.client.temporal.DescribeWorkflowExecution(ctx, w.run.id, "")
	if described.GetWorkflowExecutionInfo().GetFirstRunId() != w.position.Run.First {
		return glanceIdle, nil
	}
	for _, activity := range described.GetPendingActivities() {
		var live wire.Live
		if w.run.client.converter.FromPayloads(activity.GetHeartbeatDetails(), &live) != nil || live.Text == "" {
			continue
		}
		for _, event := range w.live.news(live, time.Now()) {
			event.RunID = w.run.id
			if err := w.emit(event); err != nil {
				return 0, err
			}
		}
	}
	if len(described.GetPendingActivities()) == 0 && described.GetPendingWorkflowTask() == nil {
		return glanceIdle, nil
	}
	return glanceEvery, nil
}

// liveView turns overlapping tails of text into events, and fits those in among the stored ones.
type liveView struct {
	// replied is the last turn whose reply is stored. Text of it that is still live is stale.
	replied int
	begun   bool
	// sources holds the model's text under "", and each call's output under its id.
	sources map[string]*source
	// open holds the calls that have started and not finished.
	open map[string]bool
}

type source struct {
	turn     int
	attempt  int
	shown    int // bytes
	noticed  time.Time
	finished bool
}

// note takes account of a stored event.
func (v *liveView) note(event agent.Event) {
	if v.open == nil {
		v.open = map[string]bool{}
	}
	v.begun = true
	switch data := event.Data; {
	case event.Type == agent.EventUsage, event.Type == agent.EventMessage && data.Role == "assistant":
		v.replied = max(v.replied, data.Turn)
		clear(v.open)
		for id, s := range v.sources {
			if s.turn < v.replied {
				delete(v.sources, id)
			}
		}
	case event.Type == agent.EventToolStarted:
		v.open[data.ID] = true
		v.source(data.ID, data.Turn).finished = false
	case event.Type == agent.EventToolFinished:
		delete(v.open, data.ID)
		v.source(data.ID, data.Turn).finished = true
	}
}

func (v *liveView) source(id string, turn int) *source {
	if v.sources == nil {
		v.sources = map[string]*source{}
	}
	if s := v.sources[id]; s == nil || s.turn != turn {
		v.sources[id] = &source{turn: turn}
	}
	return v.sources[id]
}

// news returns the events for what has not been shown of a tail.
func (v *liveView) news(live wire.Live, now time.Time) (events []agent.Event) {
	kind := agent.EventText
	stale := live.Turn <= v.replied
	inOrder := v.begun && v.replied == live.Turn-1 && len(v.open) == 0
	if live.ID != "" {
		kind = agent.EventToolOutput
		stale = live.Turn < v.replied
		inOrder = v.open[live.ID]
	}
	if stale {
		return nil
	}
	s := v.source(live.ID, live.Turn)
	if s.noticed.IsZero() {
		s.noticed = now
	}
	if s.finished || live.Attempt < s.attempt || !inOrder && now.Sub(s.noticed) < catchUp {
		return nil
	}
	if live.Attempt != s.attempt {
		if s.shown > 0 && kind == agent.EventText {
			events = append(events, agent.Event{Time: now, Type: agent.EventTextReset, Data: agent.EventData{Turn: live.Turn}})
		}
		s.attempt = live.Attempt
		s.shown = 0
	}
	from := max(s.shown, live.Offset)
	end := live.Offset + len(live.Text)
	if from >= end {
		return events
	}
	s.shown = end
	return append(events, agent.Event{
		Time: now,
		Type: kind,
		Data: agent.EventData{
			Turn:   live.Turn,
			ID:     live.ID,
			Tool:   live.Tool,
			Offset: from,
			Text:   live.Text[from-live.Offset:],
		},
	})
}
