//go:build linux

package outside

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestPushObeysRulesAndPlanMode(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	h := newCloud(t).harness(obey, g.allow)
	ruled := func(tools agent.ToolSet) agent.Request {
		request := g.request("local", "nothing")
		request.Tools = tools
		return request
	}

	denied := failure(t, h.Start(ruled(agent.ToolSet{Deny: []string{"git_push(f*)"}})), agent.CodeInvalidRequest)
	wantText(t, denied.Error.Reason, "git_push(f*)")

	rig.Result(t, h.Start(ruled(agent.ToolSet{Plan: true})), agent.Succeeded)

	refused := h.Start(ruled(agent.ToolSet{Ask: []string{"*"}}))
	check(t, refused.Approve(t.Context(), agent.Approval{ID: pending(t, refused, agent.PendingApproval).ID}))
	if result := failure(t, refused, agent.CodePushFailed); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}

	request := g.request("local", "$ echo one >>README")
	request.Tools = agent.ToolSet{Ask: []string{"git_push"}, Deny: []string{"git_push(main)"}}
	approved := h.Start(request)
	asked := pending(t, approved, agent.PendingApproval)
	wantText(t, asked.Arguments, g.url, `"fix"`)
	wantText(t, diff(t, approved), "+one")
	if g.Pushes() > 0 {
		t.Fatalf("%d pushes were sent without leave", g.Pushes())
	}
	check(t, approved.Approve(t.Context(), agent.Approval{ID: asked.ID, Approved: true}))
	g.want(rig.Result(t, approved, agent.Succeeded).Git.Head, "rev-parse", "fix")
}

// slowForge holds its first push, received and not yet applied, until land is called.
// That returns once the server has dealt with it.
func slowForge(t *testing.T) (g *forge, land func()) {
	var taken atomic.Bool
	var processed atomic.Int64
	released := make(chan struct{})
	g = newForge(t, gitserver.Options{
		BeforePush: func() {
			if !taken.Swap(true) {
				<-released
			}
		},
		AfterPush: func() bool {
			processed.Add(1)
			return true
		},
	})
	land = sync.OnceFunc(func() {
		close(released)
		rig.Eventually(t, "the held push is processed", func() bool { return int(processed.Load()) == g.Pushes() })
	})
	t.Cleanup(land)
	return g, land
}

func wantUnresolvedPush(t *testing.T, result agent.Result) {
	t.Helper()
	if len(result.Unresolved) != 1 || result.Unresolved[0].Tool != "push" || result.SideEffects != agent.EffectsPossible {
		t.Errorf("side effects are %s, and unresolved is %+v", result.SideEffects, result.Unresolved)
	}
}

func TestPushInFlightAtACancelStaysUnresolved(t *testing.T) {
	t.Parallel()
	g, land := slowForge(t)
	run := newCloud(t).harness(obey, g.allow).Start(g.request("local", "nothing"))
	rig.Eventually(t, "the push arrives", func() bool { return g.Pushes() == 1 })
	check(t, run.Cancel(t.Context()))
	wantUnresolvedPush(t, rig.Result(t, run, agent.Canceled))
	land()
	g.want("fix", "branch", "--list", "fix")
}

func TestRefusalOfALaterPushDoesNotSettleOneInFlight(t *testing.T) {
	t.Parallel()
	g, land := slowForge(t)
	f := rig.NewFleet(t, rig.Shared(t), obey)
	g.allow(&f.Config)
	first := f.Embedded()
	request := g.request("local", "nothing")
	request.OnUnknown = agent.Stop
	run := f.Start(request)
	rig.Eventually(t, "the push arrives", func() bool { return g.Pushes() == 1 })
	first.Kill()

	// The branch's lock is taken, as it is while a server applies a push.
	lock := g.Path("app") + "/refs/heads/fix.lock"
	rig.WriteFile(t, lock, "")
	f.Embedded()
	wantUnresolvedPush(t, rig.Result(t, run, agent.Unknown))
	check(t, os.Remove(lock))
	land()
	g.want("fix", "branch", "--list", "fix")
}

func TestBranchThatHasMovedRulesOutAPushInFlight(t *testing.T) {
	t.Parallel()
	g, land := slowForge(t)
	f := rig.NewFleet(t, rig.Shared(t), obey)
	g.allow(&f.Config)
	first := f.Embedded()
	run := f.Start(g.request("local", "$ echo one >>README"))
	rig.Eventually(t, "the push arrives", func() bool { return g.Pushes() == 1 })
	first.Kill()

	theirs, err := g.Git("app", "commit-tree", "-p", "main", "-m", "theirs", "main^{tree}")
	check(t, err)
	g.want("", "branch", "fix", theirs)
	f.Embedded()
	if result := failure(t, run, agent.CodePushFailed); len(result.Unresolved) > 0 {
		t.Errorf("unresolved is %+v", result.Unresolved)
	}
	land()
	g.want(theirs, "rev-parse", "fix")
}
