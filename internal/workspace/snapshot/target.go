package snapshot

import (
	"context"
	"os"
)

// A target is the workspace that a merge is planned for, and the store of its snapshots.
type target interface {
	// current returns what an edit's path holds. The content is nil if it is large, or not needed.
	current(ctx context.Context, edit change) (entry, []byte, error)
	obstacle(c change, deleted map[string]bool) error
	content(ctx context.Context, e entry) ([]byte, error)
	isLarge(e entry) bool
	// keep stores what current returned, and reports whether that file can now be written again.
	keep(ours entry, content []byte) (bool, error)
	// put stores a file's content, and returns the id for its entry.
	put(ctx context.Context, content []byte) (string, error)
}

// localTarget is the [target] on this host.
type localTarget struct {
	vault *Vault
	root  *os.Root
}

func (t localTarget) current(_ context.Context, edit change) (entry, []byte, error) {
	return leaf(t.root, edit.path)
}

func (t localTarget) obstacle(c change, deleted map[string]bool) error {
	return obstacle(t.root, c, deleted)
}

func (t localTarget) content(_ context.Context, e entry) ([]byte, error) { return t.vault.content(e) }
func (t localTarget) isLarge(e entry) bool                               { return t.vault.isLarge(e) }

func (t localTarget) keep(ours entry, content []byte) (bool, error) {
	_, err := t.vault.put(blobs, content)
	return t.vault.has(blobs, ours.id), err
}

func (t localTarget) put(_ context.Context, content []byte) (string, error) {
	return t.vault.put(blobs, content)
}
