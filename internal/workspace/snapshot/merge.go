package snapshot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"unicode/utf8"
)

// MaxListed is the most paths or conflicts that a [Merge] names.
const MaxListed = 200

// Merge is a planned change to a workspace.
type Merge struct {
	// ID tells this merge from another with the same changes.
	ID string `json:"id"`
	// Before and After are snapshots of only the paths that change, and empty if there are
	// conflicts. [Vault.Changed] and [Vault.Patch] take them, and [Vault.Collect] should keep
	// them while the merge is open.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Paths lists the first of the PathCount paths that change.
	Paths     []string `json:"paths,omitzero"`
	PathCount int      `json:"path_count,omitempty"`
	// Conflicts lists the first of the ConflictCount paths that prevent the merge.
	Conflicts     []string `json:"conflicts,omitzero"`
	ConflictCount int      `json:"conflict_count,omitempty"`
}

// PlanMerge works out how to bring the changes between the snapshots base and theirs into
// root, and changes nothing there. It fails if writable, unless nil, refuses a path that
// would change. Conflicts are no error.
func (v *Vault) PlanMerge(ctx context.Context, root, base, theirs string, writable func(path string) error) (Merge, error) {
	unlock, err := v.lock(ctx, syscall.LOCK_SH)
	if err != nil {
		return Merge{}, err
	}
	defer unlock()
	edits, err := v.edits(base, theirs)
	if err != nil {
		return Merge{}, err
	}
	dir, err := os.OpenRoot(root)
	if err != nil {
		return Merge{}, err
	}
	defer func() { _ = dir.Close() }()

	var changes []change
	var conflicts []string
	for _, edit := range edits {
		c, err := v.mergePath(dir, edit)
		switch {
		case ctx.Err() != nil:
			return Merge{}, ctx.Err()
		case errors.Is(err, errConflict):
			conflicts = append(conflicts, edit.path)
		case err != nil:
			return Merge{}, err
		case c.from != c.to:
			changes = append(changes, c)
		}
	}
	var paths []string
	before := map[string]entry{}
	after := map[string]entry{}
	deleted := deletions(changes)
	for _, c := range changes {
		if writable != nil {
			if err := writable(c.path); err != nil {
				return Merge{}, fmt.Errorf("cannot merge %q: %w", c.path, err)
			}
		}
		if obstacle(dir, c, deleted) != nil {
			conflicts = append(conflicts, c.path)
			continue
		}
		paths = append(paths, c.path)
		before[c.path] = c.from
		after[c.path] = c.to
	}
	slices.Sort(conflicts)
	m := Merge{
		ID:    rand.Text(),
		Paths: paths[:min(len(paths), MaxListed)], PathCount: len(paths),
		Conflicts: conflicts[:min(len(conflicts), MaxListed)], ConflictCount: len(conflicts),
	}
	if len(conflicts) > 0 {
		return m, nil
	}
	m.Before, err = v.putTree(before)
	if err != nil {
		return Merge{}, err
	}
	m.After, err = v.putTree(after)
	if err != nil {
		return Merge{}, err
	}
	return m, errors.Join(v.flush(blobs, trees), v.touch(m.Before), v.touch(m.After), v.mark(m.planned(), m))
}

var errConflict = errors.New("conflict")

// mergePath returns the change that takes in their edit, from what is on disk.
func (v *Vault) mergePath(root *os.Root, edit change) (change, error) {
	base := edit.from
	theirs := edit.to
	ours, content, err := leaf(root, edit.path)
	switch {
	case err != nil:
		return change{}, err
	case ours.kind == absent && theirs.kind == absent:
		return change{}, nil
	case edit.skipped() || ours.kind == skipped:
		return change{}, errConflict
	case ours == theirs:
		return change{}, nil
	case ours == base:
		return edit, nil
	case base.kind != file || ours.kind != file || theirs.kind != file:
		return change{}, errConflict
	}
	perm, ok := pick(base.perm, ours.perm, theirs.perm)
	if !ok {
		return change{}, errConflict
	}
	if _, err := v.put(blobs, content); err != nil {
		return change{}, err
	}
	id, ok := pick(base.id, ours.id, theirs.id)
	if !ok {
		id, err = v.mergeContent(base, content, theirs)
	}
	return change{edit.path, ours, entry{file, perm, id}}, err
}

// pick merges values that have no parts.
func pick[T comparable](base, ours, theirs T) (_ T, ok bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

func (v *Vault) mergeContent(base entry, ours []byte, theirs entry) (id string, err error) {
	original, err := v.content(base)
	if err != nil {
		return "", err
	}
	edited, err := v.content(theirs)
	if err != nil {
		return "", err
	}
	if isBinary(original) || isBinary(ours) || isBinary(edited) {
		return "", errConflict
	}
	merged, ok := mergeLines(string(original), string(ours), string(edited))
	if !ok || len(merged) > MaxFileBytes {
		return "", errConflict
	}
	// One side's lines in UTF-8 and the other's in another encoding make a file that is in neither.
	if !utf8.ValidString(merged) && (beyondASCII(ours) || beyondASCII(edited)) {
		return "", errConflict
	}
	return v.put(blobs, []byte(merged))
}

// beyondASCII reports whether content is UTF-8, and could not just as well be ASCII.
func beyondASCII(content []byte) bool {
	return utf8.Valid(content) && utf8.RuneCount(content) < len(content)
}
