package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/workspace/gitignore"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// anySize is the limit on a file in the snapshots of a merge.
const anySize = math.MaxInt64

// scanTries allows for a background job that deletes a file between its listing and its reading.
const scanTries = 3

// restoring names the update of every restore, so that each bars what an earlier one has left on its way.
const restoring = "restore"

// settlePatience is how long a commit whose answer was lost is asked after.
const settlePatience = 30 * time.Second

// ErrNotInSandbox goes with [ErrNotFound] for a snapshot that was kept in a sandbox, and so has
// probably gone with an earlier one.
var ErrNotInSandbox = errors.New("the session's sandbox does not have it")

// Remote does for a workspace in a sandbox what a [Vault] does for a directory, by the same rules.
// The worker decides what is ignored and what conflicts. The content stays in the sandbox, where any
// worker finds it.
type Remote struct{ Workspace *remote.Workspace }

// Take is [Vault.Take].
func (r *Remote) Take(ctx context.Context) (string, error) {
	m, err := scanPatiently(ctx, r.Workspace, nil, MaxFileBytes, r.Workspace.Keep)
	if err != nil {
		return "", err
	}
	return r.save(ctx, m)
}

// TakeAs is [Vault.TakeAs]. It stores no content, so that a disk that is filling can still be rewound:
// its snapshot can only be compared.
func (r *Remote) TakeAs(ctx context.Context, like string) (string, error) {
	_, now, err := r.scanAs(ctx, like)
	if err != nil {
		return "", err
	}
	return r.save(ctx, now)
}

// scanAs returns a snapshot, and the workspace as that snapshot's rules would have it.
func (r *Remote) scanAs(ctx context.Context, like string) (then, now manifest, err error) {
	then, err = r.load(ctx, like)
	if err != nil {
		return nil, nil, err
	}
	ignores, err := r.ignoreFiles(ctx, then)
	if err != nil {
		return nil, nil, err
	}
	now, err = scanPatiently(ctx, r.Workspace, ignores, MaxFileBytes, r.Workspace.Identify)
	return then, now, err
}

// TakeCopy is [Vault.TakeWithLarge] of a working copy.
func (r *Remote) TakeCopy(ctx context.Context, dir string) (string, error) {
	inCopy := r.Workspace.InCopy(dir)
	m, err := scanPatiently(ctx, inCopy, nil, anySize, inCopy.Keep)
	if err != nil {
		return "", err
	}
	return r.save(ctx, m)
}

func scanPatiently(ctx context.Context, w *remote.Workspace, ignores ignoreFiles, maxSize int64, hash hasher) (manifest, error) {
	for try := 1; ; try++ {
		m, err := scanRemote(ctx, w, ignores, maxSize, hash)
		switch {
		case err == nil:
			return m, nil
		case try == scanTries || !errors.Is(err, remote.ErrUnread):
			return nil, fmt.Errorf("snapshot: %w", err)
		}
	}
}

func scanRemote(ctx context.Context, w *remote.Workspace, ignores ignoreFiles, maxSize int64, hash hasher) (manifest, error) {
	items, err := listUnignored(ctx, w, ignores, false)
	if slices.ContainsFunc(items, func(item remote.Item) bool { return item.PassedOver }) {
		items, err = listUnignored(ctx, w, ignores, true) // the sandbox went by other rules
	}
	if err != nil {
		return nil, err
	}
	var size int64
	for _, item := range items {
		if item.Mode.IsRegular() && item.Size <= MaxFileBytes {
			size += item.Size
		}
	}
	if len(items) > MaxFiles || size > MaxBytes {
		return nil, fmt.Errorf("%w: over %d files or %d MiB; add what need not be kept to .gitignore", ErrTooLarge, MaxFiles, MaxBytes>>20)
	}
	return entriesOf(ctx, items, maxSize, hash)
}

