package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace/gitignore"
)

// helpers is how many more goroutines a scan may use. They mostly wait for the disk.
const helpers = 8

// Take records the files under root and returns the snapshot's id, a digest of their names,
// modes and content.
func (v *Vault) Take(ctx context.Context, root string) (id string, err error) {
	unlock, err := v.lock(ctx, syscall.LOCK_SH)
	if err != nil {
		return "", err
	}
	defer unlock()
	return v.take(ctx, root, view{})
}

// Latest returns the id of the snapshot that was last taken of root, or "".
func (v *Vault) Latest(root string) string { return v.loadCache(cacheOf(root)).Dirs[""].Tree }

func cacheOf(root string) string { return text.Digest(filepath.Clean(root)) }

// TakeAs is Take by the .gitignore files of another snapshot, which is how restoring that one
// sees root.
func (v *Vault) TakeAs(ctx context.Context, root, like string) (id string, err error) {
	unlock, err := v.lock(ctx, syscall.LOCK_SH)
	if err != nil {
		return "", err
	}
	defer unlock()
	return v.takeAs(ctx, root, like)
}

func (v *Vault) takeAs(ctx context.Context, root, like string) (string, error) {
	ignores, err := v.ignoreFiles(like)
	if err != nil {
		return "", err
	}
	return v.take(ctx, root, view{ignores: ignores})
}

// A view says how a scan sees a workspace.
type view struct {
	// ignores, unless nil, stands in for the .gitignore files.
	ignores ignoreFiles
	// whole keeps files of any size.
	whole bool
}

// take is Take under the lock.
func (v *Vault) take(ctx context.Context, root string, as view) (string, error) {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return "", fmt.Errorf("snapshot: %w", err)
	}
	defer func() { _ = dir.Close() }()
	cacheName := cacheOf(root)
	s := &scan{
		vault: v, ignores: as.ignores, whole: as.whole, began: time.Now(), busy: make(chan struct{}, helpers),
		old: v.loadCache(cacheName), fresh: statCache{map[string]cachedDir{}},
	}
	id, err := s.dir(ctx, dir, "", nil)
	if errors.Is(err, ErrTooLarge) && !errors.Is(err, gitignore.ErrTooLarge) {
		err = fmt.Errorf("%w; add what need not be kept to .gitignore", err)
	}
	if err == nil && id != s.old.Dirs[""].Tree {
		err = v.flush(blobs, trees)
	}
	if err == nil && s.stale {
		err = v.saveCache(cacheName, s.fresh)
	}
	if err != nil {
		return "", fmt.Errorf("snapshot %s: %w", root, err)
	}
	return id, v.touch(id)
}

// A scan is one walk of a workspace.
type scan struct {
	vault        *Vault
	ignores      ignoreFiles
	whole        bool
	began        time.Time
	busy         chan struct{} // holds a token for each helper at work
	files, bytes atomic.Int64
	old          statCache

	mu    sync.Mutex
	fresh statCache
	stale bool // fresh differs from old
}

// An item is one name in the directory being scanned.
type item struct {
	name  string
	entry entry
	stamp stamp
	err   error
}

var emptyTree = text.Digest("")

