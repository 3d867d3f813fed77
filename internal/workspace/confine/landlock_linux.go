//go:build amd64 || arm64

package confine

import (
	"errors"
	"math"
	"slices"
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

// ruleset makes the system calls itself, because go-landlock links a cgo library (see package reexec).
type ruleset struct {
	fd      uintptr
	handled uint64
}

// laterAccess has the rights that Landlock's first version lacks, by the version that adds them.
var laterAccess = map[int]uint64{
	landlockMoves:       unix.LANDLOCK_ACCESS_FS_REFER,
	landlockTruncation:  unix.LANDLOCK_ACCESS_FS_TRUNCATE,
	landlockDevices:     unix.LANDLOCK_ACCESS_FS_IOCTL_DEV,
	landlockSocketFiles: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
}

// restrictions returns all that the host's Landlock can refuse. It takes no right that it does not know.
func restrictions(p Policy) unix.LandlockRulesetAttr {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: allAccess}
	for version, access := range laterAccess {
		if p.Host.Landlock < version {
			attr.Handled_access_fs &^= access
		}
	}
	if p.Host.Landlock >= landlockScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
		if p.Network || p.Host.Namespaces == Refused {
			// In a network of their own, all abstract sockets are the run's.
			attr.Scoped |= unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
		}
	}
	if p.Host.Landlock >= landlockPorts && p.Network && len(p.ClosedPorts) > 0 {
		attr.Handled_access_net = tcpAccess
	}
	return attr
}

func landlock(p Policy) error {
	attr := restrictions(p)
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(fd))
	rules := ruleset{fd, attr.Handled_access_fs}
	err := errors.Join(rules.allowWorkspace(p), rules.allowAll(p.Read, readAccess), rules.allowAll(p.Write, writeAccess))
	if p.View != nil {
		// What a view lists is there to be seen.
		err = errors.Join(err, rules.allowAll(scratch, writeAccess), rules.allowAll([]string{"/"}, unix.LANDLOCK_ACCESS_FS_READ_DIR))
	}
	if attr.Handled_access_net != 0 {
		err = errors.Join(err, rules.allowPortsBut(p.ClosedPorts))
	}
	if err != nil {
		return err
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
		if err := r.allow(grant{path, anything}, access); err != nil {
			return err
		}
	}
	return nil
}

func (r ruleset) allowWorkspace(p Policy) error {
	root := grant{p.Root, isDir}
	if p.Writable == nil {
		return r.allow(root, writeAccess)
	}
	listed, err := p.writeSet()
	for _, g := range listed {
		err = errors.Join(err, r.allow(g, writeAccess))
	}
	return errors.Join(err, r.allow(root, readAccess))
}

func (r ruleset) allow(g grant, access uint64) error {
	return g.use(func(fd int, stat unix.Stat_t) error {
		if !isDir(stat) {
			access &= fileAccess
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access & r.handled, Parent_fd: int32(fd)}
		return r.add(unix.LANDLOCK_RULE_PATH_BENEATH, unsafe.Pointer(&rule))
	})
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
