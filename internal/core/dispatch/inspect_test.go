package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// ledger is a probe whose answer a test sets.
type ledger struct {
	shows atomic.Int32
	looks calltest.List[agent.Call]
}

func (l *ledger) show(answer agent.Proof) { l.shows.Store(int32(answer)) }

func (l *ledger) probe() agent.ToolOption {
	return agent.WithProbe(func(_ context.Context, call agent.Call, in calltest.Payment) (string, agent.Proof, error) {
		l.looks.Add(call)
		return fmt.Sprintf("the ledger has $%d", in.Dollars), agent.Proof(l.shows.Load()), nil
	})
}

func TestProbeThatFindsTheEffectGivesTheResult(t *testing.T) {
	t.Parallel()
	var l ledger
	l.show(agent.ProofApplied)
	p := startPaying(t, calltest.Unclear, l.probe())
	if result := p.run.End(agent.Succeeded); result.SideEffects != agent.EffectsPossible || result.Reconciled != 0 {
		t.Errorf("the run gave %+v", result)
	}
	calltest.Told(t, p.worker, "the ledger has $5")
	if key := p.payments.Has(t, 1)[0].Key; l.looks.All()[0].Key != key {
		t.Errorf("the probe looked for %+v, and the call had the key %s", l.looks.All(), key)
	}
}

func TestProbeThatRulesTheEffectOutLetsItBeMadeAgain(t *testing.T) {
	t.Parallel()
	var l ledger
	l.show(agent.ProofNotApplied)
	var tries atomic.Int32
	p := startPaying(t, func() error {
		if tries.Add(1) == 1 {
			return calltest.Unclear()
		}
		return nil
	}, l.probe())
	p.run.End(agent.Succeeded)
	calltest.Told(t, p.worker, "paid $5")
	if made := p.payments.Has(t, 2); made[0].Key != made[1].Key {
		t.Errorf("the keys differ: %+v", made)
	}
}

func TestProbeThatProvesNothingLeavesItToAPerson(t *testing.T) {
	t.Parallel()
	for name, probe := range map[string]func() (agent.Proof, error){
		"no proof":                func() (agent.Proof, error) { return agent.ProofNone, nil },
		"an unknown answer":       func() (agent.Proof, error) { return 42, nil },
		"an answer with an error": func() (agent.Proof, error) { return agent.ProofNotApplied, errors.New("timed out") },
		"a panic":                 func() (agent.Proof, error) { panic("no ledger") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPaying(t, calltest.Unclear, agent.WithProbe(func(context.Context, agent.Call, calltest.Payment) (string, agent.Proof, error) {
				answer, err := probe()
				return "", answer, err
			}))
			pending := p.run.Await(agent.PendingEffect)
			if pending.Tool != "pay" || pending.Arguments != `{"dollars":5}` || pending.Host != p.worker.Engine.Host.ID {
				t.Errorf("a person is shown %+v", pending)
			}
			p.payments.Has(t, 1)
		})
	}
}

func TestDoubtOutlivesTheWorkerAndTheTool(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Unclear)
	before := p.run.Await(agent.PendingEffect)
	p.worker.Options.Tools = nil
	p.worker.Restart()
	if after := p.inspect(1).Pending; after == nil || after.ID != before.ID || after.Digest != before.Digest {
		t.Errorf("it was %+v, and is %+v", before, after)
	}
}

func TestSweepSettlesWhatAProbeCanNowProve(t *testing.T) {
	t.Parallel()
	var l ledger
	p := startPaying(t, calltest.Unclear, l.probe())
	p.run.Await(agent.PendingEffect)
	l.show(agent.ProofApplied)
	p.worker.Sweep()
	if open := openEffects(p.worker); len(open) > 0 {
		t.Errorf("still open: %+v", open)
	}
	if signals := p.worker.Cluster.Signals(); !slices.Contains(signals, "wake "+p.run.ID) {
		t.Errorf("the run was not woken: %q", signals)
	}
	p.run.End(agent.Succeeded)
	calltest.Told(t, p.worker, "the ledger has $5")
}

