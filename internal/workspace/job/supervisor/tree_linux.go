package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes this process the parent of every descendant that loses its own, so that
// neither setsid nor a double fork gets away.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// killDescendants returns once the kernel says that this process has no children, which for a
// subreaper means no descendants. Nothing else may reap meanwhile: an unreaped child's ids
// cannot be reused, and that is what makes them safe to signal.
func killDescendants(int) {
	self := os.Getpid()
	for {
		reaped, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		} else if reaped > 0 {
			continue
		}
		for _, pid := range processes() {
			if parent, group := family(pid); parent == self {
				// A whole group dies in one step, however fast it forks.
				if group > 1 {
					_ = unix.Kill(-group, unix.SIGKILL)
				}
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// killMarked kills the processes that have mark in their environment. One that has cleared its
// environment gets away, so this proves nothing.
func killMarked(mark string) {
	marked := func(pid int) bool {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		return slices.Contains(strings.Split(string(environment), "\x00"), mark)
	}
	const rounds = 20 // Those found in one round may have forked before they died.
	for range rounds {
		found := slices.DeleteFunc(processes(), func(pid int) bool { return !marked(pid) })
		if len(found) == 0 {
			return
		}
		for _, pid := range found {
			// The handle pins the process, so a second look rules out a reused id.
			if process, err := os.FindProcess(pid); err == nil {
				if marked(pid) {
					_ = process.Kill()
				}
				_ = process.Release()
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func processes() []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// family returns zeros for a process that is gone.
func family(pid int) (parent, group int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	// The fields follow the process's name, which may itself hold spaces and parentheses.
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &group)
	return parent, group
}