// listUnignored returns the items that belong in a snapshot.
func listUnignored(ctx context.Context, w *remote.Workspace, ignores ignoreFiles, enterIgnored bool) ([]remote.Item, error) {
	found, err := listRemote(ctx, w, enterIgnored)
	if err != nil {
		return nil, err
	}
	// It has no key for a directory that is ignored.
	rules := map[string]*gitignore.Rules{}
	enter := func(dir string, inherited *gitignore.Rules) (err error) {
		item, onDisk := found.byPath[dir+ignoreFile]
		var unread error
		rules[dir], err = ignores.extend(inherited, dir, onDisk, func() (content string) {
			if item.Mode.IsRegular() && item.Readable {
				content, unread = fetchIgnoreFile(ctx, w, item.Path)
			}
			return content
		})
		return cmp.Or(unread, err)
	}
	if err := enter("", nil); err != nil {
		return nil, err
	}
	var items []remote.Item
	for _, item := range found.items {
		dir, name := path.Split(item.Path)
		inForce, entered := rules[dir]
		if !entered || isSpecial(item) || reserved(name) || inForce.Lists(item.Path, item.Mode.IsDir()) {
			continue
		}
		items = append(items, item)
		if item.Mode.IsDir() {
			if err := enter(item.Path+"/", inForce); err != nil {
				return nil, err
			}
		}
	}
	return items, nil
}

func isSpecial(item remote.Item) bool { return item.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }

func fetchIgnoreFile(ctx context.Context, w *remote.Workspace, name string) (string, error) {
	f, err := w.Open(ctx, name)
	if err != nil {
		return "", unlessMissing(err)
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(f, gitignore.MaxFileBytes+1))
	return string(content), err
}

// Changed is [Vault.Changed].
func (r *Remote) Changed(ctx context.Context, from, to string) ([]string, error) {
	changes, _, err := r.diff(ctx, from, to)
	return pathsOf(changes), err
}

// Patch is [Vault.Patch].
func (r *Remote) Patch(ctx context.Context, from, to string) ([]byte, error) {
	edits, err := r.edits(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return patchOf(edits, func(e entry) ([]byte, error) { return r.content(ctx, e) })
}

func (r *Remote) edits(ctx context.Context, from, to string) ([]change, error) {
	changes, after, err := r.diff(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return withoutNewlyIgnored(changes, func() (ignoreFiles, error) { return r.ignoreFiles(ctx, after) })
}

// Restore is [Vault.RestoreOnly].
func (r *Remote) Restore(ctx context.Context, to string, allows func(path string) bool) error {
	if err := r.Workspace.ForgetUpdate(ctx, restoring); err != nil {
		return err
	}
	then, now, err := r.scanAs(ctx, to)
	if err != nil {
		return err
	}
	ticket, err := r.stage(ctx, restoring, restorable(now.changesTo(then), allows))
	if err != nil {
		return fmt.Errorf("restore the workspace: %w", err)
	}
	_, err = r.commit(ctx, restoring, ticket)
	return err
}

func (r *Remote) stage(ctx context.Context, update string, changes []change) (ticket string, err error) {
	found, err := inventoryFor(ctx, r.Workspace, changes)
	if err != nil {
		return "", err
	}
	deleted := deletions(changes)
	var staged []remote.Change
	for _, c := range changes {
		if err := found.obstacle(c, deleted); err != nil {
			return "", err
		}
		next := remote.Change{Path: c.path, Perm: c.to.perm}
		if c.to.kind == link {
			next.Target = c.to.id
		} else {
			next.Content, _ = c.to.stored()
		}
		staged = append(staged, next)
	}
	return r.Workspace.Stage(ctx, update, staged)
}

// commit asks the sandbox what became of an update whose answer was lost. That also bars it from landing
// late, so it is done even if the caller has left. With an error, untouched says that nothing has changed.
func (r *Remote) commit(ctx context.Context, update, ticket string) (untouched bool, err error) {
	err = r.Workspace.Commit(ctx, update, ticket)
	if err == nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settlePatience)
	defer cancel()
	marks, unsettled := r.Workspace.SettleUpdate(ctx, update)
	switch {
	case unsettled != nil:
		return false, fmt.Errorf("%w; the files may yet change, since the request could not be called off: %w", err, unsettled)
	case marks.Ended():
		return false, nil
	}
	return marks.Untouched(), err
}
