//go:build linux

package sandbox_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

func TestPausedSandboxAtAnOldEndpointCanBeAbandoned(t *testing.T) {
	t.Parallel()
	c, w, r := waiting(t, pauseAtOnce)
	c.tend(w)
	moved := newCloud(t)
	w.Options.Config.E2B = moved.settings
	w.Restart()
	calltest.Fails(t, r, agent.CodeSandboxFailed)

	_, err := w.Engine.Admin.CloseSandbox(t.Context(), w.Operator(), c.only().ID)
	calltest.Contains(t, "the refusal to close", fmt.Sprint(err), "conflict", "--abandon")
	blocked := calltest.Fails(t, w.Start(remotely("s", "nothing")), agent.CodeSandboxBusy)
	calltest.Contains(t, "the next run", blocked.Error.Reason, "--abandon")

	asked := wire.AbandonInput{Sandbox: c.only().ID, Evidence: " "}
	_, err = w.Engine.Admin.AbandonSandbox(t.Context(), w.Operator(), asked)
	calltest.Contains(t, "the refusal to abandon", fmt.Sprint(err), "needs evidence")
	asked.Evidence = "the old cluster is shut down"
	_, err = w.Engine.Admin.AbandonSandbox(t.Context(), w.Operator(), asked)
	calltest.Check(t, err)
	w.Run(remotely("s", "nothing"), agent.Succeeded)
	moved.wantMade(1)
}

func TestSandboxAtAnOldEndpointRunsOutByTheLeaseThatItWasGiven(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.settings.Lease = agent.Duration(time.Hour)
	w := c.worker(calltest.Obey)
	w.Run(remotely("s", "nothing"), agent.Succeeded)
	w.Options.Config.E2B = newCloud(t).settings
	w.Options.Config.E2B.Lease = agent.Duration(time.Minute)
	w.Restart()
	fortyMinutesPass := func(box *store.Sandbox) {
		for _, at := range []*time.Time{&box.Due, &box.Charged, &box.LeaseEnd} {
			*at = at.Add(-40 * time.Minute)
		}
	}

	c.changeRecord(w, fortyMinutesPass)
	if _, err := w.Engine.Sandboxes.Tend(t.Context(), task.Task{Attempt: 1}, c.owner()); !errors.Is(err, task.ErrHandBack) {
		t.Fatalf("within the lease the upkeep gave %v", err)
	}
	c.changeRecord(w, fortyMinutesPass)
	if phase := c.tend(w).Phase; phase != wire.PhaseClosed {
		t.Errorf("after the lease the sandbox is %s", phase)
	}
}

func TestSandboxIsNotAbandonedWhileAJobInItIsInDoubt(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(calltest.Obey)
	r := w.Start(remotely("s", "nothing"))
	r.End(agent.Succeeded)
	session := c.owner().Session
	calltest.Check(t, w.Engine.Store.Write(t.Context(), func(tx *store.Tx) error {
		effect.DoubtJob(tx, tx.Run(r.Key), store.Job{ID: "job", RunKey: r.Key, Session: session}, "")
		return nil
	}))
	c.changeRecord(w, func(box *store.Sandbox) { box.Phase = wire.PhaseClosing })

	asked := wire.AbandonInput{Sandbox: c.only().ID, Evidence: "not needed"}
	_, err := w.Engine.Admin.AbandonSandbox(t.Context(), w.Operator(), asked)
	calltest.Contains(t, "the refusal", fmt.Sprint(err), "background job", "reckon reconcile")
	var open []store.Effect
	w.Read(func(tx *store.Tx) { open = tx.OpenEffects(session) })
	if len(open) != 1 {
		t.Fatalf("the open effects are %+v", open)
	}

	w.Options.Config.E2B = newCloud(t).settings
	w.Restart()
	calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(open[0].Pending(), agent.VerdictApplied)))
	_, err = w.Engine.Admin.AbandonSandbox(t.Context(), w.Operator(), asked)
	calltest.Check(t, err)
}
