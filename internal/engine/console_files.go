package engine

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
)

// unrecorded is how long a file that a live run has just made may take to show in the store.
const unrecorded = time.Hour

func (e *Engine) sessionDirs(session string) []string {
	return []string{e.dir("workspaces", session), e.dir("homes", session), e.dir("jobs", session), e.dir("trails", session)}
}

func (e *Engine) copyDir(childKey string) string { return e.dir("copies", text.Digest(childKey)[:24]) }

// litter is what one host can do without.
type litter struct {
	Console
	wire.CollectInput
	spent map[string]bool // by run key
	// needed holds the directories that a kept run may yet use, and checkpoints its snapshots.
	needed      map[string]bool
	checkpoints []string
	// leases holds the workspaces that may have staging files, and inUse those to stay out of.
	leases map[string]bool
	inUse  []string
	// settled is the time before which a file is in the store if it ever will be.
	settled time.Time
	paths   []string
}

// CollectFiles deletes from a host what only deleted runs had. It follows
// [Console.CollectRecords], so a dry run must work out which runs that would have deleted.
func (c Console) CollectFiles(ctx context.Context, in wire.CollectInput) (total agent.Collected, err error) {
	if err = c.asOperator(); err == nil {
		err = c.at(ctx, in.Host)
	}
	if err != nil {
		return total, err
	}
	l := &litter{Console: c, CollectInput: in, spent: map[string]bool{}, needed: map[string]bool{}, settled: in.Before}
	if err := l.survey(ctx); err != nil {
		return total, err
	}
	l.findStaging(ctx)
	slices.Sort(l.paths)
	for _, path := range slices.Compact(l.paths) {
		if size, found := treeSize(path); found && !l.needed[path] {
			total.Paths, total.Bytes = total.Paths+1, total.Bytes+size
			if !in.DryRun {
				err = errors.Join(err, removeTree(path))
			}
		}
	}
	l.checkpoints = slices.DeleteFunc(l.checkpoints, func(id string) bool { return id == "" })
	freed, failure := c.vault.Collect(l.checkpoints, time.Since(l.settled), in.DryRun)
	total.Bytes += freed
	return total, errors.Join(err, failure)
}

func (l *litter) survey(ctx context.Context) (err error) {
	var roots []store.Run
	if l.DryRun {
		if roots, err = l.spentRuns(ctx, l.CollectInput); err != nil {
			return err
		}
	}
	err = l.Store.Read(ctx, func(tx *store.Tx) error {
		for _, run := range lineOf(tx, roots...) {
			if l.spent[run.Key] = true; run.Parent != "" || endsSession(tx, run) {
				l.paths = append(append(l.paths, l.sessionDirs(run.Session)...), l.copyDir(run.Key))
			}
		}
		l.findUnowned(tx)
		return nil
	})
	if err != nil {
		return err
	}
	return l.eachKeptRun(ctx, func(tx *store.Tx, run store.Run) {
		if run.Host != l.Engine.Host {
			return
		}
		if run.Lease != "" {
			l.leases[run.Lease] = true
		}
		if !l.spent[run.Key] {
			l.spare(tx, run)
		}
	})
}

// findUnowned finds the directories of deleted sessions and runs, and old jobs. A directory of
// which the store has no trace is left alone: it is new, or belongs to another store.
func (l *litter) findUnowned(tx *store.Tx) {
	l.leases = tx.DeletedLeases(l.Engine.Host)
	for lease := range l.leases {
		if filepath.Dir(lease) == l.dir("copies") {
			l.paths = append(l.paths, lease)
		}
	}
	for _, kind := range []string{"workspaces", "homes", "jobs", "trails"} {
		for _, dir := range olderEntries(l.dir(kind), time.Now()) {
			id := filepath.Base(dir)
			_, kept := tx.Session(id)
			// A new session of a deleted one's name makes its workspace before its record.
			ended := tx.LastEnd(id)
			old := olderThan(dir, ended) || olderThan(dir, time.Now().Add(-unrecorded)) || kind != "workspaces" && olderThan(dir, l.Before)
			if !kept && !ended.IsZero() && old {
				l.paths = append(l.paths, dir)
			} else if owner := sessionHolder(tx, id); kept && kind == "jobs" && !unsettled(tx, owner) && !l.spent[owner.Key] {
				l.paths = append(l.paths, olderEntries(dir, l.Before)...)
			}
		}
	}
}

// spare notes what a run that stays needs.
func (l *litter) spare(tx *store.Tx, run store.Run) {
	l.needed[run.Lease] = true
	l.checkpoints = append(l.checkpoints, run.First, run.Last)
	for _, step := range tx.Steps(run.Key, 0) {
		l.checkpoints = append(l.checkpoints, step.Checkpoint)
	}
	for _, child := range tx.Children(run.Key) {
		l.needed[child.Copy], l.checkpoints = true, append(l.checkpoints, child.Base)
	}
	if unsettled(tx, run) {
		l.inUse = append(l.inUse, run.Lease)
		for _, e := range tx.RunEffects(run.Key) {
			if m := (merging{}); e.Tool == childMerge && json.Unmarshal(e.Intent, &m) == nil {
				l.checkpoints = append(l.checkpoints, m.Merge.Before, m.Merge.After)
			}
		}
	}
	if recent := time.Now().Add(-unrecorded); run.Live() && recent.Before(l.settled) {
		l.settled = recent
	}
}

// findStaging finds what interrupted writes, clones and copies have left.
func (l *litter) findStaging(ctx context.Context) {
	staged := func(path string) bool { return strings.HasPrefix(filepath.Base(path), workspace.StagingPrefix) }
	for _, kind := range []string{"workspaces", "copies"} {
		for _, path := range olderEntries(l.dir(kind), time.Now().Add(-unrecorded)) {
			if staged(path) {
				l.paths = append(l.paths, path)
			}
		}
	}
	for root := range l.leases {
		overlaps := func(other string) bool { return other != "" && (within(root, other) || within(other, root)) }
		if slices.ContainsFunc(l.inUse, overlaps) || slices.Contains(l.paths, root) {
			continue
		}
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && staged(path) && olderThan(path, l.Before) {
				l.paths = append(l.paths, path)
			}
			if err == nil && entry.IsDir() && (staged(path) || entry.Name() == ".git") {
				return filepath.SkipDir
			}
			return ctx.Err()
		})
	}
}

func olderThan(path string, t time.Time) bool {
	info, err := os.Lstat(path)
	return err == nil && info.ModTime().Before(t)
}

func olderEntries(dir string, t time.Time) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); olderThan(path, t) {
			paths = append(paths, path)
		}
	}
	return paths
}

func treeSize(top string) (size int64, found bool) {
	_ = filepath.Walk(top, func(_ string, info fs.FileInfo, err error) error {
		if found = found || err == nil; err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size, found
}

// removeTree also removes read-only directories, such as those of Go's module cache in a home.
func removeTree(top string) error {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(top)
}
