//go:build linux

package outside

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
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
	check(t, err)
	t.Cleanup(server.Close)
	url, err := server.Create("app", map[string]string{"README": "start\n"})
	check(t, err)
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
	check(t, err)
	return string(patch)
}

func TestEachRunOfASessionAddsACommitToItsBranch(t *testing.T) {
	t.Parallel()
	for _, sandbox := range []string{"local", "e2b"} {
		t.Run(sandbox, func(t *testing.T) {
			t.Parallel()
			g := newForge(t, gitserver.Options{})
			h := newCloud(t).harness(obey, g.allow)
			run := h.Start(g.request(sandbox, "$ echo one >>README"))
			first := rig.Result(t, run, agent.Succeeded).Git
			g.want(first.Base+"\n"+first.Head, "rev-parse", "main", first.Branch)
			wantText(t, diff(t, run), " start\n+one\n")

			second := rig.Result(t, h.Start(g.request(sandbox, "$ echo two >>README")), agent.Succeeded).Git
			rig.Result(t, h.Start(g.request(sandbox, "$ true")), agent.Succeeded)
			g.want(second.Head+"\n"+first.Head, "rev-list", "main..fix")
			g.want("start\none\ntwo", "show", "fix:README")
		})
	}
}

func TestNewSandboxStartsFromWhatTheSessionPushed(t *testing.T) {
	t.Parallel()
	g, c := newForge(t, gitserver.Options{}), newCloud(t)
	h := c.harness(obey, g.allow, func(config *worker.Config) { config.Sandboxes.Idle = 1 })
	rig.Result(t, h.Start(g.request("e2b", "$ echo one >>README")), agent.Succeeded)
	c.awaitNoneLive()
	rig.Result(t, h.Start(g.request("e2b", "$ echo two >>README")), agent.Succeeded)
	g.want("2", "rev-list", "--count", "main..fix")
	g.want("start\none\ntwo", "show", "fix:README")
}

func TestSandboxThatIsStillEmptyCanTakeAClone(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	h := newCloud(t).harness(obey, g.allow)
	rig.Result(t, h.Start(remotely(t.Name(), "nothing")), agent.Succeeded)
	rig.Result(t, h.Start(g.request("e2b", "$ echo one >>README")), agent.Succeeded)
	g.want("start\none", "show", "fix:README")
}

func TestNothingIsPushedWithoutLeave(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	h := newCloud(t).harness(obey, g.allow)

	elsewhere := g.request("local", "nothing")
	elsewhere.Workspace.Git.URL = newForge(t, gitserver.Options{}).url
	wantText(t, failure(t, h.Start(elsewhere), agent.CodeInvalidRequest).Error.Reason, "git.allow")

	failing := g.request("local", "$ echo one >>README")
	failing.Checks = []agent.Check{{Name: "never", Command: "false"}}
	failure(t, h.Start(failing), agent.CodeChecksFailed)

	theirs, err := g.Git("app", "commit-tree", "-p", "main", "-m", "theirs", "main^{tree}")
	check(t, err)
	g.want("", "branch", "fix", theirs)
	failure(t, h.Start(g.request("local", "$ true")), agent.CodePushFailed)
	g.want(theirs, "rev-parse", "fix")
	if g.Pushes() > 0 {
		t.Errorf("%d pushes were sent", g.Pushes())
	}
}

func TestPushWhoseReplyIsLostNeedsNoPerson(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{AfterPush: func() bool { return false }})
	result := rig.Result(t, newCloud(t).harness(obey, g.allow).Start(g.request("local", "$ echo one >>README")), agent.Succeeded)
	g.want(result.Git.Head, "rev-list", "main..fix")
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
			check(t, run.Approve(t.Context(), agent.Approval{ID: setup.ID, Approved: true}))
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
