package client

import (
	"errors"
	"testing"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

func said(text string) agent.Event {
	return agent.Event{Type: agent.EventMessage, Data: agent.EventData{Text: text}}
}

// serveEvents gives one stored event a page, after failing so many times.
func serveEvents(s *server, failures int, stored ...agent.Event) {
	serve(s, wire.ReadEvents, func(in wire.WatchInput) (wire.Events, error) {
		if failures > 0 {
			failures--
			return wire.Events{}, serviceerror.NewUnavailable("down")
		}
		if in.After < len(stored) {
			return wire.Events{Events: stored[in.After : in.After+1], Admitted: true}, nil
		}
		if !in.Closed {
			time.Sleep(7 * time.Second)
		}
		return wire.Events{Last: in.Closed, Admitted: len(stored) > 0}, nil
	})
}

// watched returns a line for each event. It lets the last long poll run out.
func watched(t *testing.T, s *server, cursor string) (lines []string, err error) {
	events, err := drain(New(s).Get("fix").Watch(t.Context(), cursor))
	for _, event := range events {
		if result := event.Data.Result; result != nil {
			event.Data.Text = string(result.Outcome)
		}
		lines = append(lines, event.Cursor+" "+event.Data.Text)
	}
	time.Sleep(time.Minute)
	return lines, err
}

func TestWatchEndsOnceThoughATryThatWasRepeatedEndedToo(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.succeedAfter(time.Minute, s.add("fix", open, nil))
		serveEvents(s, 0, said("one"), agent.Event{Type: agent.EventDone}, said("two"))
		lines, err := watched(t, s, "")
		wantCode(t, "watch", err, "")
		equal(t, "events", lines, []string{"first:1 one", "first:3 two", "first:3:done succeeded"})
	})
}

func TestWatchWaitsOutALongOutageAndGoesOnAfterItsCursor(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.succeedAfter(time.Hour, s.add("fix", open, nil))
		serveEvents(s, 1000, said("one"), said("two"))
		lines, err := watched(t, s, "first:1")
		wantCode(t, "watch", err, "")
		equal(t, "events", lines, []string{"first:2 two", "first:2:done succeeded"})
	})
}

func TestCursorOfAnEarlierRunWithTheIDDoesNotFollowTheNewOne(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", open, nil)
		serveEvents(s, 0, said("one"))
		lines, err := watched(t, s, "earlier:0")
		wantCode(t, "watch", err, "")
		equal(t, "events", lines, []string{"earlier:1 one", "earlier:1:done unknown"})
	})
}

func TestWatchWithNothingToShow(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		serveEvents(s, 0)
		for cursor, code := range map[string]agent.Code{
			"":                  agent.CodeNotFound,
			"first:2:done":      "",
			"first":             agent.CodeMalformed,
			"first:-1":          agent.CodeMalformed,
			"first:12345678901": agent.CodeMalformed,
		} {
			lines, err := watched(t, s, cursor)
			wantCode(t, cursor, err, code)
			equal(t, "events", lines, nil)
		}
	})
}

func TestWatchStopsAtAnErrorThatWillNotPass(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", open, nil)
		denied := serviceerror.NewPermissionDenied("no", "")
		serve(s, wire.ReadEvents, func(wire.WatchInput) (wire.Events, error) { return wire.Events{}, denied })
		if _, err := watched(t, s, ""); !errors.Is(err, denied) {
			t.Errorf("the error is %v", err)
		}
		equal(t, "tries", len(s.consoles), 1)
	})
}
