//go:build linux

package outside

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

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
	expect.NoError(t, run.Cancel(t.Context()))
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
	expect.NoError(t, os.Remove(lock))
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
	expect.NoError(t, err)
	g.want("", "branch", "fix", theirs)
	f.Embedded()
	if result := failure(t, run, agent.CodePushFailed); len(result.Unresolved) > 0 {
		t.Errorf("unresolved is %+v", result.Unresolved)
	}
	land()
	g.want(theirs, "rev-parse", "fix")
}
