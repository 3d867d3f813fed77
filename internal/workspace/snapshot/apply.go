package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/text"
)

// Progress is how far a merge has got.
type Progress string

// The stages of a merge.
const (
	NotStarted Progress = "not_started" // every path is as it was
	Partial    Progress = "partial"     // some are merged, and Apply can do the rest
	Complete   Progress = "complete"    // all are merged, or were before later edits
	Diverged   Progress = "diverged"    // one is neither merged nor proven never to have been
)

// The names of a merge's marks in the vault. The first is removed before any path is changed, so
// it proves that none has been.
func (m Merge) planned() string { return text.Digest(m.ID) + ".planned" }
func (m Merge) ended() string   { return text.Digest(m.ID) + ".ended" }

func (m Merge) staging() string { return stagingPrefix + text.Digest(m.ID)[:16] }

// Progress finds out how much of a merge is in root, and changes nothing.
func (v *Vault) Progress(root string, m Merge) (Progress, error) {
	if m.ConflictCount > 0 {
		return NotStarted, nil
	}
	if v.has(merges, m.ended()) {
		return Complete, nil
	}
	dir, err := os.OpenRoot(root)
	if err != nil {
		return "", err
	}
	defer func() { _ = dir.Close() }()
	return m.progress(v.pending(dir, m))
}

// progress judges what a look for the pending changes has found.
func (m Merge) progress(pending []change, err error) (Progress, error) {
	switch {
	case errors.Is(err, errDiverged):
		return Diverged, nil
	case err != nil:
		return "", err
	case len(pending) == 0:
		return Complete, nil
	case len(pending) == m.PathCount:
		return NotStarted, nil
	}
	return Partial, nil
}

var errDiverged = errors.New("has changed since the merge was planned")

// unmade reports whether there is proof that a change was never made. That its path is as it was
// is none: someone may have put it back.
func (v *Vault) unmade(root *os.Root, m Merge, c change) bool {
	if v.has(merges, m.planned()) {
		return true
	}
	_, err := root.Lstat(stagedName(m.staging(), c))
	return err == nil
}

// pending returns the merge's changes that are yet to be made.
func (v *Vault) pending(root *os.Root, m Merge) ([]change, error) {
	changes, err := v.diff(m.Before, m.After)
	if err != nil {
		return nil, err
	}
	var pending []change
	for _, c := range changes {
		switch now, _, err := leaf(root, c.path); {
		case err != nil:
			return nil, err
		case now == c.from && v.unmade(root, m, c):
			pending = append(pending, c)
		case now != c.to:
			return nil, fmt.Errorf("%q %w", c.path, errDiverged)
		}
	}
	return pending, nil
}

// Apply carries out a merge, or what a crash has left of it. It checks and stages every path
// before it changes one, and from then on disregards ctx. The error wraps [agent.ErrRejected]
// if neither this call nor an earlier one changed anything. The caller keeps other writers,
// and other calls for the same merge, out of root meanwhile.
func (v *Vault) Apply(ctx context.Context, root string, m Merge) (err error) {
	defer func() {
		if err != nil && (m.ConflictCount > 0 || v.has(merges, m.planned())) {
			err = fmt.Errorf("%w: %w", agent.ErrRejected, err)
		}
	}()
	if m.ConflictCount > 0 {
		return fmt.Errorf("the merge has conflicts in %q", m.Conflicts)
	}
	if v.has(merges, m.ended()) {
		return nil
	}
	unlock, err := v.lock(ctx, syscall.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	dir, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()

	u := update{vault: v, root: dir, staging: m.staging()}
	defer u.clean()
	u.changes, err = v.pending(dir, m)
	if err != nil {
		return err
	}
	if err := u.stage(ctx); err != nil {
		return err
	}
	// Staging takes time, in which a person may have saved a file.
	if _, err := v.pending(dir, m); err != nil {
		return err
	}
	if err := v.begin(m); err != nil {
		return err
	}
	if err := u.commit(sync.OnceFunc(func() { crashpoint.At("mid-act") })); err != nil {
		return err
	}
	u.clean()
	return v.mark(m.ended(), m)
}

// begin gives up the proof that a merge has changed nothing.
func (v *Vault) begin(m Merge) error {
	if err := unlessMissing(os.Remove(v.path(merges, m.planned()))); err != nil {
		return err
	}
	return v.flush(merges)
}

// mark records a stage of a merge. The mark lasts as long as the snapshot that it names.
func (v *Vault) mark(name string, m Merge) error {
	return errors.Join(v.write(merges, name, []byte(m.After)), v.flush(merges))
}

func (v *Vault) markedSnapshot(name string) string {
	id, _ := os.ReadFile(v.path(merges, name))
	return string(id)
}
