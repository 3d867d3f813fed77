package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// untilAnswered repeats try through a restart of the worker. A URL that has never answered is an error at once.
func untilAnswered(ctx context.Context, try func(answered func()) error) error {
	var reached bool
	pauses := doubling(50*time.Millisecond, 2*time.Second)
	return retry(ctx, func() error {
		err := try(func() {
			reached = true
			pauses.Reset()
		})
		refusal, refused := errors.AsType[*agent.Error](err)
		passes := reached && !refused || refused && (refusal.Code == agent.CodeUnavailable || refusal.Code == agent.CodeLimited)
		if err != nil && (!passes || errors.Is(err, errStoppedWatching)) {
			return backoff.Permanent(err)
		}
		return err
	}, pauses, untilCanceled)
}

var errNotEnded = errors.New("the run has not ended")

func (h viaHTTP) wait(ctx context.Context, r *Run) (result agent.Result, err error) {
	var known bool
	err = untilAnswered(ctx, func(answered func()) error {
		if !known { // the wait itself gives no sign of life until it is over
			if _, err := h.status(ctx, r); err != nil {
				return err
			}
			known = true
			answered()
		}
		result, err = fetchJSON[agent.Result](ctx, h, r.client, call{path: runPath(r.id) + "/result"})
		if err == nil && result.Outcome == "" {
			answered()
			return errNotEnded
		}
		return err
	})
	return result, err
}

func (h viaHTTP) watch(ctx context.Context, r *Run, from wire.Cursor, yield func(agent.Event, error) bool) error {
	w := &httpWatcher{yield: yield, done: from.Done}
	if from != (wire.Cursor{}) {
		w.cursor = from.String()
	}
	return untilAnswered(ctx, func(answered func()) error {
		response, err := h.open(ctx, r.client, call{path: runPath(r.id) + "/events", query: url.Values{"cursor": {w.cursor}}})
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answered()
		return w.read(response.Body)
	})
}

type httpWatcher struct {
	yield  func(agent.Event, error) bool
	cursor string
	done   bool
	// writing is the last of the model's text, until its reply is complete.
	writing *agent.Event
}

// read returns nil at the run's end. The worker writes each event's data on one line.
func (w *httpWatcher) read(stream io.Reader) error {
	if last := w.writing; last != nil { // the new stream sends the text again, or another attempt's
		reset := agent.Event{Cursor: w.cursor, RunID: last.RunID, Time: time.Now(), Type: agent.EventTextReset, Data: agent.EventData{Turn: last.Data.Turn}}
		if err := w.emit(reset); err != nil {
			return err
		}
	}
	for lines := bufio.NewReader(stream); !w.done; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("the stream of events has broken off: %w", err)
		}
		data, isData := bytes.CutPrefix(line, []byte("data: "))
		if !isData {
			continue
		}
		var event agent.Event
		if err := json.Unmarshal(data, &event); err != nil {
			return agent.Errorf(agent.CodeInternal, "an event cannot be read: %v", err)
		}
		if err := w.emit(event); err != nil {
			return err
		}
	}
	return nil
}

func (w *httpWatcher) emit(event agent.Event) error {
	w.cursor = event.Cursor
	w.done = event.Type == agent.EventDone
	switch event.Type {
	case agent.EventText:
		w.writing = &event
	case agent.EventTextReset, agent.EventUsage: // the latter comes with each reply
		w.writing = nil
	}
	if !w.yield(event, nil) {
		return errStoppedWatching
	}
	return nil
}
