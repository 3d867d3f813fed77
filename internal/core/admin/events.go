package admin

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/live"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// longPoll is long, since each page costs two of the actions that Temporal Cloud bills.
const longPoll = 2 * time.Minute

// ReadEvents returns a run's next events. It waits a while for some, or until ctx ends.
func (a *Admin) ReadEvents(ctx context.Context, c Caller, in wire.WatchInput) (wire.Events, error) {
	waiting, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	ctx = context.WithoutCancel(ctx)
	// This worker's news rings a bell. Only looking finds another's, and that grows rare in a quiet run.
	pauses := backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 1.125, MaxInterval: 2 * time.Second}
	var stored, written <-chan struct{}
	var due time.Time
	if in.Live != nil {
		due = time.Now().Add(in.Live.Pause)
	}
	for {
		found, err := a.eventsNow(ctx, c, in)
		page := found.page
		if err != nil || in.Closed || len(page.Events) > 0 {
			return found.withLive(), err
		}
		if stored == nil && page.Admitted {
			events := a.Store.ListenForEvents(found.key)
			defer events.Close()
			text := a.Live.Listen(found.key)
			defer text.Close()
			stored = events.Rung
			written = text.Rung
			continue // to miss nothing that came meanwhile
		}

		pause := pauses.NextBackOff()
		more := written
		if len(found.news.Events) > 0 {
			pause = time.Until(due)
			more = nil
			if found.news.Begins || pause <= 0 {
				return found.withLive(), nil
			}
		}
		select {
		case <-stored:
		case <-more:
		case <-time.After(pause):
		case <-waiting.Done():
			return page, nil
		}
	}
}

// sighting is one look at a run.
type sighting struct {
	key  string
	page wire.Events
	news live.News
}

func (s sighting) withLive() wire.Events {
	s.page.Live = s.news.Events
	s.page.Shown = s.news.Shown
	return s.page
}

func (a *Admin) eventsNow(ctx context.Context, c Caller, in wire.WatchInput) (sighting, error) {
	var page wire.Events
	var record store.Run
	var news live.News
	err := a.Store.Read(ctx, func(tx *store.Tx) (err error) {
		record, page.Admitted, err = c.lookUp(tx, in.Run)
		if err != nil || !page.Admitted {
			return err
		}
		page.Events = tx.Events(record.Key, in.After, pageItems)
		switch {
		case in.Live == nil:
		case len(page.Events) > 0:
			news = live.Compare(a.Live.Begun(tx, record.Key, in.Live.Shown), in.Live.Shown)
		case record.Live():
			news = live.Compare(a.Live.Current(tx, record), in.Live.Shown)
		}
		return nil
	})
	for i := range news.Events {
		news.Events[i].RunID = record.ID
		news.Events[i].Time = a.Store.Now()
	}
	page.Last = in.Closed && len(page.Events) < pageItems
	if err != nil || !page.Admitted {
		return sighting{page: page}, err
	}
	size := 0
	for i, event := range page.Events {
		if event.Type == agent.EventDone {
			// Format 1 has the result here. Temporal may yet retry the run, so a watcher has it from the workflow.
			page.Events[i].Data = agent.EventData{}
		}
		size += len(plainjson.Must(page.Events[i]))
		if size > pageBytes && i > 0 {
			page.Events = page.Events[:i]
			page.Last = false
			break
		}
	}
	if page.Last && !record.Live() {
		page.Result = &record.Result
	}
	return sighting{key: record.Key, page: page, news: news}, nil
}
