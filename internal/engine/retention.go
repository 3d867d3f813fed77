package engine

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

const retentionDuty = "retention"

// Retain deletes what is older than the configuration's retention, now and then until ctx ends. One
// host deletes the records, and each its own files.
func (e *Engine) Retain(ctx context.Context) {
	every := e.Config.Retention.Period()
	if every == 0 {
		return
	}
	for {
		if err := e.collect(ctx, 2*every); err != nil && ctx.Err() == nil {
			e.options.Log.Warn("old runs were not all deleted, which will be tried again", e.Secrets.LogField(err))
		}
		select {
		case <-time.After(every):
		case <-ctx.Done():
			return
		}
	}
}

func (e *Engine) collect(ctx context.Context, term time.Duration) error {
	var hasDuty bool
	err := e.Store.Write(ctx, func(tx *store.Tx) error {
		hasDuty = tx.TakeDuty(retentionDuty, e.Host.ID, term)
		return nil
	})
	olderThan := func(age agent.Duration, sessions bool) error {
		if age == 0 {
			return nil
		}
		in := wire.CollectInput{Before: time.Now().Add(-time.Duration(age)), Sessions: sessions, Host: e.Host.ID}
		if hasDuty {
			if _, err := e.Admin.CollectRecords(ctx, admin.Caller{}, in); err != nil {
				return err
			}
		}
		_, err := e.Admin.CollectFiles(ctx, admin.Caller{}, in)
		return err
	}
	return errors.Join(err, olderThan(e.Config.Retention.Runs, false), olderThan(e.Config.Retention.Sessions, true))
}