func openEffects(w *coretest.Worker) (open []store.Effect) {
	w.Read(func(tx *store.Tx) { open = tx.OpenEffectsOn(w.Engine.Host.ID) })
	return open
}

func TestProbeIsNotCalledForAsLongAsAPersonTakes(t *testing.T) {
	t.Parallel()
	var l ledger
	p := startPaying(t, calltest.Unclear, l.probe())
	p.run.Await(agent.PendingEffect)
	before := len(l.looks.All())
	revisiter := p.worker.Engine.Dispatcher.NewRevisiter()
	for range 3 {
		calltest.Check(t, revisiter.Revisit(t.Context(), func(tx *store.Tx) []store.Effect { return tx.OpenEffectsOn(p.worker.Engine.Host.ID) }))
	}
	l.looks.Has(t, before+1)
}

func TestSweepLeavesACallThatIsUnderWayAlone(t *testing.T) {
	t.Parallel()
	var l ledger
	l.show(agent.ProofNotApplied)
	var p *paying
	p = startPaying(t, func() error {
		return p.worker.Engine.NewSweeper().Sweep(t.Context(), true)
	}, l.probe())
	p.run.End(agent.Succeeded)
	l.looks.Has(t, 0)
	p.payments.Has(t, 1)
	calltest.Told(t, p.worker, "paid $5")
}

func TestCancelLeavesOpenWhatItCannotProve(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Unclear)
	pending := p.run.Await(agent.PendingEffect)
	result := calltest.Cancel(p.run)
	if len(result.Unresolved) != 1 || result.Unresolved[0].ID != pending.ID || result.SideEffects != agent.EffectsPossible {
		t.Errorf("the run gave %+v", result)
	}
}

func TestCancelSettlesWhatAProbeProvesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for _, answer := range []agent.Proof{agent.ProofApplied, agent.ProofNotApplied} {
		var l ledger
		p := startPaying(t, calltest.Unclear, l.probe())
		p.run.Await(agent.PendingEffect)
		l.show(answer)
		if result := calltest.Cancel(p.run); len(result.Unresolved) > 0 {
			t.Errorf("after the answer %d the run gave %+v", answer, result)
		}
		p.payments.Has(t, 1)
	}
}

func TestHaltedRunStartsNothingMore(t *testing.T) {
	t.Parallel()
	p := startPaying(t, calltest.Succeeds)
	_, err := coretest.Do(p.run, p.worker.Engine.Dispatcher.Halt, wire.HaltInput{Ref: p.run.Opened.Ref})
	calltest.Check(t, err)
	_, _ = calltest.Dispatch(p.worker, p.run, p.call, 1) // nothing waits for its answer
	p.payments.Has(t, 0)
}

// moveHost restarts a worker with a new data directory and the same store, and returns its old host.
func moveHost(t *testing.T, w *coretest.Worker) string {
	old := w.Engine.Host.ID
	w.Options.Config.DataDir = t.TempDir()
	w.Restart()
	return old
}

func TestInspectionGoesToTheHostThatHasTheEvidence(t *testing.T) {
	t.Parallel()
	var l ledger
	p := startPaying(t, calltest.Unclear, l.probe())
	p.run.Await(agent.PendingEffect)
	looks := len(l.looks.All())
	claimant := moveHost(t, p.worker)
	if found := p.inspect(1); found.Elsewhere != claimant || found.Pending != nil {
		t.Errorf("the inspection found %+v, and the claimant is %s", found, claimant)
	}
	l.looks.Has(t, looks)

	away := wire.InspectInput{Ref: p.run.Opened.Ref, CallID: p.id(), Attempt: 1, HostAway: true}
	found, err := coretest.Do(p.run, p.worker.Engine.Dispatcher.Inspect, away)
	if err != nil || found.Pending == nil {
		t.Errorf("with the host away, the inspection found %+v, %v", found, err)
	}
	p.payments.Has(t, 1)
}
