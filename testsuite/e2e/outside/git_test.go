//go:build linux

package outside

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// forge is a git server with one repository.
type forge struct {
	*gitserver.Server
	t   *testing.T
	url string
}

func newForge(t *testing.T, options gitserver.Options) *forge {
	options.Dir = t.TempDir()
	server, err := gitserver.Start(options)
	expect.NoError(t, err)
	t.Cleanup(server.Close)
	url, err := server.Create("app", map[string]string{"README": "start\n"})
	expect.NoError(t, err)
	return &forge{server, t, url}
}

func (g *forge) allow(config *worker.Config) {
	config.Git.Allow, config.Commands.Confine = []string{g.URL}, new(false)
}

func (g *forge) request(sandbox, prompt string) agent.Request {
	request := remotely(g.t.Name(), prompt)
	request.Workspace = &agent.Workspace{Sandbox: sandbox, Git: &agent.Git{URL: g.url, Push: "fix"}}
	return request
}

func (g *forge) want(want string, args ...string) {
	g.t.Helper()
	if got, err := g.Git("app", args...); got != want || err != nil {
		g.t.Errorf("git %s gave %q (%v), want %q", strings.Join(args, " "), got, err, want)
	}
}

func diff(t *testing.T, run *client.Run) string {
	t.Helper()
	patch, err := run.Diff(t.Context())
	expect.NoError(t, err)
	return string(patch)
}

func TestWorkerKilledDuringAPushLeavesOneCommitAndNeedsNoPerson(t *testing.T) {
	t.Parallel()
	for _, moment := range []string{"before the request", "before the reply"} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			var pushed atomic.Bool
			killed := make(chan struct{})
			g := newForge(t, gitserver.Options{AfterPush: func() bool {
				pushed.Store(true)
				<-killed
				return true
			}})
			f := rig.NewFleet(t, rig.Shared(t), obey)
			g.allow(&f.Config)
			first := f.Embedded()
			request := g.request("local", "nothing")
			request.Workspace.Setup = []string{"echo one >>README"}
			request.Tools.Ask = []string{"run_command"}
			run := f.Start(request)
			reached := func() { rig.Eventually(t, "the push arrives", pushed.Load) }
			setup := pending(t, run, agent.PendingApproval)
			if moment == "before the request" {
				// The setup's receipt is the last stop before the push's claim.
				setUp := f.Arm("after-receipt")
				reached = func() {
					setUp()
					claimed := f.Arm("after-claim")
					first.Signal(syscall.SIGCONT)
					claimed()
				}
			}
			expect.NoError(t, run.Approve(t.Context(), agent.Approval{ID: setup.ID, Approved: true}))
			reached()
			first.Kill()
			close(killed)
			f.Embedded()
			g.want(rig.Result(t, run, agent.Succeeded).Git.Head, "rev-list", "main..fix")
			if g.Pushes() != 1 {
				t.Errorf("%d pushes were sent", g.Pushes())
			}
		})
	}
}
