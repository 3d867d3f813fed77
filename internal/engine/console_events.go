package engine

import (
	"context"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// pageBytes keeps a page, even as base64, under the size at which Temporal warns.
	pageBytes = 360 << 10
	pageItems = 200
	longPoll  = 20 * time.Second
)

// ReadEvents returns a run's next stored events. It waits a while for some, or until ctx ends.
func (c Console) ReadEvents(ctx context.Context, in wire.WatchInput) (wire.Events, error) {
	waiting, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	ctx = context.WithoutCancel(ctx)
	for pause := 10 * time.Millisecond; ; pause = min(pause+pause/8, 200*time.Millisecond) {
		page, err := c.eventsNow(ctx, in)
		if err != nil || in.Closed || len(page.Events) > 0 {
			return page, err
		}
		select {
		case <-time.After(pause):
		case <-waiting.Done():
			return page, nil
		}
	}
}

func (c Console) eventsNow(ctx context.Context, in wire.WatchInput) (page wire.Events, err error) {
	var run store.Run
	err = c.Store.Read(ctx, func(tx *store.Tx) (err error) {
		if run, page.Admitted, err = c.lookUp(tx, in.Run); err == nil && page.Admitted {
			page.Events = tx.Events(run.Key, in.After, pageItems)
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
			// Temporal may yet retry the run, so a watcher has its end from the workflow.
			page.Events[i].Data = agent.EventData{}
		}
		if size += len(mustJSON(page.Events[i])); size > pageBytes && i > 0 {
			page.Events, page.Last = page.Events[:i], false
			break
		}
	}
	if page.Last && !run.Live() {
		page.Result = &run.Result
	}
	p, err := c.loadPlan(ctx, run.Key)
	page.Stream = p != nil && p.Request.Stream
	return page, err
}
