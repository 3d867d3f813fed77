package engine

import (
	"context"
	"time"

	"github.com/reckon/reckon/internal/durable/store"
)

// waitingSince returns when a run began to wait for a person, or zero if it does not.
func waitingSince(tx *store.Tx, run store.Run) (since time.Time) {
	note := func(t time.Time) {
		if since.IsZero() || t.Before(since) {
			since = t
		}
	}
	for _, q := range tx.Unanswered(run.Key) {
		note(q.Pending.Since)
	}
	for _, e := range tx.OpenEffects(run.Session) {
		if e.State == store.InDoubt {
			note(e.History[len(e.History)-1].Time)
		}
	}
	return since
}

func (e *Engine) oldestWait() time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	oldest, _ := store.Get(ctx, e.Store, func(tx *store.Tx) (oldest time.Duration) {
		for _, run := range tx.LiveRuns() {
			if since := waitingSince(tx, run); !since.IsZero() {
				oldest = max(oldest, time.Since(since))
			}
		}
		return oldest
	})
	return oldest
}
