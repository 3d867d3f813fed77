package engine

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// lookBack is how far the first look for terminated runs goes.
	lookBack = 24 * time.Hour
	// listLag allows for Temporal's lists, and for its clock.
	listLag = time.Minute
)

// sweepTerminated ends the terminated runs in the store, so that their tools are canceled and their watchers
// hear, and tells the webhook of each. It goes by Temporal's list, since there may be too many runs that wait to ask about each.
func (s *Sweeper) sweepTerminated(ctx context.Context) error {
	e := s.engine
	now := time.Now()
	after := now.Add(-lookBack)
	if s.listed.After(after) {
		after = s.listed.Add(-listLag)
	}
	ids, err := e.options.Cluster.CutShort(ctx, after)
	for _, id := range ids {
		err = errors.Join(err, s.seeToTerminated(ctx, id))
	}
	if err == nil {
		s.listed = now
	}
	return err
}

func (s *Sweeper) seeToTerminated(ctx context.Context, id string) error {
	e := s.engine
	var record store.Run
	var known bool
	err := e.Store.Read(ctx, func(tx *store.Tx) error {
		record, known = tx.FindLatestRun(id)
		known = known && tx.Kept(record.Key)
		return nil
	})
	if err != nil || !known {
		return err
	}
	if record.Live() {
		if _, err := e.Runs.EvictClosed(ctx, record); err != nil {
			return err
		}
	}
	if e.Config.Webhook.URL == "" {
		return nil
	}
	return s.deliverEnd(ctx, record.Key)
}

// deliverEnd can be repeated. It leaves alone a run that a reset has given another execution.
func (s *Sweeper) deliverEnd(ctx context.Context, key string) error {
	r, err := s.engine.Runs.Visit(ctx, key)
	if err != nil {
		return err
	}
	record, err := r.Record(ctx)
	result := record.Result
	if err != nil || record.Live() || result.Error == nil || result.Error.Code != agent.CodeTerminated || r.Plan.Replay != nil {
		return err
	}
	data := agent.EventData{Result: &result, Metadata: r.Plan.Request.Metadata, URL: s.engine.Config.HTTP.RunURL(record.ID)}
	event := agent.Event{RunID: record.ID, Time: record.Ended, Type: agent.EventDone, Data: data}
	return s.engine.options.Cluster.Deliver(ctx, wire.NotifyInput{ID: record.LastExecution() + ".done", Event: event})
}
