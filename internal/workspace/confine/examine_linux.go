//go:build amd64 || arm64

package confine

import (
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/workspace/reexec"
)

const (
	supported   = true
	probeHelper = "reckon-probe"
)

func init() {
	reexec.Serve(probeHelper, func(mounts bool, _ *os.File, _ func()) error {
		if mounts {
			return enterView(Policy{View: new(View)})
		}
		return RaiseLoopback()
	})
}

// Examine returns what this host offers. It finds out once.
func Examine() Host { return examine() }

// Only trying tells: sysctls, seccomp profiles and AppArmor each refuse at a different step.
var examine = sync.OnceValue(func() Host {
	var h Host
	if version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno == 0 {
		h.Landlock = int(version)
	}
	h.ListsChildren = unix.Access("/proc/thread-self/children", unix.F_OK) == nil
	for _, entry := range []Entry{Directly, ThroughUser} {
		tried := Host{Namespaces: entry}
		if probe(false, tried.OwnLoopback()) {
			h.Namespaces = entry
			h.Mounts = probe(true, tried.ownView())
			break
		}
	}
	return h
})

func probe(mounts bool, sys *syscall.SysProcAttr) bool {
	process, err := reexec.Start(probeHelper, mounts, nil, reexec.Setting{Sys: sys})
	if err != nil {
		return false
	}
	state, err := process.Wait()
	return err == nil && state.Success()
}