// dir stores the tree of a directory, whose path is empty or ends in a slash.
func (s *scan) dir(ctx context.Context, dir *os.Root, path string, rs *gitignore.Rules) (id string, err error) {
	items, rs, err := s.list(ctx, dir, path, rs)
	if err != nil {
		return "", err
	}
	old := s.old.Dirs[path]
	var wg sync.WaitGroup
	for i := range items {
		it := &items[i]
		if it.entry.kind == skipped || it.entry.kind != directory && old.recall(it) {
			continue
		}
		select {
		case s.busy <- struct{}{}:
			wg.Go(func() {
				it.err = s.visit(ctx, dir, path, it, rs)
				<-s.busy
			})
		default:
			it.err = s.visit(ctx, dir, path, it, rs)
		}
	}
	wg.Wait()

	data := make([]byte, 0, 96*len(items))
	fresh := cachedDir{Files: make([]cachedFile, 0, len(items))}
	for _, it := range items {
		switch {
		case it.err != nil:
			return "", it.err
		case it.entry.kind == absent, it.entry.kind == directory && it.entry.id == emptyTree:
			continue
		case (it.entry.kind == file || it.entry.kind == link) && it.stamp.settled(s.began):
			fresh.Files = append(fresh.Files, cachedFile{it.name, it.stamp, it.entry.id})
		}
		data = appendEntry(data, it.name, it.entry)
	}
	fresh.Tree = text.Digest(data)
	if len(data) == 0 && path != "" {
		return fresh.Tree, nil
	}
	if fresh.Tree != old.Tree {
		_, err = s.vault.put(trees, data)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fresh.Dirs[path] = fresh
	s.stale = s.stale || fresh.Tree != old.Tree || !slices.Equal(fresh.Files, old.Files)
	return fresh.Tree, err
}

// recall fills in the digest of a file that has not changed.
func (d cachedDir) recall(it *item) bool {
	i, found := slices.BinarySearchFunc(d.Files, it.name, func(f cachedFile, name string) int { return strings.Compare(f.Name, name) })
	found = found && d.Files[i].Stamp == it.stamp
	if found {
		it.entry.id = d.Files[i].Blob
	}
	return found
}

// list returns the directory's items that belong in a snapshot, in order, and its rules.
func (s *scan) list(ctx context.Context, dir *os.Root, path string, rs *gitignore.Rules) ([]item, *gitignore.Rules, error) {
	f, err := dir.Open(".")
	if err != nil {
		return nil, nil, unlessMissing(err)
	}
	defer func() { _ = f.Close() }()
	names, err := f.Readdirnames(-1)
	if err != nil {
		return nil, nil, unlessMissing(err)
	}
	slices.Sort(names)
	rs, err = s.ignores.extend(rs, path, slices.Contains(names, ignoreFile), func() string { return readIgnoreFile(dir) })
	if err != nil {
		return nil, nil, err
	}

	items := make([]item, 0, len(names))
	fd := int(f.Fd())
	bytes := int64(0)
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		var st unix.Stat_t
		if err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, nil, &fs.PathError{Op: "stat", Path: path + name, Err: err}
		}
		e := entryOf(&st)
		if e.kind == absent || reserved(name) || rs.Lists(path+name, e.kind == directory) {
			continue
		}
		if e.kind == file {
			bytes += st.Size
		}
		if e.kind == skipped && s.whole {
			e = entry{kind: file, perm: fs.FileMode(st.Mode).Perm()}
		}
		items = append(items, item{name: name, entry: e, stamp: stampOf(&st)})
	}
	return items, rs, s.vault.checkSize(s.files.Add(int64(len(items))), s.bytes.Add(bytes))
}

// entryOf returns what can be told without reading. A special file is absent.
func entryOf(st *unix.Stat_t) entry {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return entry{kind: directory}
	case unix.S_IFLNK:
		return entry{kind: link}
	case unix.S_IFREG:
		if st.Size > MaxFileBytes {
			return skippedEntry(st.Size)
		}
		return entry{kind: file, perm: fs.FileMode(st.Mode).Perm()}
	}
	return entry{}
}

func skippedEntry(size int64) entry { return entry{kind: skipped, id: strconv.FormatInt(size, 10)} }

// visit stores an item's content and completes its entry, which is absent if the item has gone
// since it was listed.
func (s *scan) visit(ctx context.Context, dir *os.Root, path string, it *item, rs *gitignore.Rules) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if it.entry.kind == directory {
		it.entry, err = s.subdir(ctx, dir, path, it.name, rs)
		return err
	}
	e, content, err := read(dir, it.name)
	if err != nil || e.kind == directory {
		it.entry = entry{}
		return unlessMissing(err)
	}
	if e.kind == skipped && s.whole {
		it.entry, err = s.vault.putLarge(dir, it.name)
		return unlessMissing(err)
	}
	it.entry = e
	if e.kind == skipped || s.vault.has(blobs, e.id) {
		return nil
	}
	return s.vault.write(blobs, e.id, content)
}

func (s *scan) subdir(ctx context.Context, parent *os.Root, path, name string, rs *gitignore.Rules) (entry, error) {
	dir, err := parent.OpenRoot(name)
	if errors.Is(err, fs.ErrPermission) {
		return skippedEntry(0), nil
	} else if err != nil {
		return entry{}, unlessMissing(err)
	}
	defer func() { _ = dir.Close() }()
	id, err := s.dir(ctx, dir, path+name+"/", rs)
	return entry{kind: directory, id: id}, err
}
