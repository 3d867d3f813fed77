package dispatch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// notAboutTheCall are the errors that concern the worker or the run, and so answer no call.
var notAboutTheCall = []error{task.ErrHandBack, effect.ErrLost, store.ErrUnavailable, store.ErrEnded, store.ErrBehind, store.ErrMissing}

// refuse answers a call that is not going to act. An error that is not about the call is passed on instead.
func (a *attempt) refuse(ctx context.Context, cause error) (tools.Result, error) {
	_, parked := errors.AsType[*waiting](cause)
	if parked || ctx.Err() != nil || slices.ContainsFunc(notAboutTheCall, func(target error) bool { return errors.Is(cause, target) }) {
		return tools.Result{}, cause
	}
	if slices.ContainsFunc(a.effects, func(e store.Effect) bool { return e.State == store.Void && e.Partial }) {
		return tools.Result{}, a.leaveHalfDone(ctx, cause)
	}
	a.reviewed = true
	a.brokeOff = true
	return a.answer(ctx, effect.Failure(cause, proof.NeverClaimed))
}

// leaveHalfDone stands in for a refusal where an earlier attempt has done a part of the work.
func (a *attempt) leaveHalfDone(ctx context.Context, refusal error) error {
	why := "cannot be completed: " + text.Line(a.run.Redact(refusal.Error()), 500)
	err := a.run.Update(ctx, func(s *run.State) {
		for _, e := range s.Tx.CallEffects(a.id) {
			if effect.LeaveHalfDone(s.Tx, &e, why) {
				s.Tx.Emit(s.Run, agent.EventPending, agent.EventData{Pending: a.dispatcher.Journal.Present(e)})
			}
		}
	})
	return cmp.Or(err, effect.ErrLost)
}

// answer records a result that no receipt has. One that is there already stays.
func (a *attempt) answer(ctx context.Context, result tools.Result) (tools.Result, error) {
	return a.store(ctx, result, false)
}

// amend records the result again, with what hooks have made of it.
func (a *attempt) amend(ctx context.Context, result tools.Result) (tools.Result, error) {
	a.reviewed = true
	return a.store(ctx, result, true)
}

// store returns the result that stands. An attempt that has been fenced records nothing.
func (a *attempt) store(ctx context.Context, result tools.Result, amends bool) (tools.Result, error) {
	result = a.run.Clean(result)
	err := a.run.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Expect(store.CallOf(a.id), store.EffectsOf(a.id))
		owner, _, err := tx.Own(a.run.Owner())
		if err != nil {
			return err
		}
		record := tx.Call(a.id)
		if record.Result != nil && (!amends || record.Reviewed) {
			result = *record.Result
			return nil
		}
		effects := tx.CallEffects(a.id)
		if a.number <= record.Fenced || slices.ContainsFunc(effects, store.Effect.Open) {
			return effect.ErrLost
		}
		claimed := slices.ContainsFunc(effects, store.Effect.Reads)
		if a.call.Class == agent.ClassRead && !a.reviewed && !claimed {
			a.emitStart(tx, owner) // an effect's start is shown with its claim
		}
		if a.call.Kind == wire.KindFollow {
			result = a.passToFollowed(tx, owner, result)
		}
		answer := store.Answer{Call: a.call, Result: result, Revises: amends, Reviewed: a.reviewed}
		if a.reviewed && !amends {
			answer.Arguments, answer.Truncated = a.shownArguments() // a refused call has no other event
		}
		tx.WriteResult(owner, answer)
		return nil
	})
	return result, err
}

func (a *attempt) emitStart(tx *store.Tx, owner store.Run) {
	if a.call.Kind != wire.KindHook && a.call.Kind != wire.KindFollow {
		tx.Emit(owner, agent.EventToolStarted, a.withArguments(agent.EventData{Turn: a.call.Step, ID: a.id, Tool: a.call.Tool, Text: a.call.Summary}))
	}
}
