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
	// Sides shows both sides of each of Conflicts. It quotes the files, and is not stored.
	Sides map[string]string `json:"-"`
}

// MergeOptions may be left zero.
type MergeOptions struct {
	// Writable, unless nil, may refuse a path that would change.
	Writable func(path string) error
	// Prevails settles the conflicts in some paths. Changes to them that do not conflict are merged.
	Prevails map[string]Side
}

// addConflict keeps the sides of no more conflicts than are listed.
func (m *Merge) addConflict(path string, why error) {
	m.ConflictCount++
	if len(m.Conflicts) == MaxListed {
		return
	}
	if m.Sides == nil {
		m.Sides = map[string]string{}
	}
	m.Conflicts = append(m.Conflicts, path)
	m.Sides[path] = why.Error()
}

// PlanMerge works out how to bring the changes between the snapshots base and theirs into
// root, and changes nothing there. Conflicts are no error.
func (v *Vault) PlanMerge(ctx context.Context, root, base, theirs string, options MergeOptions) (Merge, error) {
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

	planned, err := planner{localTarget{v, dir}}.plan(ctx, edits, options)
	m := planned.merge
	if err != nil || m.ConflictCount > 0 {
		return m, err
	}
	m.Before, err = v.putTree(planned.before)
	if err != nil {
		return Merge{}, err
	}
	m.After, err = v.putTree(planned.after)
	if err != nil {
		return Merge{}, err
	}
	return m, errors.Join(v.flush(blobs, trees), v.touch(m.Before), v.touch(m.After), v.mark(m.planned(), m))
}

// A planner has the rules of a merge, wherever its files are.
type planner struct{ target }

// A plannedMerge has yet to have its two snapshots stored.
type plannedMerge struct {
	merge         Merge
	before, after map[string]entry
}

func (p planner) plan(ctx context.Context, edits []change, options MergeOptions) (plannedMerge, error) {
	var changes []change
	m := Merge{ID: rand.Text()}
	for _, edit := range edits {
		c, err := p.mergePath(ctx, edit, options.Prevails[edit.path])
		_, conflicts := errors.AsType[conflict](err)
		switch {
		case ctx.Err() != nil:
			return plannedMerge{}, ctx.Err()
		case conflicts:
			m.addConflict(edit.path, err)
		case err != nil:
			return plannedMerge{}, err
		case c.from != c.to:
			changes = append(changes, c)
		}
	}
	var paths []string
	before := map[string]entry{}
	after := map[string]entry{}
	deleted := deletions(changes)
	for _, c := range changes {
		blocked := p.obstacle(c, deleted)
		if blocked != nil && options.Prevails[c.path] == Ours {
			continue
		}
		if options.Writable != nil {
			if err := options.Writable(c.path); err != nil {
				return plannedMerge{}, fmt.Errorf("cannot merge %q: %w", c.path, err)
			}
		}
		if blocked != nil {
			m.addConflict(c.path, fmt.Errorf("%w, which the copy can bring only once that is moved", blocked))
			continue
		}
		paths = append(paths, c.path)
		before[c.path] = c.from
		after[c.path] = c.to
	}
	slices.Sort(m.Conflicts)
	m.Paths = paths[:min(len(paths), MaxListed)]
	m.PathCount = len(paths)
	return plannedMerge{m, before, after}, nil
}

// mergePath returns the change that takes in their edit, from what is on disk, or a [conflict].
func (p planner) mergePath(ctx context.Context, edit change, prevails Side) (change, error) {
	ours, content, err := p.current(ctx, edit)
	switch {
	case err != nil:
		return change{}, err
	case ours == edit.to && ours.kind != skipped:
		return change{}, nil
	case ours == edit.from && !edit.skipped():
		return edit, nil
	}
	merged, err := p.mergeFile(ctx, edit, ours, content, prevails)
	switch {
	case !errors.Is(err, errIndivisible):
		return change{edit.path, ours, merged}, err
	case prevails == Ours:
		return change{}, nil
	case prevails == Theirs && edit.to.kind != skipped:
		return change{edit.path, ours, edit.to}, nil
	}
	return change{}, p.wholeConflict(ctx, ours, content, edit.to)
}

var errIndivisible = errors.New("only one side or the other can be taken")

// mergeFile joins two changes to one file. content is that of ours, or nil if it is large.
func (p planner) mergeFile(ctx context.Context, edit change, ours entry, content []byte, prevails Side) (entry, error) {
	base := edit.from
	theirs := edit.to
	if base.kind != file || ours.kind != file || theirs.kind != file {
		return entry{}, errIndivisible
	}
	perm, agreed := pick(base.perm, ours.perm, theirs.perm)
	if !agreed && prevails == Neither {
		return entry{}, errIndivisible
	}
	if !agreed && prevails == Theirs {
		perm = theirs.perm
	}
	id, agreed := pick(base.id, ours.id, theirs.id)
	kept, err := p.keep(ours, content)
	if err != nil {
		return entry{}, err
	}
	if content == nil && (!agreed || id == ours.id && !kept) {
		return entry{}, errIndivisible
	}
	if !agreed {
		id, err = p.mergeContent(ctx, base, content, theirs, prevails)
	}
	return entry{file, perm, id}, err
}

// pick merges values that have no parts.
func pick[T comparable](base, ours, theirs T) (_ T, ok bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

func (p planner) mergeContent(ctx context.Context, base entry, ours []byte, theirs entry, prevails Side) (id string, err error) {
	if p.isLarge(base) || p.isLarge(theirs) {
		return "", errIndivisible
	}
	original, err := p.content(ctx, base)
	if err != nil {
		return "", err
	}
	edited, err := p.content(ctx, theirs)
	if err != nil {
		return "", err
	}
	if isBinary(original) || isBinary(ours) || isBinary(edited) {
		return "", errIndivisible
	}
	merged, clashes := mergeLines(string(original), string(ours), string(edited), prevails)
	if len(clashes) > 0 && prevails == Neither {
		return "", lineConflict(clashes)
	}
	// One side's lines in UTF-8 and the other's in another encoding make a file that is in neither.
	if !utf8.ValidString(merged) && (beyondASCII(ours) || beyondASCII(edited)) {
		return "", errIndivisible
	}
	return p.put(ctx, []byte(merged))
}

// beyondASCII reports whether content is UTF-8, and could not just as well be ASCII.
func beyondASCII(content []byte) bool {
	return utf8.Valid(content) && utf8.RuneCount(content) < len(content)
}
