//go:build linux

package outside

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// moments are when a lifecycle's worker is killed: at each stop of the create, and in each
// later phase. Seeds take them in turn.
var moments = []string{"mid-act", "unknown", "closing", "ready", "in flight", "before-claim", "after-claim", "after-act", "after-receipt"}

func TestSeededLifecyclesMakeOneSandboxAGenerationAndLeaveNone(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	for seed := range lifecycles {
		moment := moments[seed%len(moments)]
		t.Run(fmt.Sprint(seed, " ", moment), func(t *testing.T) {
			t.Parallel()
			l := &lifecycle{cloud: newCloud(t), dice: rand.New(rand.NewPCG(uint64(seed), 6)), reveal: func() {}}
			l.live(moment)
		})
	}
}

// lifecycle is a session of two runs, with faults drawn from a seed.
type lifecycle struct {
	*cloud
	dice   *rand.Rand
	fleet  *rig.Fleet
	worker rig.Worker
	reveal func()
}

func (l *lifecycle) oneIn(n int) bool { return l.dice.IntN(n) == 0 }

func (l *lifecycle) live(moment string) {
	t := l.t
	l.fleet = l.cloud.fleet(obey)
	l.fleet.Config.Sandboxes.Idle = 1
	l.worker = l.fleet.Embedded()
	if l.oneIn(2) {
		l.reveal = l.DelayListing()
	}
	l.FailKills(l.dice.IntN(3))
	l.settle(l.crashAt(moment))

	l.DropCreateReplies(l.dice.IntN(2))
	if l.oneIn(4) {
		l.RefuseCreates(1, http.StatusTooManyRequests, "")
	}
	l.settle(l.fleet.Start(remotely(l.t.Name(), "nothing")))

	l.reveal()
	l.FailKills(0)
	for _, box := range l.Sandboxes() {
		expect.NoError(t, l.fleet.Temporal.GetWorkflow(t.Context(), ownerOf(box), "").Get(t.Context(), nil))
	}
	_, err := l.fleet.Client.SweepSandboxes(t.Context(), false)
	expect.NoError(t, err)
	if live := l.Live(); len(live) > 0 {
		t.Errorf("left after the sweep: %+v", live)
	}
	made := map[string]bool{}
	for _, box := range l.Sandboxes() {
		generation := box.Metadata["reckon_generation"]
		if made[generation] {
			t.Errorf("generation %s has two sandboxes: %+v", generation, l.Sandboxes())
		}
		made[generation] = true
	}
}

// crashAt starts a run, and kills and replaces the worker at the given moment.
func (l *lifecycle) crashAt(moment string) (run *client.Run) {
	start := func(prompt string) { run = l.fleet.Start(remotely(l.t.Name(), prompt)) }
	afterwards := func() {}
	switch moment {
	case "in flight":
		arrived, release := l.HoldCreate()
		start("nothing")
		<-arrived
		afterwards = func() { release(); l.only() }
	case "unknown":
		l.DropCreateReplies(1)
		start("nothing")
		pending(l.t, run, agent.PendingSandbox)
	case "ready":
		start("$ " + gated)
		l.awaitFile("log")
		afterwards = func() { rig.WriteFile(l.t, l.path("go"), "") }
	case "closing":
		l.FailKills(1 << 20)
		start("nothing")
		rig.Result(l.t, run, agent.Succeeded)
		afterwards = func() { l.FailKills(l.dice.IntN(2)) }
	default:
		if moment != "after-receipt" {
			l.DropCreateReplies(l.dice.IntN(2))
		}
		reached := l.fleet.Arm(moment)
		start("nothing")
		reached()
	}
	l.worker.Kill()
	afterwards()
	l.worker = l.fleet.Embedded()
	return run
}

// settle sees a run to its end. On a lost create it adopts or abandons, as a person might.
func (l *lifecycle) settle(run *client.Run) {
	t := l.t
	adopt, abandoned := !l.oneIn(3), false
	var status agent.Status
	rig.Eventually(t, "the run ends", func() bool {
		status, _ = run.Status(t.Context())
		for _, p := range status.Pending {
			if p.Kind != agent.PendingSandbox {
				t.Fatalf("the run waits for %+v", p)
			}
			decision := verdict(p, agent.VerdictAbandon, "")
			if adopt && len(p.Candidates) > 0 {
				decision = verdict(p, agent.VerdictAdopt, p.Candidates[0])
			}
			if run.Reconcile(t.Context(), decision) == nil {
				abandoned = decision.Verdict == agent.VerdictAbandon
			}
		}
		return status.Result != nil
	})
	if result := status.Result; abandoned != (result.Outcome == agent.Unknown) || !abandoned && result.Error != nil && result.Error.Code != agent.CodeSandboxBusy {
		t.Errorf("the run ended %s (%v); abandoned: %t", result.Outcome, result.Error, abandoned)
	}
}
