package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/reckon/reckon/agent"
)

// maxListing bounds the answer of [Workspace.Inventory].
const maxListing = 32 << 20

// ErrCannotKeep means that the sandbox answers, but cannot record the files as they are.
var ErrCannotKeep = errors.New("the sandbox cannot record the files")

// ErrUnread goes with [ErrCannotKeep] if a file could not be read, as when it has just been deleted.
// Only then is another try worthwhile.
var ErrUnread = errors.New("one could not be read")

var errNoRoom = errors.New("its disk has too little room")

// Item is a name in the workspace, not followed if it is a link.
type Item struct {
	Path     string
	Mode     fs.FileMode
	Size     int64
	Target   string
	Readable bool
	// PassedOver is set for a directory that was not entered, since the sandbox takes it for ignored.
	PassedOver bool
}

// Inventory lists the workspace, each directory before its content. It does not enter .git.
func (w *Workspace) Inventory(ctx context.Context, enterIgnored bool) ([]Item, error) {
	out, err := w.repeat(ctx, vaultScript, "list", strconv.Itoa(maxListing), strconv.FormatBool(enterIgnored))
	switch {
	case err != nil:
		return nil, err
	case len(out) > maxListing:
		return nil, fmt.Errorf("%w: they cannot all be listed in %d MiB", ErrCannotKeep, maxListing>>20)
	case !bytes.HasSuffix(out, []byte("end")):
		return nil, fmt.Errorf("%w: %w", ErrCannotKeep, ErrUnread)
	}
	var items []Item
	for fields := records(string(out)); len(fields) >= 2; fields = fields[2:] {
		facts, name, _ := strings.Cut(fields[0], "/")
		item := Item{Path: name, Target: fields[1]}
		var kind rune
		if _, err := fmt.Sscanf(facts, "%t %t %c %o %d", &item.PassedOver, &item.Readable, &kind, &item.Mode, &item.Size); err != nil {
			return nil, fmt.Errorf("read the sandbox's listing: %w", err)
		}
		item.Mode = item.Mode.Perm() | fileTypes[kind]
		items = append(items, item)
	}
	return items, nil
}

// Identify returns an id for the content of each regular file.
func (w *Workspace) Identify(ctx context.Context, files []Item) ([]string, error) {
	return w.hash(ctx, "identify", files)
}

// Keep is [Workspace.Identify], and stores the content for [Workspace.Content] and [Workspace.Stage].
func (w *Workspace) Keep(ctx context.Context, files []Item) ([]string, error) {
	var size int64
	for _, file := range files {
		size += file.Size
	}
	return w.hash(ctx, "keep", files, strconv.FormatInt(size, 10))
}

var escapeForGit = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace

func (w *Workspace) hash(ctx context.Context, operation string, files []Item, args ...string) ([]string, error) {
	if len(files) == 0 {
		return nil, nil
	}
	var list []byte
	for _, file := range files {
		list = fmt.Appendf(list, "%d\t\"./%s\"\n", file.Size, escapeForGit(file.Path))
	}
	out, err := w.consume(ctx, operation, list, args...)
	switch {
	case errors.Is(err, errNoRoom):
		return nil, fmt.Errorf("%w: %w", ErrCannotKeep, err)
	case refused(err):
		return nil, fmt.Errorf("%w: %w: %w", ErrCannotKeep, ErrUnread, err)
	case err != nil:
		return nil, err
	}
	ids := strings.Fields(string(out))
	if len(ids) != len(files) {
		return nil, fmt.Errorf("the sandbox identified %d of %d files", len(ids), len(files))
	}
	return ids, nil
}

// consume runs an operation that uses up an upload, so each try makes its own.
func (w *Workspace) consume(ctx context.Context, operation string, content []byte, args ...string) ([]byte, error) {
	return retry(ctx, func() ([]byte, error) {
		upload, err := w.upload(ctx, bytes.NewReader(content))
		if errors.Is(err, agent.ErrSandboxNotFound) {
			return nil, err
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
		return w.run(ctx, vaultScript, append([]string{operation, upload}, args...)...)
	})
}

// PutContent stores content that no file has yet, and returns its id.
func (w *Workspace) PutContent(ctx context.Context, content []byte) (string, error) {
	out, err := w.consume(ctx, "put", content)
	return strings.TrimSpace(string(out)), err
}

// Content returns what was stored under an id.
func (w *Workspace) Content(ctx context.Context, id string) ([]byte, error) {
	return w.repeat(ctx, vaultScript, "get", id)
}

// SaveManifest stores the description of a snapshot.
func (w *Workspace) SaveManifest(ctx context.Context, id string, manifest []byte) error {
	_, err := w.consume(ctx, "save", manifest, id)
	return err
}

// Manifest returns the description of a snapshot, or [fs.ErrNotExist].
func (w *Workspace) Manifest(ctx context.Context, id string) ([]byte, error) {
	return w.repeat(ctx, vaultScript, "load", id)
}

// CopyPath is where a working copy is, as a command would name it.
func CopyPath(name string) string { return "~/.reckon/copies/" + name }

// InCopy returns the working copy that [CopyPath] names, which may not exist.
func (w *Workspace) InCopy(dir string) *Workspace {
	copied := *w
	copied.root = path.Join(w.state, "copies", path.Base(dir))
	return &copied
}

// Copy makes a working copy of the workspace, unless that exists or would be over a limit.
func (w *Workspace) Copy(ctx context.Context, dir string, maxFiles, maxBytes int64) error {
	_, err := w.repeat(ctx, vaultScript, "copy", path.Base(dir), strconv.FormatInt(maxFiles, 10), strconv.FormatInt(maxBytes, 10))
	return err
}

// HasCopy reports whether a working copy exists.
func (w *Workspace) HasCopy(ctx context.Context, dir string) (bool, error) {
	_, err := w.repeat(ctx, vaultScript, "has", path.Base(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// RemoveCopy removes a working copy, if it exists.
func (w *Workspace) RemoveCopy(ctx context.Context, dir string) error {
	_, err := w.repeat(ctx, vaultScript, "discard", path.Base(dir))
	return err
}
