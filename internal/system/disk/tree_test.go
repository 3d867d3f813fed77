package disk_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/system/disk"
)

// linkedTree returns a tree of five bytes, with a link to a read-only directory outside it.
func linkedTree(t *testing.T) (top, outside string) {
	top = filepath.Join(t.TempDir(), "top")
	outside = t.TempDir()
	expect.NoError(t, os.MkdirAll(filepath.Join(top, "deep"), 0o700))
	expect.NoError(t, os.WriteFile(filepath.Join(top, "a"), []byte("12"), 0o600))
	expect.NoError(t, os.WriteFile(filepath.Join(top, "deep", "b"), []byte("345"), 0o600))
	expect.NoError(t, os.WriteFile(filepath.Join(outside, "kept"), []byte("not counted"), 0o600))
	expect.NoError(t, os.Symlink(outside, filepath.Join(top, "link")))
	expect.NoError(t, os.Chmod(outside, 0o500))
	t.Cleanup(func() { expect.NoError(t, os.Chmod(outside, 0o700)) })
	return top, outside
}

func TestTreeSizeCountsOnlyTheTreesOwnFiles(t *testing.T) {
	top, _ := linkedTree(t)
	for name, want := range map[string]int64{".": 5, "a": 2, "link": 0} {
		if size, found := disk.TreeSize(filepath.Join(top, name)); size != want || !found {
			t.Errorf("%s: got %d, %t; want %d", name, size, found, want)
		}
	}
	if _, found := disk.TreeSize(filepath.Join(top, "missing")); found {
		t.Error("a missing tree was found")
	}
}

func TestRemoveTreeTakesReadOnlyDirectoriesAndFollowsNoLink(t *testing.T) {
	top, outside := linkedTree(t)
	expect.NoError(t, os.Chmod(filepath.Join(top, "deep"), 0))
	expect.NoError(t, disk.RemoveTree(top))
	if _, err := os.Lstat(top); err == nil {
		t.Error("the tree is still there")
	}
	info, err := os.Stat(outside)
	expect.NoError(t, err)
	if _, err := os.Stat(filepath.Join(outside, "kept")); err != nil || info.Mode().Perm() != 0o500 {
		t.Errorf("the directory outside has mode %v, and its file: %v", info.Mode(), err)
	}
}

func TestOnlyEntriesOlderThanATimeAreListed(t *testing.T) {
	top, _ := linkedTree(t)
	old := filepath.Join(top, "a")
	expect.NoError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour)))
	if got := disk.EntriesBefore(top, time.Now().Add(-time.Hour)); !slices.Equal(got, []string{old}) {
		t.Errorf("got %q", got)
	}
}
