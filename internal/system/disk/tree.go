package disk

import (
	"io/fs"
	"os"
	"path"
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
		if name := path.Join(dir, entry.Name()); ChangedBefore(name, t) {
			paths = append(paths, name)
		}
	}
	return paths
}

// TreeSize sums the regular files at and below top that can be seen, and reports whether top exists.
func TreeSize(top string) (size int64, found bool) {
	walk(top, func(_ string, info fs.FileInfo) {
		found = true
		if info.Mode().IsRegular() {
			size += info.Size()
		}
	})
	return size, found
}

// RemoveTree also removes read-only directories, such as those of Go's module cache in a home.
func RemoveTree(top string) error {
	walk(top, func(name string, info fs.FileInfo) {
		if info.IsDir() {
			_ = os.Chmod(name, 0o700) // Where this fails, so does the removal.
		}
	})
	return os.RemoveAll(top)
}

// walk visits what can be seen at and below name, each directory before it is read, and follows
// no link. It stands in for filepath.Walk, which this package may not import.
func walk(name string, visit func(string, fs.FileInfo)) {
	info, err := os.Lstat(name)
	if err != nil {
		return
	}
	visit(name, info)
	if !info.IsDir() {
		return
	}
	entries, _ := os.ReadDir(name) // It returns those that it read before an error.
	for _, entry := range entries {
		walk(path.Join(name, entry.Name()), visit)
	}
}
