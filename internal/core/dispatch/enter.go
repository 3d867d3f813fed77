package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// enter reads what the store has of the call, and refuses if this worker is not to take it further.
func (a *attempt) enter(ctx context.Context) error {
	r := a.run
	if err := r.EnterAndRead(ctx, a.recall, a.lookups()...); err != nil {
		return err
	}
	if err := r.UsePlanAt(ctx, a.call.Step); err != nil {
		return err
	}
	if err := a.accountForEarlierTry(ctx); err != nil {
		return err
	}
	here := a.dispatcher.Host
	switch {
	case a.retired && r.Plan.Host != here:
		return fmt.Errorf("%w: host %s has been retired", task.ErrHandBack, here)
	case a.call.InWorkspace && r.Plan.Host != "" && r.Plan.Host != here:
		return fmt.Errorf("%w: its workspace is on host %s", task.ErrHandBack, r.Plan.Host)
	case a.call.Kind != wire.KindTool && a.call.Kind != wire.KindFollow:
		return nil
	case a.call.Index >= len(a.step.Calls):
		return store.ErrBehind
	}
	a.arguments = json.RawMessage(cmp.Or(strings.TrimSpace(a.step.Calls[a.call.Index].Arguments), "{}"))
	return nil
}

// lookups are those of recall.
func (a *attempt) lookups() []store.Lookup {
	return []store.Lookup{
		store.HostOf(a.dispatcher.Host), store.SessionOf(a.run.Plan.Session), store.CallOf(a.id), store.EffectsOf(a.id), store.StepOf(a.run.Key, a.call.Step),
	}
}

func (a *attempt) recall(tx *store.Tx, record store.Run) {
	a.record = record
	a.retired = tx.HostRetired(a.dispatcher.Host)
	a.session = tx.Session(a.run.Plan.Session)
	a.stored = tx.Call(a.id)
	a.reviewed = a.stored.Reviewed
	a.effects = tx.CallEffects(a.id)
	a.step, _ = tx.FindStep(record.Key, a.call.Step) // a chore or a hook can come before its step's reply
}

// accountForEarlierTry is for an attempt that Temporal has tried before. The workflow has not heard
// how that went.
func (a *attempt) accountForEarlierTry(ctx context.Context) error {
	if a.run.Task.Attempt <= 1 || !a.call.MayAct() {
		return nil
	}
	_, err := a.run.AccountFor(ctx, wire.SilentCall{Call: a.call, Attempt: a.number, Marks: a.run.Task.Position.Given()}, true)
	if err != nil {
		return err
	}
	return a.run.Peek(ctx, a.recall, a.lookups()...)
}
