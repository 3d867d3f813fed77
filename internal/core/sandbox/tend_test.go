//go:build linux

package sandbox_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// waiting returns a run in a named session whose command waits for approval.
func waiting(t *testing.T, changes ...func(*config.Config)) (*cloud, *coretest.Worker, *coretest.Run) {
	c := newCloud(t)
	w := c.worker(calltest.Obey, changes...)
	r := w.Start(asking(remotely("s", "$ echo awake")))
	r.Await(agent.PendingApproval)
	return c, w, r
}

func TestOwnerRenewsTheLeaseWellBeforeItEnds(t *testing.T) {
	t.Parallel()
	c, w, r := waiting(t)
	calltest.Check(t, c.api.Renew(t.Context(), c.only().ID, time.Minute))
	state := c.tend(w)
	if left := time.Until(c.only().EndsAt); left <= time.Minute || state.Next <= 0 || state.Next > left/2 {
		t.Errorf("the lease has %v left, and the owner sleeps for %v", left, state.Next)
	}
	if state.Phase != wire.PhaseReady || state.SandboxID != c.only().ID || state.RunKey != r.Key {
		t.Errorf("the owner's status is %+v", state)
	}
}

func TestSandboxSleepsWhileAPersonDecidesAndWakesForTheCall(t *testing.T) {
	t.Parallel()
	c, w, r := waiting(t, pauseAtOnce)
	c.tend(w)
	c.wantState("paused")
	calltest.Approve(t, r, "")
	calltest.Contains(t, "the answer", r.End(agent.Succeeded).Text, "awake")
	c.wantState("running")
}

func TestSandboxIsPausedThroughAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	tools, _ := calltest.Payer(calltest.Unclear)
	w := c.worker(calltest.ThenDone(calltest.Pay(5)), pauseAtOnce)
	w.Options.Tools = tools
	w.Restart()
	w.Start(remotely("", "work")).Await(agent.PendingEffect)
	c.tend(w)
	c.wantState("paused")
}

func TestSandboxIsNotPausedUnderARunThatWorks(t *testing.T) {
	t.Parallel()
	c, w, r := waiting(t, pauseAtOnce)
	calltest.Approve(t, r, "")
	c.tend(w)
	c.wantState("running")
}

// slowPause is a provider on which something happens before a pause lands.
type slowPause struct {
	agent.SandboxProvider
	meanwhile func()
}

func (p *slowPause) Pause(ctx context.Context, id string) error {
	p.meanwhile()
	return p.SandboxProvider.Pause(ctx, id)
}

func TestPauseThatLandsAfterTheRunCameBackIsUndone(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	provider := &slowPause{SandboxProvider: c.api}
	w := workerOn(t, provider, calltest.ThenDone(calltest.Shell("true"), calltest.Question), config.Config{Sandboxes: config.Sandboxes{PauseAfter: 1}})
	r := w.Start(asking(remotely("", "work")))
	r.Await(agent.PendingApproval)
	provider.meanwhile = func() {
		calltest.Approve(t, r, "")
		calltest.Answer(t, r, "yes")
	}
	c.tend(w)
	c.wantState("running")
}

func TestRetriedOwnerWakesASandboxThatItsLastTryLeftPaused(t *testing.T) {
	t.Parallel()
	c, w, _ := waiting(t)
	calltest.Check(t, c.api.Pause(t.Context(), c.only().ID))
	_, err := w.Engine.Sandboxes.Tend(t.Context(), task.Task{Attempt: 2}, c.owner())
	calltest.Check(t, err)
	c.wantState("running")
}

func TestSandboxOfATerminatedRunIsClosed(t *testing.T) {
	t.Parallel()
	c, w, r := waiting(t, closeAtOnce)
	r.Terminate()
	if state := c.tend(w); state.Phase != wire.PhaseClosed || state.Next != 0 {
		t.Errorf("the owner's status is %+v", state)
	}
	c.wantState("killed")
}

func TestOwnerThatFindsTheSandboxGoneWakesItsRun(t *testing.T) {
	t.Parallel()
	c, w, r := waiting(t)
	c.Expire(c.only().ID)
	c.tend(w)
	if signals := w.Cluster.Signals(); !slices.Contains(signals, "wake "+r.ID) {
		t.Errorf("the run was not woken: %q", signals)
	}
	calltest.Fails(t, r, agent.CodeSandboxLost)
}

func TestLossBetweenRunsIsReportedToExactlyOne(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(calltest.Obey)
	w.Run(remotely("s", "nothing"), agent.Succeeded)
	c.Expire(c.only().ID)
	c.tend(w)
	calltest.Fails(t, w.Start(remotely("s", "nothing")), agent.CodeSandboxLost)
	c.wantMade(1)
	w.Run(remotely("s", "nothing"), agent.Succeeded)
	if generation := c.Live()[0].Metadata["reckon_generation"]; generation != "2" {
		t.Errorf("the new sandbox is of generation %s", generation)
	}
}

func TestNoNewSandboxIsMadeUntilTheLastIsConfirmedClosed(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.FailKills(1 << 20)
	w := c.worker(calltest.Obey, closeAtOnce)
	w.Run(remotely("s", "nothing"), agent.Succeeded)
	busy := calltest.Fails(t, w.Start(remotely("s", "nothing")), agent.CodeSandboxBusy)
	if !busy.Retryable {
		t.Errorf("the run gave %+v", busy)
	}
	c.wantState("running")
	c.FailKills(0)
	w.Run(remotely("s", "nothing"), agent.Succeeded)
	c.wantMade(2)
	c.wantLive(0)
}

func TestSweepStandsInOnlyForALateOwnerOfItsProviders(t *testing.T) {
	t.Parallel()
	c, w, r := waiting(t, closeAtOnce)
	r.Terminate()
	calltest.Check(t, w.Engine.Sandboxes.Sweep(t.Context(), []string{"e2b"}))
	c.wantState("running")

	c.changeRecord(w, func(box *store.Sandbox) {
		box.Due = time.Now().Add(-time.Minute)
		box.Charged = box.Due
	})
	calltest.Check(t, w.Engine.Sandboxes.Sweep(t.Context(), []string{"another"}))
	c.wantState("running")
	calltest.Check(t, w.Engine.Sandboxes.Sweep(t.Context(), []string{"e2b"}))
	c.wantState("killed")
}

func TestWorkerThatCannotTendASandboxLeavesItToAnother(t *testing.T) {
	t.Parallel()
	c, w, r := waiting(t, closeAtOnce)
	r.Terminate()
	elsewhere := c.owner()
	elsewhere.Store = "another"
	if _, err := w.Engine.Sandboxes.Tend(t.Context(), task.Task{}, elsewhere); !errors.Is(err, task.ErrOtherStore) {
		t.Errorf("for another store's session: %v", err)
	}
	delete(w.Engine.Sandboxes.Providers, "e2b")
	if _, err := w.Engine.Sandboxes.Tend(t.Context(), task.Task{}, c.owner()); !errors.Is(err, task.ErrHandBack) {
		t.Errorf("without the provider: %v", err)
	}
	c.wantState("running")
}
