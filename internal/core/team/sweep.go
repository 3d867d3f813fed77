package team

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/system/disk"
)

// copyLifetime is the age at which a copy that was never merged goes, while its session has no live run.
const copyLifetime = 7 * 24 * time.Hour

// Sweep does for a tree of runs what a terminated workflow in it no longer can: a parent hears of
// the child that it waits for, and a child that nobody waits for is canceled.
func (t *Team) Sweep(ctx context.Context) error {
	members, err := store.Get(ctx, t.Store, (*store.Tx).LiveRunsInTeams)
	if err != nil {
		return err
	}
	var problems []error
	for _, member := range members {
		if member.Parent == "" { // a child is seen to with its parent, or below
			_, err := t.Runs.EvictClosed(ctx, member)
			problems = append(problems, err)
		}
		problems = append(problems, t.Runs.SettleClosedChildren(ctx, member))
	}
	return errors.Join(errors.Join(problems...), t.cancelOrphans(ctx))
}

func (t *Team) cancelOrphans(ctx context.Context) error {
	orphans, err := store.Get(ctx, t.Store, func(tx *store.Tx) []store.Run {
		return slices.DeleteFunc(tx.LiveRunsInTeams(), func(member store.Run) bool {
			return member.Parent == "" || tx.Run(member.Parent).Live()
		})
	})
	for _, orphan := range orphans {
		closed, failure := t.Runs.EvictClosed(ctx, orphan)
		if failure == nil && !closed {
			failure = t.Cluster.Cancel(ctx, orphan.ID)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// ExpireCopies removes this host's old copies. It leaves alone one of which the store has no trace:
// that may be another store's.
func (t *Team) ExpireCopies(ctx context.Context) error {
	var problems []error
	for _, dir := range disk.EntriesBefore(t.Config.Dir(config.Copies), time.Now().Add(-copyLifetime)) {
		problems = append(problems, t.expire(ctx, dir))
	}
	return errors.Join(problems...)
}

// expire records the end of a copy before it removes it, so that no run can begin to merge half of it.
func (t *Team) expire(ctx context.Context, dir string) error {
	var unneeded []string
	err := t.Store.Write(ctx, func(tx *store.Tx) error {
		unneeded = nil
		first, known := tx.FindChildWithCopy(filepath.Base(dir))
		if !known {
			return nil
		}
		parent := tx.LockRun(first.Parent)
		if holder, held := tx.FindHolder(parent.Session); parent.Live() || held && holder.Live() {
			return nil
		}
		unneeded = []string{dir}
		for _, child := range tx.SessionChildren(parent.Session) {
			if child.Copy != first.Copy {
				continue
			}
			child.Expired = true
			tx.PutChild(child)
			if child.Successor == "" {
				unneeded = append(unneeded, t.homeOf(parent.Scope, child))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, name := range unneeded {
		err = errors.Join(err, disk.RemoveTree(name))
	}
	return err
}
