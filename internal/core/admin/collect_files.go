package admin

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/team"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
)

// unrecorded is how long a file that a live run has just made may take to show in the store.
const unrecorded = time.Hour

// survey finds what one host can do without.
type survey struct {
	admin *Admin
	in    wire.CollectInput

	// deleted holds the keys of the runs that a dry run would have deleted.
	deleted map[string]bool
	// needed holds the directories that a kept run may yet use, and checkpoints its snapshots.
	needed      map[string]bool
	checkpoints []string
	// workspaces holds those that may have staging files, and inUse those to stay out of.
	workspaces map[string]bool
	inUse      []string
	// settled is the time before which a file is in the store if it ever will be.
	settled time.Time
	// unneeded is what has been found, unless it is needed after all.
	unneeded []string
}

// CollectFiles deletes from a host what only deleted runs had. It follows [Admin.CollectRecords], so
// a dry run must work out which runs that would have deleted.
func (a *Admin) CollectFiles(ctx context.Context, c Caller, in wire.CollectInput) (agent.Collected, error) {
	var total agent.Collected
	if err := c.mustBeOperator(); err != nil {
		return total, err
	}
	if err := a.mustBeOn(ctx, in.Host); err != nil {
		return total, err
	}
	s := a.newSurvey(in)
	if err := s.readStore(ctx); err != nil {
		return total, err
	}
	problems := []error{s.findStaging(ctx)}
	slices.Sort(s.unneeded)
	for _, name := range slices.Compact(s.unneeded) {
		size, found := disk.TreeSize(name)
		if !found || s.needed[name] {
			continue
		}
		total.Paths++
		total.Bytes += size
		if !in.DryRun {
			problems = append(problems, disk.RemoveTree(name))
		}
	}
	freed, err := a.Vault.CollectBefore(s.keptCheckpoints(), s.settled, in.DryRun)
	total.Bytes += freed
	return total, errors.Join(append(problems, err)...)
}

func (a *Admin) newSurvey(in wire.CollectInput) *survey {
	return &survey{admin: a, in: in, deleted: map[string]bool{}, needed: map[string]bool{}, workspaces: map[string]bool{}, settled: in.Before}
}

func (s *survey) keptCheckpoints() []string {
	return slices.DeleteFunc(s.checkpoints, func(id string) bool { return id == "" })
}

func (s *survey) readStore(ctx context.Context) (err error) {
	a := s.admin
	var roots []store.Run
	if s.in.DryRun {
		if roots, err = a.deletableRuns(ctx, s.in); err != nil {
			return err
		}
	}
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		for _, record := range tx.WithDescendants(roots...) {
			s.deleted[record.Key] = true
			if record.Parent != "" && isContinued(tx, record) {
				s.unneeded = append(s.unneeded, a.Config.CopyDir(record.Key))
			} else if record.Parent != "" || endsSession(tx, record) {
				s.unneeded = append(s.unneeded, a.dirsOf(record)...)
			}
		}
		s.findUnowned(tx)
		return nil
	})
	if err != nil {
		return err
	}
	return s.readKeptRuns(ctx)
}

func (s *survey) readKeptRuns(ctx context.Context) error {
	return s.admin.eachKeptRun(ctx, func(tx *store.Tx, record store.Run) {
		if record.Host != s.admin.Host.ID {
			return
		}
		if record.Lease != "" {
			s.workspaces[record.Lease] = true
		}
		if !s.deleted[record.Key] {
			s.spare(tx, record)
		}
	})
}

// findUnowned finds the directories of deleted sessions and runs, and old jobs. A directory of
// which the store has no trace is left alone: it is new, or belongs to another store.
func (s *survey) findUnowned(tx *store.Tx) {
	settings := s.admin.Config
	for _, lease := range tx.DeletedLeases(s.admin.Host.ID) {
		s.workspaces[lease] = true
		if filepath.Dir(lease) == settings.Dir(config.Copies) {
			s.unneeded = append(s.unneeded, lease)
		}
	}
	for _, area := range config.SessionAreas {
		for _, dir := range disk.EntriesBefore(settings.Dir(area), time.Now()) {
			session := filepath.Base(dir)
			if _, kept := tx.FindSession(session); !kept {
				s.findInDeleted(area, dir, tx.LastEnd(session))
				continue
			}
			if holder, held := tx.FindHolder(session); held && area == config.Jobs && !unsettled(tx, holder) && !s.deleted[holder.Key] {
				s.unneeded = append(s.unneeded, disk.EntriesBefore(dir, s.in.Before)...)
			}
		}
	}
}

// findInDeleted is for the directory of a session that the store does not have.
func (s *survey) findInDeleted(area config.Area, dir string, lastEnd time.Time) {
	// A new session of a deleted one's name makes its workspace before its record.
	old := disk.ChangedBefore(dir, lastEnd) ||
		disk.ChangedBefore(dir, time.Now().Add(-unrecorded)) ||
		area != config.Workspaces && disk.ChangedBefore(dir, s.in.Before)
	if old && !lastEnd.IsZero() {
		s.unneeded = append(s.unneeded, dir)
	}
}

// spare notes what a run that stays needs.
func (s *survey) spare(tx *store.Tx, record store.Run) {
	s.needed[record.Lease] = true
	s.checkpoints = append(s.checkpoints, record.First, record.Last)
	for _, step := range tx.Steps(record.Key, 0) {
		s.checkpoints = append(s.checkpoints, step.Checkpoint)
	}
	for _, child := range tx.Children(record.Key) {
		s.needed[child.Copy] = true
		s.checkpoints = append(s.checkpoints, child.Base)
	}
	if unsettled(tx, record) {
		s.inUse = append(s.inUse, record.Lease)
		for _, e := range tx.RunEffects(record.Key) {
			s.checkpoints = append(s.checkpoints, team.MergeCheckpoints(e)...)
		}
	}
	if recent := time.Now().Add(-unrecorded); record.Live() && recent.Before(s.settled) {
		s.settled = recent
	}
}

func isStaging(name string) bool {
	return strings.HasPrefix(filepath.Base(name), workspace.StagingPrefix)
}

// findStaging finds what interrupted writes, clones and copies have left.
func (s *survey) findStaging(ctx context.Context) error {
	for _, area := range []config.Area{config.Workspaces, config.Copies, config.Homes} {
		for _, name := range disk.EntriesBefore(s.admin.Config.Dir(area), time.Now().Add(-unrecorded)) {
			if isStaging(name) {
				s.unneeded = append(s.unneeded, name)
			}
		}
	}
	for root := range s.workspaces {
		overlaps := func(other string) bool { return other != "" && workspace.Overlap(root, other) }
		if slices.ContainsFunc(s.inUse, overlaps) || slices.Contains(s.unneeded, root) {
			continue
		}
		err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, unreadable error) error {
			if unreadable == nil && isStaging(name) && disk.ChangedBefore(name, s.in.Before) {
				s.unneeded = append(s.unneeded, name)
			}
			if unreadable == nil && entry.IsDir() && (isStaging(name) || entry.Name() == ".git") {
				return filepath.SkipDir
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}
