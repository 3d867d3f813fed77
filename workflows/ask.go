package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/internal/wire"
)

// changePauseForModel marks the histories in which an outage is waited out on a timer.
const changePauseForModel = "pause-for-model"

// askModel gets a step's reply, making room for it first if need be. The activities bound the
// number of compactions, and the length of an outage.
func (r *run) askModel(ctx workflow.Context, step int, unfinished []string) (wire.AskModelOutput, error) {
	input := wire.AskModelInput{Ref: r.Opened.Ref, Step: step, Unfinished: unfinished, Compactions: r.Compactions, CanPause: true}
	r.Compactions = 0
	for {
		reply, err := r.askOnce(ctx, input)
		if err != nil {
			return reply, err
		}
		r.Usage = reply.Usage
		r.clock.refund(reply.QueuedFor)

		switch {
		case r.mustPause(ctx, reply):
			err = r.pauseForModel(ctx, *reply.Pause, &input)
		case reply.AwaitsBudget:
			err = r.awaitChild(ctx, r.childrenDone)
		case reply.Full:
			input.Forced = reply.Forced
			err = r.compact(ctx, input)
			input.Compactions++
		default:
			return reply, nil
		}
		if err != nil {
			return reply, err
		}
	}
}

// askOnce passes the inbox on, unless the turn has been sent ahead.
func (r *run) askOnce(ctx workflow.Context, input wire.AskModelInput) (wire.AskModelOutput, error) {
	if r.HostLost {
		return wire.AskModelOutput{}, r.errHostLost()
	}
	if reply, came, err := r.takeEarlyReply(ctx); came || err != nil {
		return reply, err
	}
	if err := r.awaitMessages(ctx); err != nil {
		return wire.AskModelOutput{}, err
	}
	input.Inbox = slices.Clone(r.Inbox)
	input.Lending = !r.childrenDone()
	reply, err := track(ctx, &r.Position, wire.AskModel, input, steady(turnSummary(input.Step)))
	if err == nil {
		r.Inbox = r.Inbox[len(input.Inbox):]
	}
	return reply, err
}

func turnSummary(step int) string { return fmt.Sprintf("turn %d", step) }

func (r *run) compact(ctx workflow.Context, input wire.AskModelInput) error {
	// The hooks of each compaction are calls of their own.
	place := func(hooks []wire.Call) []wire.Call {
		calls := wire.AtStep(hooks, input.Step)
		for i := range calls {
			calls[i].Index += input.Compactions
		}
		return calls
	}
	if err := r.dispatchAll(ctx, place(r.Opened.BeforeCompact)); err != nil {
		return err
	}
	for {
		reply, err := track(ctx, &r.Position, wire.Compact, input, steady("compact the context"))
		if err != nil {
			return err
		}
		r.clock.refund(reply.QueuedFor)
		if !r.mustPause(ctx, reply) {
			return r.dispatchAll(ctx, place(r.Opened.AfterCompact))
		}
		if err := r.pauseForModel(ctx, *reply.Pause, &input); err != nil {
			return err
		}
	}
}

// mustPause reports whether a reply asks for a pause. Any other ends the outage that is shown.
func (r *run) mustPause(ctx workflow.Context, reply wire.AskModelOutput) bool {
	if reply.Pause != nil {
		return hasChange(ctx, changePauseForModel)
	}
	if r.outage != nil {
		r.outage = nil
		r.publish(ctx)
	}
	return false
}

// pauseForModel waits for the next try, holding no activity.
func (r *run) pauseForModel(ctx workflow.Context, pause wire.Pause, input *wire.AskModelInput) error {
	r.outage = &pause.Outage
	r.publish(ctx)
	if pause.Queued {
		input.QueuedSince = pause.Outage.Since
		return nil
	}
	timer := workflow.NewTimerWithOptions(ctx, pause.For, workflow.TimerOptions{Summary: "wait for the model"})
	if err := timer.Get(ctx, nil); err != nil {
		return err
	}
	// An execution that continues before the first reply would open the run again.
	if historyIsLong(ctx) && r.Step > 0 && !r.conversing {
		r.Compactions = input.Compactions
		return r.continueAsNew(ctx)
	}
	return nil
}
