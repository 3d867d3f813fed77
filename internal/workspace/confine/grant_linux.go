//go:build amd64 || arm64

package confine

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// grant is a path of a policy. It counts only if what is found there fits.
type grant struct {
	path string
	fits func(unix.Stat_t) bool
}

func anything(unix.Stat_t) bool { return true }

func isDir(stat unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// isSoleFile is false for a hard link, since writing it would change a path that is not listed.
func isSoleFile(stat unix.Stat_t) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 1
}

// use hands over the granted file by descriptor, so that a path cannot be swapped once it is checked.
// It does nothing if the path is out of reach, leads through a symbolic link or does not fit.
func (g grant) use(do func(fd int, stat unix.Stat_t) error) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, g.path, &how)
	if slices.Contains([]error{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EACCES}, err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("open %s: %w", g.path, err)
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || !g.fits(stat) {
		return err
	}
	return do(fd, stat)
}

// writeSet returns the paths in Writable.
func (p Policy) writeSet() ([]grant, error) {
	if len(p.Writable) == 0 {
		return nil, nil
	}
	workspace, err := os.OpenRoot(p.Root)
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	var grants []grant
	for _, name := range slices.Sorted(slices.Values(p.Writable)) {
		if !fs.ValidPath(path.Clean(name)) {
			return nil, fmt.Errorf("writable path %q leaves the workspace", name)
		}
		g := grant{path: path.Join(p.Root, name), fits: isSoleFile}
		if strings.HasSuffix(name, "/") {
			// A grant needs something to hold on to. If this fails, nothing is granted.
			_ = workspace.MkdirAll(path.Clean(name), 0o777)
			g.fits = isDir
		}
		grants = append(grants, g)
	}
	return grants, nil
}
