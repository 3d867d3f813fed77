// Package disktest gives a test a small disk of its own to fill.
package disktest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/reckon/reckon/internal/system/disk"
)

// Disk is a file system in memory, mounted at Dir until the test ends.
type Disk struct {
	Dir string
	t   testing.TB
}

// Mount skips the test where it may not mount, which takes Linux and root.
func Mount(t testing.TB) Disk {
	t.Helper()
	dir := t.TempDir()
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=32m,nr_inodes=2000", "tmpfs", dir).CombinedOutput(); err != nil {
		t.Skipf("a tmpfs cannot be mounted: %v: %s", err, output)
	}
	t.Cleanup(func() { _ = exec.Command("umount", "-l", dir).Run() })
	return Disk{dir, t}
}

// Fill uses up the disk's blocks and its inodes, and returns the way to free them.
func (d Disk) Fill() (free func()) {
	d.t.Helper()
	filler := filepath.Join(d.Dir, "filler")
	err := os.Mkdir(filler, 0o700)
	if err == nil {
		err = os.WriteFile(filepath.Join(filler, "blocks"), make([]byte, 33<<20), 0o600)
	}
	if !disk.Full(err) {
		d.t.Fatalf("the disk did not fill: %v", err)
	}
	for n := 0; os.WriteFile(filepath.Join(filler, strconv.Itoa(n)), nil, 0o600) == nil; {
		n++
	}
	return func() {
		if err := os.RemoveAll(filler); err != nil {
			d.t.Error(err)
		}
	}
}
