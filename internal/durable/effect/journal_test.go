package effect

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/stops"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/trail"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

const runKey = "run"

var theCall = wire.Call{Step: 1, Kind: wire.KindTool, Tool: "pay", Summary: "pay"}

// bench is a journal with one live run, and a count of the actions that it has let happen.
type bench struct {
	*Journal
	t    *testing.T
	path string
	acts atomic.Int32
	// warnings are those sent to the run's status.
	warnings []string
}

func newBench(t *testing.T) *bench {
	dir := t.TempDir()
	b := &bench{t: t, path: filepath.Join(dir, "store.db")}
	var err error
	b.Journal, err = Open(Options{
		Dir: filepath.Join(dir, "effects"), Host: "here", Redact: func(s string) string { return s },
		Wake: func(string) {}, Log: zap.NewNop(), Recovered: func(string) {},
		Trails: trail.New(filepath.Join(dir, "trails"), "store"),
		Warn:   func(_, warning string) { b.warnings = append(b.warnings, warning) },
	})
	if err != nil {
		t.Fatal(err)
	}
	b.openStore()
	b.write(func(tx *store.Tx) {
		tx.PutSession(store.Session{ID: "session", Owner: runKey})
		tx.PutRun(store.Run{Key: runKey, ID: runKey, Session: "session", Executions: []string{"first"}})
	})
	return b
}

func (b *bench) openStore() {
	var err error
	if b.Store, err = store.Open(b.t.Context(), b.path); err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(b.Store.Close)
	b.Stops = stops.New(b.Store)
}

func (b *bench) write(do func(*store.Tx)) {
	if err := b.Store.Write(b.t.Context(), func(tx *store.Tx) error { do(tx); return nil }); err != nil {
		b.t.Error(err)
	}
}

func (b *bench) effect() store.Effect {
	e, err := b.Reload(b.t.Context(), theCall.ID(runKey))
	if err != nil {
		b.t.Error(err)
	}
	return e
}

func (b *bench) try(number int, class agent.Class, do func() (tools.Result, error)) (tools.Result, error) {
	return b.Do(b.t.Context(), Attempt{
		Owner: store.Owner{Key: runKey, Execution: "first"}, ID: theCall.ID(runKey), Call: theCall, Number: number, Tool: theCall.Tool, Class: class,
		Action: tools.Action{Timeout: time.Minute, Do: func(context.Context) (tools.Result, error) {
			b.acts.Add(1)
			return do()
		}},
	})
}

// inspect looks at the effect without patience, with a probe that finds proof.
func (b *bench) inspect(proof agent.Proof) store.Effect {
	probe := func(context.Context) (tools.Finding, error) {
		return tools.Declared(proof, tools.Result{Text: "found"}), nil
	}
	e, err := b.Inspect(b.t.Context(), b.effect(), probe, time.Now())
	if err != nil {
		b.t.Error(err)
	}
	return e
}

func paid() (tools.Result, error)   { return tools.Result{Text: "paid"}, nil }
func hungUp() (tools.Result, error) { return tools.Result{}, errors.New("connection reset") }

func TestRacingAttemptsActOnce(t *testing.T) {
	b := newBench(t)
	var racing sync.WaitGroup
	for i := range 12 {
		racing.Go(func() { _, _ = b.try(1+i%3, agent.ClassEffect, paid) })
	}
	racing.Wait()
	if acts := b.acts.Load(); acts != 1 {
		t.Errorf("acted %d times", acts)
	}
}

func TestFencedAttemptCannotAct(t *testing.T) {
	b := newBench(t)
	_, next, err := b.Fence(t.Context(), runKey, theCall.ID(runKey), 1)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := b.try(1, agent.ClassEffect, paid); !errors.Is(err, ErrLost) || b.acts.Load() != 0 {
		t.Errorf("the fenced attempt acted %d times: %v", b.acts.Load(), err)
	}
	if result, err := b.try(next, agent.ClassEffect, paid); err != nil || result.Text != "paid" {
		t.Errorf("the next attempt gave %q, %v", result.Text, err)
	}
}

func TestProofOfAbsenceCountsOnlyOnceTheOwnerIsDead(t *testing.T) {
	b := newBench(t)
	_, _ = b.try(1, agent.ClassEffect, func() (tools.Result, error) {
		if e := b.inspect(agent.ProofNotApplied); e.State != store.InDoubt {
			t.Errorf("with its owner alive the effect is %s", e.State)
		}
		return hungUp()
	})
	b.Host = "elsewhere"
	if e := b.inspect(agent.ProofNotApplied); e.State != store.InDoubt {
		t.Errorf("seen from another host the effect is %s", e.State)
	}
	b.Host = "here"
	if e := b.inspect(agent.ProofNotApplied); e.State != store.Void {
		t.Errorf("with its owner dead the effect is %s", e.State)
	}
}

func TestReceiptOutlivesAStoreThatIsDown(t *testing.T) {
	b := newBench(t)
	_, err := b.try(1, agent.ClassEffect, func() (tools.Result, error) {
		b.Store.Close()
		return paid()
	})
	if !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
	b.openStore()
	if e := b.inspect(agent.ProofNone); e.State != store.Settled || e.Receipt.Text != "paid" {
		t.Errorf("the effect is %s, with %+v", e.State, e.Receipt)
	}
}

func TestRejectionSaysNothingOfAnEarlierUnclearTry(t *testing.T) {
	b := newBench(t)
	rejected := func() (tools.Result, error) { return tools.Result{}, fmt.Errorf("%w: busy", agent.ErrRejected) }
	for _, do := range []func() (tools.Result, error){hungUp, rejected} {
		_, err := b.try(1, agent.ClassIdempotent, do)
		if _, unclear := errors.AsType[*Unclear](err); !unclear || !b.effect().Open() {
			t.Fatalf("got %v, and the effect is %s", err, b.effect().State)
		}
	}
	if result, err := b.try(1, agent.ClassIdempotent, paid); err != nil || result.Text != "paid" {
		t.Errorf("the third try gave %q, %v", result.Text, err)
	}
}

func TestLateReceiptThatContradictsADecisionIsTold(t *testing.T) {
	b := newBench(t)
	_, _ = b.try(1, agent.ClassEffect, func() (tools.Result, error) {
		e := b.inspect(agent.ProofNone)
		b.write(func(tx *store.Tx) {
			run := tx.Run(runKey)
			Decide(tx, e, run, agent.Reconciliation{Verdict: agent.VerdictNotApplied, Evidence: "not in the ledger"}, "token")
		})
		return paid()
	})
	b.write(func(tx *store.Tx) {
		session := tx.Session("session")
		if news := strings.Join(session.Unheard, "\n"); !strings.Contains(news, "contradicts") || !strings.Contains(news, "paid") {
			t.Errorf("the session will hear %q", news)
		}
	})
}
