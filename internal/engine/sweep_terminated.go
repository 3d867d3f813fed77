package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/durable/store"
)

const (
	// lookBack is how far the first look for terminated runs goes.
	lookBack = 24 * time.Hour
	// listLag allows for Temporal's lists, and for its clock.
	listLag = time.Minute
)

// sweepTerminated ends the terminated runs whose tools still work elsewhere, so that those are canceled.
// It goes by Temporal's list, since there may be too many runs that wait to ask about each.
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
	var record store.Run
	var working bool
	err := s.engine.Store.Read(ctx, func(tx *store.Tx) error {
		var known bool
		record, known = tx.FindLatestRun(id)
		working = known && record.Live() && slices.ContainsFunc(tx.OpenEffects(record.Session), store.Effect.Awaited)
		return nil
	})
	if err == nil && working {
		_, err = s.engine.Runs.EvictClosed(ctx, record)
	}
	return err
}
