package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// ChangedBefore reports whether a file exists, and was last changed before a time.
func ChangedBefore(name string, t time.Time) bool {
	info, err := os.Lstat(name)
	return err == nil && info.ModTime().Before(t)
}

// EntriesBefore returns the paths in a directory that were last changed before a time. A directory
// that cannot be read has none.
func EntriesBefore(dir string, t time.Time) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if name := filepath.Join(dir, entry.Name()); ChangedBefore(name, t) {
			paths = append(paths, name)
		}
	}
	return paths
}

// TreeSize sums the regular files at and below top that can be seen, and reports whether top exists.
func TreeSize(top string) (size int64, found bool) {
	_ = filepath.Walk(top, func(_ string, info fs.FileInfo, err error) error {
		found = found || err == nil
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size, found
}

// RemoveTree also removes read-only directories, such as those of Go's module cache in a home.
func RemoveTree(top string) error {
	// Where this fails, so does the removal.
	_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(top)
}
