//go:build amd64 || arm64

package confine

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	readAccess  = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	allAccess   = ll.AccessFSResolveUnix<<1 - 1
	writeAccess = allAccess &^ (ll.AccessFSMakeChar | ll.AccessFSMakeBlock)
	// fileAccess is the part that applies to anything but a directory.
	fileAccess = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile |
		ll.AccessFSTruncate | ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
	tcpAccess = ll.AccessNetBindTCP | ll.AccessNetConnectTCP
)

// ruleset adds rules by descriptor, so that a path cannot be swapped once it has been checked.
type ruleset struct {
	fd      int
	handled uint64
}

func landlock(p Policy, abi int) error {
	attr := ll.RulesetAttr{HandledAccessFS: allAccess, Scoped: ll.ScopeSignal | ll.ScopeAbstractUnixSocket}
	if abi < abiUnixSockets {
		attr.HandledAccessFS &^= ll.AccessFSResolveUnix
	}
	if p.Network && len(p.ClosedPorts) > 0 {
		attr.HandledAccessNet = tcpAccess
	}
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	rules := ruleset{fd, attr.HandledAccessFS}

	root, err := filepath.EvalSymlinks(p.Root)
	if err != nil {
		return err
	}
	hidden := resolve(p.Hidden)
	err = errors.Join(rules.allowWorkspace(root, p.Writable), rules.allowAll(p.Read, hidden, readAccess))
	if p.Writable != nil {
		hidden = append(hidden, root)
	}
	if err = errors.Join(err, rules.allowAll(p.Write, hidden, writeAccess)); err != nil {
		return err
	}
	if attr.HandledAccessNet != 0 {
		if err := rules.allowPortsBut(p.ClosedPorts); err != nil {
			return err
		}
	}
	return ll.LandlockRestrictSelf(fd, 0)
}

func (r ruleset) allowAll(paths, hidden []string, access uint64) error {
	for _, path := range resolve(paths) {
		for _, part := range carve(path, hidden) {
			if err := r.allow(part, access, func(unix.Stat_t) bool { return true }); err != nil {
				return err
			}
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
		if !filepath.IsLocal(name) {
			return fmt.Errorf("writable path %q leaves the workspace", name)
		}
		fits := isSoleFile
		if strings.HasSuffix(name, "/") {
			// A rule needs something to hold on to. If this fails, nothing is granted.
			_ = workspace.MkdirAll(filepath.Clean(name), 0o777)
			fits = isDir
		}
		if err := r.allow(filepath.Join(root, name), writeAccess, fits); err != nil {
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
	return ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{AllowedAccess: access & r.handled, ParentFd: fd}, 0)
}

// allowPortsBut names every other port, since Landlock has neither ranges nor denials.
func (r ruleset) allowPortsBut(closed []int) error {
	for port := range math.MaxUint16 + 1 {
		if port != 0 && slices.Contains(closed, port) {
			continue
		}
		if err := ll.LandlockAddNetPortRule(r.fd, &ll.NetPortAttr{AllowedAccess: tcpAccess, Port: uint64(port)}, 0); err != nil {
			return err
		}
	}
	return nil
}
