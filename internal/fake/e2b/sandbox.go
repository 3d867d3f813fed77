package e2b

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// State is where a sandbox is in its life.
type State string

// The states of a sandbox. The service itself shows only the first two.
const (
	Running State = "running"
	Paused  State = "paused"
	Killed  State = "killed"
	Expired State = "expired"
)

// Sandbox is a sandbox as a test sees it.
type Sandbox struct {
	ID       string
	Template string
	Metadata map[string]string
	State    State
	// Home is the directory on this host that stands for the user's home. It outlasts the sandbox.
	Home string
	// Internet and PublicPorts are what the create asked for. Neither is enforced.
	Internet, PublicPorts bool
	StartedAt, EndsAt     time.Time
}

func (s Sandbox) live() bool { return s.State == Running || s.State == Paused }

// maxLifetime is the Hobby plan's.
const maxLifetime = time.Hour

// sandbox is guarded by its server's lock.
type sandbox struct {
	Sandbox
	token     string
	env       map[string]string
	autoPause bool
	unlisted  bool
	expiry    *time.Timer
	processes []*process
	// awake ends when the sandbox stops running, and with it every open stream.
	awake context.Context
	sleep context.CancelFunc
}

// wake starts a stretch of running, which has the plan's maximum to itself.
func (s *Server) wake(box *sandbox, lease time.Duration) {
	box.State = Running
	box.StartedAt = time.Now()
	box.awake, box.sleep = context.WithCancel(context.Background())
	box.signal(syscall.SIGCONT)
	s.lease(box, lease)
}

// lease moves the end, silently no further than the plan allows.
func (s *Server) lease(box *sandbox, lease time.Duration) {
	lease = min(lease, maxLifetime-time.Since(box.StartedAt))
	box.EndsAt = time.Now().Add(lease)
	if box.expiry != nil {
		box.expiry.Stop()
	}
	box.expiry = time.AfterFunc(lease, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case box.State != Running || time.Now().Before(box.EndsAt):
		case box.autoPause:
			box.pause()
		default:
			box.end(Expired)
		}
	})
}

func (box *sandbox) pause() {
	box.State = Paused
	box.sleep()
	box.signal(syscall.SIGSTOP)
}

func (box *sandbox) end(state State) {
	if box.live() {
		box.State = state
		box.expiry.Stop()
		box.sleep()
		box.signal(syscall.SIGKILL)
	}
}

// mark is in the environment of the sandbox's processes, which is how those that have left their
// parents are found.
func (box *sandbox) mark() string { return "E2B_SANDBOX_ID=" + box.ID }

// signal reaches every process of the sandbox. Some fork meanwhile, so it scans until nothing
// new has turned up twice running.
func (box *sandbox) signal(sig syscall.Signal) {
	if len(box.processes) == 0 {
		return
	}
	for _, p := range box.processes {
		_ = p.cmd.Process.Signal(sig) // It may have ended.
	}
	reached := map[int]bool{}
	for quiet := 0; quiet < 2; quiet++ {
		for _, pid := range marked(box.mark()) {
			if !reached[pid] {
				reached[pid] = true
				quiet = -1
				_ = syscall.Kill(pid, sig)
			}
		}
	}
}

// marked returns the processes that have variable in their environment. It needs /proc.
func marked(variable string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		environ, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "environ"))
		if slices.ContainsFunc(bytes.Split(environ, []byte{0}), func(v []byte) bool { return string(v) == variable }) {
			pids = append(pids, pid)
		}
	}
	return pids
}
