//go:build amd64 || arm64

package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// portRule is LANDLOCK_RULE_NET_PORT, which package unix lacks.
const portRule = 2

const (
	readAccess  = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	allAccess   = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX<<1 - 1
	writeAccess = allAccess &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	// fileAccess is the part that applies to anything but a directory.
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	tcpAccess = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
)

// ruleset makes the system calls itself, because go-landlock links a cgo library (see package
// reexec). It adds rules by descriptor, so that a path cannot be swapped once it is checked.
type ruleset struct {
	fd      uintptr
	handled uint64
}

func landlock(p Policy, abi int) error {
	attr := unix.LandlockRulesetAttr{
		Handled_access_fs: allAccess,
		Scoped:            unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET,
	}
	if abi < abiUnixSockets {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	if p.Network && len(p.ClosedPorts) > 0 {
		attr.Handled_access_net = tcpAccess
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(fd))
	rules := ruleset{fd, attr.Handled_access_fs}

	err := errors.Join(rules.allowWorkspace(p.Root, p.Writable), rules.allowAll(p.Read, readAccess), rules.allowAll(p.Write, writeAccess))
	if err != nil {
		return err
	}
	if attr.Handled_access_net != 0 {
		if err := rules.allowPortsBut(p.ClosedPorts); err != nil {
			return err
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (r ruleset) add(kind uintptr, rule unsafe.Pointer) error {
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, kind, uintptr(rule), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (r ruleset) allowAll(paths []string, access uint64) error {
	for _, path := range paths {
		if err := r.allow(path, access, func(unix.Stat_t) bool { return true }); err != nil {
			return err
		}
	}
	return nil
}

func (r ruleset) allowWorkspace(root string, writable []string) error {
	if writable == nil {
		return r.allow(root, writeAccess, isDir)
	}
	workspace, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer workspace.Close()
	for _, name := range writable {
		if !fs.ValidPath(path.Clean(name)) {
			return fmt.Errorf("writable path %q leaves the workspace", name)
		}
		fits := isSoleFile
		if strings.HasSuffix(name, "/") {
			// A rule needs something to hold on to. If this fails, nothing is granted.
			_ = workspace.MkdirAll(path.Clean(name), 0o777)
			fits = isDir
		}
		if err := r.allow(path.Join(root, name), writeAccess, fits); err != nil {
			return err
		}
	}
	return r.allow(root, readAccess, isDir)
}

func isDir(stat unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// isSoleFile is false for a hard link, since writing it would change a path that is not listed.
func isSoleFile(stat unix.Stat_t) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 1
}

// allow grants nothing if path is out of reach, leads through a symbolic link or does not fit.
func (r ruleset) allow(path string, access uint64, fits func(unix.Stat_t) bool) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if slices.Contains([]error{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EACCES}, err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || !fits(stat) {
		return err
	}
	if !isDir(stat) {
		access &= fileAccess
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access & r.handled, Parent_fd: int32(fd)}
	return r.add(unix.LANDLOCK_RULE_PATH_BENEATH, unsafe.Pointer(&rule))
}

// allowPortsBut names every other port, since Landlock has neither ranges nor denials.
func (r ruleset) allowPortsBut(closed []int) error {
	rule := struct{ access, port uint64 }{access: tcpAccess}
	for port := range math.MaxUint16 + 1 {
		if port != 0 && slices.Contains(closed, port) {
			continue
		}
		rule.port = uint64(port)
		if err := r.add(portRule, unsafe.Pointer(&rule)); err != nil {
			return err
		}
	}
	return nil
}
