//go:build amd64 || arm64

package confine

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// OwnLoopback starts a process in a session and a network of its own. It must call [RaiseLoopback].
func (h Host) OwnLoopback() *syscall.SysProcAttr {
	return h.enter(unix.CLONE_NEWNET, unix.CAP_NET_ADMIN)
}

func (h Host) ownView() *syscall.SysProcAttr {
	return h.enter(unix.CLONE_NEWNS|unix.CLONE_NEWPID|unix.CLONE_NEWIPC, unix.CAP_SYS_ADMIN)
}

// enter starts a process in new namespaces, with the capability that it needs to furnish them.
func (h Host) enter(namespaces, capability uintptr) *syscall.SysProcAttr {
	sys := &syscall.SysProcAttr{Setsid: true, Cloneflags: namespaces}
	if h.Namespaces != ThroughUser {
		return sys
	}
	sys.Cloneflags |= unix.CLONE_NEWUSER
	sys.AmbientCaps = []uintptr{capability}
	sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	if os.Geteuid() == 0 {
		// Root has rights only over the files of the users that its namespace knows.
		sys.UidMappings = sameIDs("/proc/self/uid_map")
		sys.GidMappings = sameIDs("/proc/self/gid_map")
	}
	return sys
}

// sameIDs maps each id that this process knows to itself.
func sameIDs(file string) []syscall.SysProcIDMap {
	content, _ := os.ReadFile(file) // With no ids the probe fails, and the namespace is not used.
	var ranges []syscall.SysProcIDMap
	for line := range strings.Lines(string(content)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}

// RaiseLoopback readies a new network namespace, whose one interface begins as down.
func RaiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}
