package turn

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// napLimit is the longest pause that is not worth a trip through Temporal.
const napLimit = time.Second

// A move is what asking for a reply or a summary does next. It is chosen in one transaction,
// from what the store knows, so a repeated activity takes up where the last one stopped. With
// no field set, the next move is chosen at once.
type move struct {
	// call is bought.
	call *paidCall
	// measure is asked for its window.
	measure *profile.Model
	// queue is waited for until it has a slot.
	queue *profile.Model
	// await waits for the call that another worker is making.
	await bool
	// reply or failure ends the activity, unless the reply is a short pause. A longer one is left
	// to Temporal's retry of the activity if hurried is set, and otherwise to the workflow.
	reply   *wire.AskModelOutput
	failure *agent.Error
	hurried bool
}

func endWith(s *run.State, step store.Step) move {
	step.Reply.Usage = s.Run.Usage
	return move{reply: &step.Reply, failure: step.Failure}
}

// play enters the run, unless a call has done that for it, and makes moves until one ends the activity.
func (t *turn) play(ctx context.Context, choose func(*run.State) move, buy func(context.Context, paidCall) (move, error)) (wire.AskModelOutput, error) {
	if !t.entered {
		if err := t.run.Enter(ctx); err != nil {
			return wire.AskModelOutput{}, err
		}
	}
	leave, err := t.takeTurns(ctx)
	if err != nil {
		return wire.AskModelOutput{}, err
	}
	defer leave()
	defer t.releaseSlot()
	key := t.run.Key
	last := wire.Call{Step: t.in.Step - 1, Kind: wire.KindTool}
	expected := []store.Lookup{
		store.StepOf(key, t.in.Step), store.StepOf(key, last.Step), store.CallOf(last.ID(key)), store.UntoldOf(key), store.HeldOf(key),
	}
	for {
		var next move
		err := t.run.Update(ctx, func(s *run.State) { next = choose(s) }, expected...)
		if err == nil && next.call != nil {
			next, err = buy(ctx, *next.call)
		}
		t.releaseSlot()
		if err == nil && next.queue != nil {
			next, err = t.awaitSlot(ctx, *next.queue)
		}
		if err == nil && next.await {
			err = t.awaitPurchase(ctx)
		}
		switch {
		case err != nil:
			return wire.AskModelOutput{}, err
		case next.failure != nil:
			return wire.AskModelOutput{}, next.failure
		case next.measure != nil:
			t.askLimits(ctx, *next.measure)
		case next.reply == nil:
		case next.reply.Pause == nil, next.reply.Pause.Queued:
			return *next.reply, nil
		case next.reply.Pause.For <= napLimit:
			nap(ctx, next.reply.Pause.For)
		case next.hurried || !t.in.CanPause:
			pause := next.reply.Pause
			return wire.AskModelOutput{}, &task.Later{Cause: errors.New(pause.Outage.Reason), Pause: pause.For}
		default:
			return *next.reply, nil
		}
	}
}

func nap(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
