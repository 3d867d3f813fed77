//go:build !linux

package supervisor

import (
	"syscall"
	"time"
)

// Without a subreaper, the command's process group is all of its tree that can be found.

func adoptOrphans() error { return nil }

func killDescendants(group int) {
	for syscall.Kill(-group, syscall.SIGKILL) == nil {
		time.Sleep(2 * time.Millisecond)
	}
}

func killMarked(string) {}
