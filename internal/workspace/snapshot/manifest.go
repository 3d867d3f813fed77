package snapshot

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// maxManifestBytes bounds what is read back, since commands in the sandbox can replace it.
const maxManifestBytes = 64 << 20

// A manifest is a snapshot in a sandbox: the entries by path, with no directories. A link's id is
// its target, and a file's is that of its content, a colon and its size.
type manifest map[string]entry

func storedFile(perm fs.FileMode, content string, size int64) entry {
	return entry{file, perm, content + ":" + strconv.FormatInt(size, 10)}
}

// stored takes apart the id of a file in a manifest.
func (e entry) stored() (content string, size int64) {
	content, digits, _ := strings.Cut(e.id, ":")
	size, _ = strconv.ParseInt(digits, 10, 64) // a skipped file has none
	return content, size
}

// changesTo returns the differences from another manifest, sorted by path.
func (m manifest) changesTo(other manifest) []change {
	all := manifest{}
	maps.Copy(all, m)
	maps.Copy(all, other)
	var changes []change
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if m[name] != other[name] {
			changes = append(changes, change{name, m[name], other[name]})
		}
	}
	return changes
}

func (r *Remote) save(ctx context.Context, m manifest) (string, error) {
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if e := m[name]; e.kind != absent {
			data = fmt.Appendf(data, "%c %o\x00%s\x00%s\x00", e.kind, e.perm, e.id, name)
		}
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(data)
	if err := errors.Join(err, writer.Close()); err != nil {
		return "", err
	}
	id := text.Digest(data)
	return id, r.Workspace.SaveManifest(ctx, id, packed.Bytes())
}

func (r *Remote) load(ctx context.Context, id string) (manifest, error) {
	packed, err := r.Workspace.Manifest(ctx, id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, ErrNotInSandbox)
	}
	if err != nil {
		return nil, err
	}
	damaged := fmt.Errorf("snapshot %s in the sandbox is damaged", id)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, damaged
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxManifestBytes))
	if err != nil || text.Digest(data) != id {
		return nil, damaged
	}
	m := manifest{}
	for fields := strings.Split(string(data), "\x00"); len(fields) >= 3; fields = fields[3:] {
		e := entry{id: fields[1]}
		if _, err := fmt.Sscanf(fields[0], "%c %o", &e.kind, &e.perm); err != nil {
			return nil, damaged
		}
		m[fields[2]] = e
	}
	return m, nil
}

func (r *Remote) diff(ctx context.Context, from, to string) (changes []change, after manifest, err error) {
	before, err := r.load(ctx, from)
	if err != nil {
		return nil, nil, err
	}
	after, err = r.load(ctx, to)
	return before.changesTo(after), after, err
}

func (r *Remote) ignoreFiles(ctx context.Context, m manifest) (ignoreFiles, error) {
	files := ignoreFiles{}
	for name, e := range m {
		if dir, base := path.Split(name); base == ignoreFile && e.kind == file {
			content, err := r.content(ctx, e)
			if err != nil {
				return nil, err
			}
			files[dir] = string(content)
		}
	}
	return files, nil
}

func (r *Remote) content(ctx context.Context, e entry) ([]byte, error) {
	if e.kind != file {
		return []byte(e.id), nil
	}
	id, _ := e.stored()
	content, err := r.Workspace.Content(ctx, id)
	return append([]byte{}, content...), err // to a merge, nil means too large
}

// An inventory is what is in a sandbox's workspace, but for the content of directories that were passed over.
type inventory struct {
	// items has each directory before its content.
	items  []remote.Item
	byPath map[string]remote.Item
}

// inventoryFor has all that lies above, at and below the paths of some changes.
func inventoryFor(ctx context.Context, w *remote.Workspace, changes []change) (inventory, error) {
	found, err := listRemote(ctx, w, false)
	for _, item := range found.items {
		if item.PassedOver && slices.ContainsFunc(changes, func(c change) bool { return workspace.Overlap(c.path, item.Path) }) {
			return inventoryOf(ctx, w)
		}
	}
	return found, err
}

// inventoryOf has everything, ignored or not.
func inventoryOf(ctx context.Context, w *remote.Workspace) (inventory, error) {
	return listRemote(ctx, w, true)
}

func listRemote(ctx context.Context, w *remote.Workspace, enterIgnored bool) (inventory, error) {
	items, err := w.Inventory(ctx, enterIgnored)
	found := inventory{items: items, byPath: map[string]remote.Item{}}
	for _, item := range items {
		found.byPath[item.Path] = item
	}
	return found, err
}

// A hasher is [remote.Workspace.Keep] or [remote.Workspace.Identify].
type hasher func(context.Context, []remote.Item) ([]string, error)

// entriesOf reads items, and takes those over maxSize for skipped.
func entriesOf(ctx context.Context, items []remote.Item, maxSize int64, hash hasher) (manifest, error) {
	m := manifest{}
	var files []remote.Item
	for _, item := range items {
		switch {
		case item.Mode&fs.ModeSymlink != 0:
			m[item.Path] = entry{kind: link, id: item.Target}
		case item.Mode.IsDir() && item.Readable:
		case item.Mode.IsDir():
			m[item.Path] = skippedEntry(0)
		case !item.Mode.IsRegular() || !item.Readable || item.Size > maxSize:
			m[item.Path] = skippedEntry(item.Size)
		default:
			files = append(files, item)
		}
	}
	ids, err := hash(ctx, files)
	for i, id := range ids {
		m[files[i].Path] = storedFile(files[i].Mode.Perm(), id, files[i].Size)
	}
	return m, err
}

// at returns what the paths of some changes hold now.
func (in inventory) at(ctx context.Context, changes []change, hash hasher) (manifest, error) {
	var items []remote.Item
	for _, c := range changes {
		if item, exists := in.byPath[c.path]; exists {
			items = append(items, item)
		}
	}
	return entriesOf(ctx, items, anySize, hash)
}

// obstacle returns an error if something that is not to be deleted stands in a change's way.
func (in inventory) obstacle(c change, deleted map[string]bool) error {
	if c.to.kind == absent {
		return nil
	}
	for dir := range parents(c.path) {
		if item, exists := in.byPath[dir]; exists && !item.Mode.IsDir() && !deleted[dir] {
			return errInTheWay(dir, c)
		}
	}
	if !in.byPath[c.path].Mode.IsDir() {
		return nil
	}
	for _, item := range in.items {
		hasContent := !item.Mode.IsDir() || !item.Readable || reserved(path.Base(item.Path))
		if hasContent && strings.HasPrefix(item.Path, c.path+"/") && !deleted[item.Path] {
			return errInTheWay(item.Path, c)
		}
	}
	return nil
}
