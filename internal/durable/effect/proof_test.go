package effect

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
)

func TestLockThatIsMissingOrACopyDoesNotProveItsOwnerDead(t *testing.T) {
	for name, restore := range map[string]func(path string) error{
		"missing": os.Remove,
		"a copy":  func(path string) error { return errors.Join(os.Remove(path), os.WriteFile(path, nil, 0o600)) },
	} {
		b := newBench(t)
		_, _ = b.try(1, agent.ClassEffect, func() (tools.Result, error) {
			if err := restore(b.lockPath(theCall.ID(runKey), 1)); err != nil {
				t.Error(err)
			}
			if e := b.inspect(agent.ProofNotApplied); e.State != store.InDoubt || !strings.Contains(e.Doubt, "lost its lock") {
				t.Errorf("%s: the effect is %s: %s", name, e.State, e.Doubt)
			}
			return paid()
		})
	}
}

func TestSweepKeepsTheLockOfAnOpenEffectOnly(t *testing.T) {
	b := newBench(t)
	_, _ = b.try(1, agent.ClassEffect, hungUp)
	path := b.lockPath(theCall.ID(runKey), 1)
	if err := b.sweepLock(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	if e := b.inspect(agent.ProofNotApplied); e.State != store.Void {
		t.Errorf("after a sweep the effect is %s: %s", e.State, e.Doubt)
	}
	if err := b.sweepLock(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the lock of a closed effect is still there")
	}
}

func TestIdempotentRetryDeliversTheLastTrysReceipt(t *testing.T) {
	b := newBench(t)
	_, _ = b.try(1, agent.ClassIdempotent, func() (tools.Result, error) {
		b.Store.Close()
		return paid()
	})
	b.openStore()
	_, _ = b.try(1, agent.ClassIdempotent, hungUp)
	if e := b.effect(); b.acts.Load() != 1 || e.State != store.Settled || e.Receipt.Text != "paid" {
		t.Errorf("after %d acts the effect is %s", b.acts.Load(), e.State)
	}
}

func TestSupersededIdempotentTryCannotCloseTheEffect(t *testing.T) {
	b := newBench(t)
	_, _ = b.try(1, agent.ClassIdempotent, hungUp)
	_, _ = b.try(1, agent.ClassIdempotent, func() (tools.Result, error) {
		// The first try's worker, on another host, reports only now.
		for _, late := range []*tools.Result{nil, new(Failure(agent.ErrRejected, proof.Rejected))} {
			if err := b.settle(t.Context(), receipt{ID: theCall.ID(runKey), Attempt: 1, Result: late}, nil, "receipt"); err != nil {
				t.Error(err)
			}
			if e := b.effect(); !e.Open() {
				t.Errorf("with the second try under way the effect is %s", e.State)
			}
		}
		return paid()
	})
	if e := b.effect(); e.State != store.Settled || e.Receipt.Text != "paid" {
		t.Errorf("the effect is %s, with %+v", e.State, e.Receipt)
	}
}

func TestStoreFailureInsideAReclaimDoesNotVoidTheEarlierTry(t *testing.T) {
	b := newBench(t)
	_, _ = b.try(1, agent.ClassIdempotent, hungUp)
	_, err := b.Do(t.Context(), Attempt{
		Owner: store.Owner{Key: runKey, Execution: "first"}, ID: theCall.ID(runKey), Call: theCall, Number: 1, Tool: theCall.Tool, Class: agent.ClassIdempotent,
		Action:    tools.Action{Timeout: time.Minute, Do: func(context.Context) (tools.Result, error) { return paid() }},
		WithClaim: func(*store.Tx, store.Run) error { return store.ErrUnavailable },
	})
	if e := b.inspect(agent.ProofNone); !errors.Is(err, store.ErrUnavailable) || !e.Open() {
		t.Errorf("got %v, and the effect is %s", err, e.State)
	}
}

// decideMeanwhile gives a verdict on an effect whose action then reports that it changed a file.
func (b *bench) decideMeanwhile(verdict agent.Verdict, ended bool) (run store.Run, changes []string) {
	_, _ = b.try(1, agent.ClassEffect, func() (tools.Result, error) {
		e := b.inspect(agent.ProofNone)
		b.write(func(tx *store.Tx) {
			run := tx.Run(runKey)
			Decide(tx, e, run, agent.Reconciliation{Verdict: verdict, Evidence: "the ledger"}, "token")
			if ended {
				run.End()
				run.Result = agent.Result{SideEffects: agent.EffectsNone, Retryable: true}
				tx.PutRun(run)
			}
		})
		return tools.Result{Text: "paid", Changed: []string{"ledger"}}, nil
	})
	b.write(func(tx *store.Tx) {
		run = tx.Run(runKey)
		changes = tx.Changes(runKey)
	})
	return run, changes
}

func TestLateReceiptThatAgreesStillRecordsItsChanges(t *testing.T) {
	b := newBench(t)
	if _, changes := b.decideMeanwhile(agent.VerdictApplied, false); len(changes) != 1 || len(b.warnings) != 0 {
		t.Errorf("the changes are %q, and the warnings %q", changes, b.warnings)
	}
}

func TestLateReceiptThatContradictsCorrectsTheResult(t *testing.T) {
	b := newBench(t)
	run, _ := b.decideMeanwhile(agent.VerdictNotApplied, true)
	if result := run.Result; result.SideEffects != agent.EffectsPossible || result.Retryable || len(result.Warnings) != 1 || len(b.warnings) != 1 {
		t.Errorf("the result is %+v, and the status was sent %q", result, b.warnings)
	}
}

func TestAttemptThatWasSentBeforeTheStoreStartedCannotClaim(t *testing.T) {
	b := newBench(t)
	var mark string
	b.write(func(tx *store.Tx) { mark = tx.Mark(runKey) })
	b.Store.Close()
	b.openStore()
	_, err := b.Do(t.Context(), Attempt{
		Owner: store.Owner{Key: runKey, Execution: "first", Position: store.NewPosition([]string{mark})},
		ID:    theCall.ID(runKey), Call: theCall, Number: 1, Tool: theCall.Tool, Class: agent.ClassEffect,
		Action: tools.Action{Timeout: time.Minute, Do: func(context.Context) (tools.Result, error) { return paid() }},
	})
	var claims []store.Effect
	b.write(func(tx *store.Tx) { claims = tx.RunEffects(runKey) })
	if !errors.Is(err, ErrStale) || len(claims) > 0 {
		t.Errorf("got %v, and the claims %+v", err, claims)
	}
}
