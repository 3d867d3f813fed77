//go:build amd64 || arm64

package confine

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// staging is where the view is put together. Any directory would do, since all that the view takes
// from the host is taken before this one is covered.
const staging = "/dev"

var (
	// scratch is what a view has for the program alone.
	scratch = []string{"/tmp", "/var/tmp", "/dev/shm", "/dev/pts", "/dev/tty"}

	deviceLinks = []Link{
		{"/dev/fd", "/proc/self/fd"},
		{"/dev/stdin", "/proc/self/fd/0"},
		{"/dev/stdout", "/proc/self/fd/1"},
		{"/dev/stderr", "/proc/self/fd/2"},
		{"/dev/ptmx", "pts/ptmx"},
	}
)

// piece is a mount that is attached nowhere yet.
type piece struct {
	fd int
	// at is its place in the view.
	at    string
	isDir bool
	// frame is set for a directory that only holds other pieces. It becomes read-only once it has them.
	frame bool
}

// pieces are those of a view, in the order of their attaching. Like a bufio.Writer it remembers its
// first failure. Its descriptors are not closed, since none outlasts the program's start.
type pieces struct {
	all []piece
	err error
}

// enterView replaces this process's root. It must be alone in new mount and PID namespaces.
func enterView(p Policy) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("part from the host's mounts: %w", err)
	}
	var view pieces
	view.gather(p)
	if view.err != nil {
		return view.err
	}
	if err := view.assemble(slices.Concat(deviceLinks, p.View.Links)); err != nil {
		return err
	}
	if err := unix.Chdir(staging); err != nil {
		return err
	}
	// This stacks the old root on the new, from where it is taken off.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}

func (v *pieces) gather(p Policy) {
	v.addFrame("/")
	// Root could otherwise write the kernel's settings.
	v.addNew("/proc", "proc", unix.MOUNT_ATTR_RDONLY)
	v.addNew("/dev/pts", "devpts", 0, "ptmxmode=0666", "mode=0620")
	v.addNew("/dev/shm", "tmpfs", 0)
	v.addCopy("/dev/tty", grant{"/dev/tty", anything}, Writable)
	for _, at := range []string{"/tmp", "/var/tmp"} {
		// An earlier command may have put something else in the place of the directory.
		if !v.addCopy(at, grant{p.View.Temp, isDir}, Writable) {
			v.addNew(at, "tmpfs", 0)
		}
	}
	for _, m := range p.View.Mounts {
		if m.Access == Hidden {
			v.hide(m.Path)
		} else {
			v.addCopy(m.Path, grant{m.Path, anything}, m.Access)
		}
	}
	listed, err := p.writeSet()
	v.check(p.Root, err)
	for _, g := range listed {
		v.addCopy(g.path, g, Writable)
	}
}

func (v *pieces) check(at string, err error) bool {
	if err != nil && v.err == nil {
		v.err = fmt.Errorf("%s: %w", at, err)
	}
	return v.err == nil
}

// addNew makes a new file system.
func (v *pieces) addNew(at, kind string, attributes int, options ...string) {
	making, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if !v.check(at, err) {
		return
	}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		v.check(at, unix.FsconfigSetString(making, name, value))
	}
	v.check(at, unix.FsconfigCreate(making))
	fd, err := unix.Fsmount(making, unix.FSMOUNT_CLOEXEC, attributes|unix.MOUNT_ATTR_NOSUID)
	if v.check(at, err) {
		v.all = append(v.all, piece{fd: fd, at: at, isDir: true})
	}
}

func (v *pieces) addFrame(at string) {
	v.addNew(at, "tmpfs", 0, "mode=0755")
	if v.err == nil {
		v.all[len(v.all)-1].frame = true
	}
}

// addCopy takes one of the host's files, with all that is mounted below it, and reports whether it was there.
func (v *pieces) addCopy(at string, from grant, access Access) (found bool) {
	v.check(at, from.use(func(source int, stat unix.Stat_t) error {
		fd, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
		if err != nil {
			return err
		}
		found = true
		v.all = append(v.all, piece{fd: fd, at: at, isDir: isDir(stat)})
		attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID}
		// A device on a read-only mount can still be written, and only its mode is safe.
		if access != Writable || stat.Mode&unix.S_IFMT == unix.S_IFCHR {
			attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
		}
		if access == Hidden {
			attributes.Attr_set |= unix.MOUNT_ATTR_NODEV
		}
		return unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes)
	}))
	return found
}

// hide covers a file with a device that its mount forbids, which not even root can open.
func (v *pieces) hide(at string) {
	v.check(at, grant{at, anything}.use(func(_ int, stat unix.Stat_t) error {
		if isDir(stat) {
			v.addFrame(at)
		} else if !v.addCopy(at, grant{os.DevNull, anything}, Hidden) {
			return errors.New("there is no " + os.DevNull + " to cover it with")
		}
		return nil
	}))
}

func (v *pieces) assemble(links []Link) error {
	if err := unix.MoveMount(v.all[0].fd, "", unix.AT_FDCWD, staging, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("attach the root: %w", err)
	}
	root, err := os.OpenRoot(staging)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, p := range v.all[1:] {
		v.check(p.at, p.attach(root, v.all[0].fd))
	}
	for _, link := range links {
		// One that lies in a directory of the host's is there already.
		_ = root.MkdirAll("."+path.Dir(link.Path), 0o755)
		_ = root.Symlink(link.Target, "."+link.Path)
	}
	for _, p := range v.all {
		if p.frame {
			v.check(p.at, unix.MountSetattr(p.fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
		}
	}
	return v.err
}

func (p piece) attach(root *os.Root, rootFD int) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
	place, err := unix.Openat2(rootFD, "."+p.at, &how)
	if errors.Is(err, unix.ENOENT) {
		if err := p.makePlace(root); err != nil {
			return err
		}
		place, err = unix.Openat2(rootFD, "."+p.at, &how)
	}
	if err != nil {
		return err
	}
	defer unix.Close(place)
	return unix.MoveMount(p.fd, "", place, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func (p piece) makePlace(root *os.Root) error {
	if p.isDir {
		return root.MkdirAll("."+p.at, 0o755)
	}
	if err := root.MkdirAll("."+path.Dir(p.at), 0o755); err != nil {
		return err
	}
	return root.WriteFile("."+p.at, nil, 0o644)
}
