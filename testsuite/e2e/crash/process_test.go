package crash

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/reckon/reckon/testsuite/internal/rig"
)

func processes(t testing.TB, columns string) string {
	t.Helper()
	all, err := exec.Command("ps", "-A", "-ww", "-o", columns).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(all)
}

func childrenOf(t testing.TB, pid int) (children []int) {
	t.Helper()
	for line := range strings.Lines(processes(t, "pid,ppid")) {
		var child, parent int
		if _, err := fmt.Sscan(line, &child, &parent); err == nil && parent == pid {
			children = append(children, child)
		}
	}
	return children
}

// sleeper is a command that runs for half an hour, and can be told from all others.
type sleeper string

func newSleeper() sleeper { return sleeper("sleeper-" + rand.Text()) }

// command gives the sleeper's name to a shell, which the trailing : keeps from being replaced.
func (s sleeper) command() string { return "sh -c 'sleep 1800; :' " + string(s) }

func (s sleeper) alive(t testing.TB) bool {
	t.Helper()
	return strings.Contains(processes(t, "args"), "sleep 1800; : "+string(s))
}

func (s sleeper) await(t testing.TB, alive bool) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("the command's being alive is %v", alive), func() bool { return s.alive(t) == alive })
}

func (s sleeper) wantGone(t testing.TB) {
	t.Helper()
	if s.alive(t) {
		t.Error("a process was left behind")
	}
}
