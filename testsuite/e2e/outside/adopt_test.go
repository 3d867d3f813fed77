//go:build linux

package outside

import (
	"maps"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestLaterRunInheritsALostCreateAndTheOwnerTakesTheDecision(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.DropCreateReplies(1)
	h := c.harness(obey)
	first := h.Start(remotely(t.Name(), "nothing"))
	create := pending(t, first, agent.PendingSandbox)
	expect.NoError(t, h.Temporal.TerminateWorkflow(t.Context(), first.ID(), "", "test"))
	expect.NoError(t, h.Temporal.TerminateWorkflow(t.Context(), ownerOf(c.only()), "", "test"))

	second := h.Start(remotely(t.Name(), "$ echo adopted"))
	if inherited := pending(t, second, agent.PendingSandbox); inherited.ID != create.ID {
		t.Fatalf("the second run waits for %+v", inherited)
	}
	decision := verdict(create, agent.VerdictAdopt, c.only().ID)
	decision.ID = ""
	expect.NoError(t, h.Temporal.SignalWorkflow(t.Context(), ownerOf(c.only()), "", wire.SignalReconcile, decision))
	expect.Contains(t, rig.Result(t, second, agent.Succeeded).Text, "adopted")
	c.wantMade(1)
}

func TestOwnerFindsACreateThatOutlivedItsRunAndItsWorker(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	f := c.fleet(obey)
	first, created := f.Embedded(), f.Arm("mid-act")
	run := f.Start(remotely("", "nothing"))
	created()
	first.Kill()
	expect.NoError(t, f.Temporal.TerminateWorkflow(t.Context(), run.ID(), "", "test"))
	f.Embedded()
	var owner wire.SandboxState
	rig.Eventually(t, "the owner has a candidate", func() bool {
		answer, err := f.Temporal.QueryWorkflow(t.Context(), ownerOf(c.only()), "", wire.QueryStatus)
		return err == nil && answer.Get(&owner) == nil && len(owner.Pending) == 1 && len(owner.Pending[0].Candidates) == 1
	})
	expect.NoError(t, run.Reconcile(t.Context(), verdict(owner.Pending[0], agent.VerdictAdopt, c.only().ID)))
	c.awaitNoneLive()
}

func TestSweepTakesOnlyThisDeploymentsOrphans(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	f := c.fleet(obey)
	f.Embedded()
	c.DropCreateReplies(1)
	abandoned := f.Start(remotely(t.Name(), "nothing"))
	expect.NoError(t, abandoned.Reconcile(t.Context(), verdict(pending(t, abandoned, agent.PendingSandbox), agent.VerdictAbandon, "")))
	rig.Result(t, abandoned, agent.Unknown)
	orphan := c.only()
	for range 99 {
		c.plant(orphan.Metadata)
	}
	rig.Result(t, f.Start(remotely(t.Name(), "nothing")), agent.Succeeded)
	c.DropCreateReplies(1)
	pending(t, f.Start(remotely("undecided", "nothing")), agent.PendingSandbox)
	otherDeployment := maps.Clone(orphan.Metadata)
	otherDeployment["reckon_store"] = "another"
	c.plant(otherDeployment)
	c.plant(nil)
	c.wantMade(104)

	expect.Contains(t, sweep(t, f, "--dry-run"), orphan.ID)
	if live := len(c.Live()); live != 104 {
		t.Fatalf("the dry run left %d sandboxes", live)
	}
	sweep(t, f)
	for i, box := range c.Sandboxes() {
		if (box.State == "killed") != (i < 100) {
			t.Errorf("sandbox %d is %s: %v", i, box.State, box.Metadata)
		}
	}
}

func sweep(t *testing.T, f *rig.Fleet, flags ...string) string {
	t.Helper()
	command := f.Command(append([]string{"sandbox", "sweep"}, flags...)...)
	if status := command.Wait(t); status != 0 {
		t.Fatalf("the sweep ended with status %d", status)
	}
	return command.Stdout()
}
