package snapshot

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// Copy is [Vault.Copy], into a directory that [remote.CopyPath] has named. It may be repeated until
// the copy is worked in.
func (r *Remote) Copy(ctx context.Context, dir string) (base string, err error) {
	if err := r.Workspace.Copy(ctx, dir, MaxFiles, MaxBytes); err != nil {
		return "", fmt.Errorf("copy the workspace: %w", err)
	}
	return r.TakeCopy(ctx, dir)
}

// PlanMerge is [Vault.PlanMerge].
func (r *Remote) PlanMerge(ctx context.Context, base, theirs string, options MergeOptions) (Merge, error) {
	edits, err := r.edits(ctx, base, theirs)
	if err != nil {
		return Merge{}, err
	}
	found, err := inventoryFor(ctx, r.Workspace, edits)
	if err != nil {
		return Merge{}, err
	}
	now, err := found.at(ctx, edits, r.Workspace.Keep)
	if err != nil {
		return Merge{}, err
	}
	planned, err := planner{remoteTarget{r, found, now}}.plan(ctx, edits, options)
	m := planned.merge
	if err != nil || m.ConflictCount > 0 {
		return m, err
	}
	m.Before, err = r.save(ctx, planned.before)
	if err != nil {
		return Merge{}, err
	}
	m.After, err = r.save(ctx, planned.after)
	if err != nil {
		return Merge{}, err
	}
	return m, r.Workspace.PlanUpdate(ctx, m.ID)
}

// remoteTarget is the [target] in a sandbox.
type remoteTarget struct {
	*Remote
	inventory
	now manifest
}

// current fetches content only where both sides have changed a file.
func (t remoteTarget) current(ctx context.Context, edit change) (entry, []byte, error) {
	ours := t.now[edit.path]
	if ours == edit.to || ours == edit.from && !edit.skipped() || t.isLarge(ours) {
		return ours, nil, nil
	}
	content, err := t.content(ctx, ours)
	return ours, content, err
}

func (remoteTarget) isLarge(e entry) bool {
	_, size := e.stored()
	return e.kind == file && size > MaxFileBytes
}

// keep has nothing to store, since that was done when the file was read.
func (remoteTarget) keep(entry, []byte) (bool, error) { return true, nil }

func (t remoteTarget) put(ctx context.Context, content []byte) (string, error) {
	id, err := t.Workspace.PutContent(ctx, content)
	return storedFile(0, id, int64(len(content))).id, err
}

// Progress is [Vault.Progress]. It also bars a request that a dead worker sent from landing late.
func (r *Remote) Progress(ctx context.Context, m Merge) (Progress, error) {
	if m.ConflictCount > 0 {
		return NotStarted, nil
	}
	marks, err := r.Workspace.SettleUpdate(ctx, m.ID)
	if err != nil {
		return "", err
	}
	if marks.Ended() {
		return Complete, nil
	}
	pending, err := r.pending(ctx, m, marks)
	return m.progress(pending, err)
}

func (r *Remote) pending(ctx context.Context, m Merge, marks remote.Marks) ([]change, error) {
	changes, _, err := r.diff(ctx, m.Before, m.After)
	if err != nil {
		return nil, err
	}
	found, err := inventoryFor(ctx, r.Workspace, changes)
	if err != nil {
		return nil, err
	}
	now, err := found.at(ctx, changes, r.Workspace.Identify)
	if err != nil {
		return nil, err
	}
	var pending []change
	for _, c := range changes {
		switch {
		case now[c.path] == c.from && marks.Unmade(c.path):
			pending = append(pending, c)
		case now[c.path] != c.to:
			return nil, fmt.Errorf("%q %w", c.path, errDiverged)
		}
	}
	return pending, nil
}

// Apply is [Vault.Apply].
func (r *Remote) Apply(ctx context.Context, m Merge) error {
	if m.ConflictCount > 0 {
		return fmt.Errorf("%w: the merge has conflicts in %q", agent.ErrRejected, m.Conflicts)
	}
	marks, err := r.Workspace.SettleUpdate(ctx, m.ID)
	if err != nil || marks.Ended() {
		return err
	}
	untouched := marks.Untouched()
	ticket, err := r.stageMerge(ctx, m, marks)
	if err == nil {
		untouched, err = r.commit(ctx, m.ID, ticket)
	}
	if err != nil && untouched {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	return err
}

func (r *Remote) stageMerge(ctx context.Context, m Merge, marks remote.Marks) (ticket string, err error) {
	pending, err := r.pending(ctx, m, marks)
	if err != nil {
		return "", err
	}
	ticket, err = r.stage(ctx, m.ID, pending)
	if err != nil {
		return "", err
	}
	// Staging takes time, in which a file may have been written.
	_, err = r.pending(ctx, m, marks)
	return ticket, err
}

// LeftOut is [Vault.LeftOut].
func (r *Remote) LeftOut(ctx context.Context, dir, theirs string) ([]string, error) {
	m, err := r.load(ctx, theirs)
	if err != nil {
		return nil, err
	}
	recorded := recordedIn(manifest{}.changesTo(m))
	inCopy := r.Workspace.InCopy(dir)
	copied, err := inventoryOf(ctx, inCopy)
	if err != nil {
		return nil, err
	}
	var unrecorded []change
	for _, item := range copied.items {
		if !recorded[item.Path] && !isSpecial(item) && !reserved(path.Base(item.Path)) {
			unrecorded = append(unrecorded, change{path: item.Path})
		}
	}
	others, err := copied.at(ctx, unrecorded, inCopy.Identify)
	if err != nil || len(others) == 0 {
		return nil, err
	}
	found, err := inventoryOf(ctx, r.Workspace)
	if err != nil {
		return nil, err
	}
	ours, err := found.at(ctx, unrecorded, r.Workspace.Identify)
	if err != nil {
		return nil, err
	}
	var lost []string
	for name, other := range others {
		mine := ours[name]
		if copied.byPath[name].Mode&fs.ModeSymlink != 0 {
			// Copy points an absolute link within the workspace at the copy.
			mine.id = strings.TrimPrefix(mine.id, r.Workspace.Root())
			other.id = strings.TrimPrefix(other.id, inCopy.Root())
		}
		if other.kind == skipped || other.kind != mine.kind || other.id != mine.id {
			lost = append(lost, name)
		}
	}
	return grouped(lost, recorded), nil
}
