package production

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestHostLostSignalSettlesFortyRuns(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	loseHost(t, func(c *cluster, host string, runs []*client.Run) {
		for _, run := range runs {
			expect.NoError(t, c.Temporal.SignalWorkflow(t.Context(), run.ID(), "", "host_lost", agent.HostLoss{Host: host, Evidence: "its disk is gone"}))
		}
	})
}

func TestHostRetireSettlesFortyRuns(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	loseHost(t, func(c *cluster, host string, _ []*client.Run) {
		if retire := c.Command("host", "retire", host, "--evidence", "its disk is gone"); retire.Wait(t) != 0 {
			t.Fatal(retire.Stderr())
		}
	})
}

// loseHost kills a host that has 40 runs, half of them inside an effect, and has it retired.
func loseHost(t *testing.T, retire func(c *cluster, host string, runs []*client.Run)) {
	gate, open := newGate()
	ledger := newLedger(t)
	c := newCluster(t, byPrompt(map[string][]testsuite.Reply{
		"write": {held(write, gate), done},
		"post":  {testsuite.Use("post", posting{Ledger: ledger, Hold: newHold(t)}), done},
		"after": {write, done},
	}))
	lost := c.host("lost")
	var clean, inDoubt []*client.Run
	for range 20 {
		clean = append(clean, c.Start(agent.Request{Prompt: "write", Workspace: &agent.Workspace{}}))
		inDoubt = append(inDoubt, c.Start(agent.Request{Prompt: "post", Workspace: &agent.Workspace{}}))
	}
	db := database(t, c.Config.Store)
	rig.Eventually(t, "all are under way", func() bool { return count(t, db, `SELECT count(*) FROM runs`) == 40 && len(lines(t, ledger)) == 20 })
	lost.Kill()
	open()
	c.host("other")
	// Some runs have noticed that the host is away by now, and some have not.
	rig.State(t, clean[0], agent.StateWaitingForHost)
	retire(c, lost.Host, append(clean, inDoubt...))

	for _, run := range clean {
		if result := rig.Result(t, run, agent.Failed); result.Error.Code != agent.CodeHostLost || result.SideEffects != agent.EffectsNone {
			t.Errorf("a run with no open effect ended with %v and side effects %s", result.Error, result.SideEffects)
		}
	}
	for _, run := range inDoubt {
		expect.NoError(t, run.Reconcile(t.Context(), applied(rig.State(t, run, agent.StateNeedsReconciliation).Pending[0])))
	}
	for _, run := range inDoubt {
		if result := rig.Result(t, run, agent.Failed); result.Error.Code != agent.CodeHostLost || result.SideEffects != agent.EffectsPossible {
			t.Errorf("a reconciled run ended with %v and side effects %s", result.Error, result.SideEffects)
		}
	}
	if posted := lines(t, ledger); len(posted) != 20 {
		t.Errorf("the ledger has %d lines, want 20", len(posted))
	}

	if late := rig.Result(t, c.Start(agent.Request{Prompt: "after", Workspace: &agent.Workspace{Host: lost.Host}}), agent.Failed); late.Error.Code != agent.CodeHostLost {
		t.Errorf("a new run on the retired host ended with %v", late.Error)
	}
	c.Config.DataDir = c.dataDirs["lost"]
	if back := c.Command("worker"); back.Wait(t) == 0 || !strings.Contains(back.Stderr(), "retired") {
		t.Errorf("a worker on the retired host said %q", back.Stderr())
	}
}

func TestRetiredHostThatStillRunsSpoilsNoOtherRun(t *testing.T) {
	t.Parallel()
	ledger := newLedger(t)
	c := newCluster(t, byPrompt(map[string][]testsuite.Reply{"ask": {question}, "post": {testsuite.Use("post", posting{Ledger: ledger}), write, done}}))
	retired := c.host("retired")
	c.host("other")
	request := asking("ask")
	request.Workspace = &agent.Workspace{Host: retired.Host}
	own := c.Start(request)
	rig.State(t, own, agent.StateNeedsApproval)
	expect.NoError(t, c.Temporal.SignalWorkflow(t.Context(), own.ID(), "", "host_lost", agent.HostLoss{Host: retired.Host, Evidence: "it seemed gone"}))
	if result := rig.Result(t, own, agent.Failed); result.Error.Code != agent.CodeHostLost {
		t.Errorf("the host's own run ended with %v", result.Error)
	}

	var runs []*client.Run
	for range 8 {
		runs = append(runs, c.Start(agent.Request{Prompt: "post", Workspace: &agent.Workspace{}}))
	}
	for _, run := range runs {
		rig.Result(t, run, agent.Succeeded)
	}
	if posted := lines(t, ledger); len(posted) != len(runs) {
		t.Errorf("the ledger has %q", posted)
	}
}
