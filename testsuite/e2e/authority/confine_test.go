package authority_test

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func needConfinement(t *testing.T) {
	t.Helper()
	if reason := confine.Unsupported(); reason != "" {
		t.Skip(reason)
	}
}

// connect is a command that opens a connection to a listener of the test's, and sends nothing.
func connect(address string) string {
	return "exec 3<>/dev/tcp/" + strings.Replace(address, ":", "/", 1)
}

func listen(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

// Each command is also run unconfined, to show that confinement is what makes it fail.
func TestCommandReachesOnlyItsOwnWorkspace(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	for name, c := range map[string]struct {
		config          job.Config
		forbidden, open string
	}{
		"confined":     {job.Config{}, "exit status 1", "exit status 1"},
		"with network": {job.Config{Network: true}, "exit status 1", "exit status 0"},
		"unconfined":   {job.Config{Confine: new(false)}, "exit status 0", "exit status 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var reply atomic.Pointer[testsuite.Reply]
			f := rig.NewFleet(t, rig.Shared(t), func(r testsuite.ModelRequest) testsuite.Reply { return thenDone(*reply.Load())(r) })
			f.Config.Commands = c.config
			w := f.Embedded()
			rig.WriteFile(t, f.Workspace+"/mine/file", "mine")
			rig.WriteFile(t, f.Workspace+"/theirs/file", "theirs")
			forbidden := []string{
				"cat " + f.Config.DataDir + "/host",
				"touch " + f.Config.DataDir + "/planted",
				"cat ../theirs/file",
				"touch ../theirs/planted",
				fmt.Sprintf("cat /proc/%d/environ >/dev/null", w.PID()),
				fmt.Sprintf("kill -0 %d", w.PID()),
				connect(f.Server.Address),
			}
			reply.Store(new(shell(append(forbidden,
				connect(listen(t)),
				"env | grep -c "+secretEnv,
				`touch "$HOME/a" "$TMPDIR/b" && git init -q && git add . && git commit -qm first`)...)))
			rig.Result(t, f.Start(in(f.Workspace+"/mine")), agent.Succeeded)
			told(t, f.Model, append(slices.Repeat([]string{c.forbidden}, len(forbidden)), c.open, "exit status 1", "exit status 0")...)
		})
	}
}

func TestEmbeddedWorkerKeepsCommandsFromItsTemporal(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	closed := listen(t)
	options := worker.Options{ClosedPorts: []int{int(netip.MustParseAddrPort(closed).Port())}, Config: worker.Config{Commands: job.Config{Network: true}}}
	h := scripted(t, options, shell(connect(rig.Shared(t).Address), connect(closed), connect(listen(t))))
	rig.Result(t, h.Start(in(h.Workspace)), agent.Succeeded)
	told(t, h.Model, "Permission denied", "Permission denied", "exit status 0")
}
