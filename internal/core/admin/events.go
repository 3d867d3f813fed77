package admin

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

const longPoll = 20 * time.Second

// ReadEvents returns a run's next stored events. It waits a while for some, or until ctx ends.
func (a *Admin) ReadEvents(ctx context.Context, c Caller, in wire.WatchInput) (wire.Events, error) {
	waiting, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	ctx = context.WithoutCancel(ctx)
	pauses := backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 1.125, MaxInterval: 200 * time.Millisecond}
	for {
		page, err := a.eventsNow(ctx, c, in)
		if err != nil || in.Closed || len(page.Events) > 0 {
			return page, err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-waiting.Done():
			return page, nil
		}
	}
}

func (a *Admin) eventsNow(ctx context.Context, c Caller, in wire.WatchInput) (wire.Events, error) {
	var page wire.Events
	var record store.Run
	err := a.Store.Read(ctx, func(tx *store.Tx) (err error) {
		record, page.Admitted, err = c.lookUp(tx, in.Run)
		if err == nil && page.Admitted {
			page.Events = tx.Events(record.Key, in.After, pageItems)
		}
		return err
	})
	page.Last = in.Closed && len(page.Events) < pageItems
	if err != nil || !page.Admitted {
		return page, err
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
	p, err := a.Runs.FindPlan(ctx, record.Key)
	page.Stream = p != nil && p.Request.Stream
	return page, err
}
