package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Past any of these, a command's changes are unavailable.
const (
	inventoryLimit = 50_000
	inventoryTime  = time.Second
	maxChanged     = 1000
)

// inventory describes every file and link in a workspace, outside .git. Nil means unavailable.
type inventory map[string]version

// version changes with a file. Unlike the time of modification, the time of change cannot be
// set back.
type version struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func takeInventory(root string, limit int) inventory {
	found := inventory{}
	deadline := time.Now().Add(inventoryTime)
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		limit--
		switch {
		case err != nil:
			return err
		case limit < 0 || time.Now().After(deadline):
			return errors.New("the workspace is too large")
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		var stat unix.Stat_t
		err = unix.Lstat(root+"/"+path, &stat)
		if err == nil {
			found[path] = version{stat.Ino, stat.Size, stat.Ctim}
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil
	}
	return found
}

// changes returns nil if they are unavailable.
func (before inventory) changes(after inventory) []string {
	if before == nil || after == nil {
		return nil
	}
	changed := []string{}
	for path, was := range before {
		if after[path] != was {
			changed = append(changed, path)
		}
	}
	for path := range after {
		if _, existed := before[path]; !existed {
			changed = append(changed, path)
		}
	}
	if len(changed) > maxChanged {
		return nil
	}
	slices.Sort(changed)
	return changed
}
