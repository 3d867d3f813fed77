package run

import (
	"context"

	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/system/disk"
)

// A command does not always know what it has changed, and names ignored files too. So whether a child
// has work to merge is read from its copy, and a copy that cannot be compared counts as changed.

// compareCopy records, for a child that has a copy, whether that is as it was made.
func (r *Run) compareCopy(ctx context.Context) error {
	if r.Plan.Parent == "" {
		return nil
	}
	child, err := store.Get(ctx, r.Store, func(tx *store.Tx) store.Child { return tx.Child(r.Key) })
	if err != nil || child.Copy == "" {
		return err
	}
	unchanged := r.isAsMade(ctx, child)
	return r.Update(ctx, func(s *State) {
		s.Run.UnchangedAt = nil
		if unchanged {
			s.Run.UnchangedAt = new(s.Run.Step)
		}
	})
}

func (r *Run) isAsMade(ctx context.Context, child store.Child) bool {
	versions, err := r.Versions(ctx)
	if err != nil {
		return false
	}
	differs, err := versions.CopyDiffers(ctx, child.Copy, child.Base)
	return err == nil && !differs
}

// removeIdleHome is for a child that has ended with nothing to merge, since no merge is coming to
// remove its home. One that is on another host, or cannot be removed, goes when the copy expires.
func (r *Run) removeIdleHome() {
	if r.Plan.Host == r.keeper.host {
		_ = disk.RemoveTree(r.keeper.config.Dir(config.Homes, r.Plan.Session))
	}
}
