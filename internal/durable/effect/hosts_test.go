package effect

import (
	"errors"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
)

// After a reset the same attempt is sent again, and may go to another host.
func TestOneHostsUnbegunAttemptDoesNotVoidAnothersClaim(t *testing.T) {
	b := newBench(t)
	options := b.Options
	options.Host = "other"
	options.Dir = t.TempDir()
	other, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	id := theCall.ID(runKey)
	_, err = other.Do(t.Context(), Attempt{
		Owner: store.Owner{Key: runKey, Execution: "first"}, ID: id, Call: theCall, Number: 1, Tool: theCall.Tool, Class: agent.ClassEffect,
		Action:    tools.Action{Timeout: time.Minute},
		WithClaim: func(*store.Tx, store.Run) error { return store.ErrUnavailable },
	})
	if !errors.Is(err, ErrLost) {
		t.Fatal(err)
	}
	// The store was down, so the word that the attempt never began is still in the spool.
	held, err := acquire(other.lockPath(id, 1))
	if err != nil {
		t.Fatal(err)
	}
	b.spool(held, receipt{ID: id, Attempt: 1, Claimed: time.Now()})
	b.keep(held)

	_, _ = b.try(1, agent.ClassEffect, func() (tools.Result, error) {
		if err := other.sweepLock(t.Context(), other.lockPath(id, 1)); err != nil {
			t.Error(err)
		}
		return hungUp()
	})
	if e := b.effect(); !e.Open() {
		t.Errorf("the effect is %s", e.State)
	}
}

// Temporal's second try of an idempotent call can be refused while the first has yet to claim.
func TestReceiptOutweighsTheRefusalOfAnotherTry(t *testing.T) {
	b := newBench(t)
	b.write(func(tx *store.Tx) {
		tx.WriteResult(tx.Run(runKey), store.Answer{Call: theCall, Result: Failure(errors.New("refused"), proof.NeverClaimed)})
	})
	if _, err := b.try(1, agent.ClassIdempotent, paid); err != nil {
		t.Fatal(err)
	}
	b.write(func(tx *store.Tx) {
		if result := tx.Call(theCall.ID(runKey)).Result; result.Text != "paid" {
			t.Errorf("the model is to hear %q", result.Text)
		}
	})
}
