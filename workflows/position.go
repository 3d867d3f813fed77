package workflows

import (
	"errors"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// position is the run's memory of the store, by which an activity notices a store that is behind.
type position wire.RunPosition

// track is [execute] for an activity that checks the run's marks, and may return a newer one.
func track[In, Out any](ctx workflow.Context, p *position, op wire.Op[In, Out], in In, options workflow.ActivityOptions) (out Out, err error) {
	given := p.Marks
	err = workflow.ExecuteActivity(ownActivity(ctx, options), string(op), wire.Payload(in), given).Get(ctx, &out)

	var marked wire.Marked
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		_ = failure.Details(new(agent.Error), &marked) // an error without details has no mark
	} else if output, ok := any(&out).(wire.Marking); ok {
		marked = *output.Marker()
		*output.Marker() = wire.Marked{}
	}
	if marked.Mark != "" {
		// The new mark stands for the given ones, but not for those of activities beside this one.
		others := slices.DeleteFunc(slices.Clone(p.Marks), func(mark string) bool { return slices.Contains(given, mark) })
		p.Marks = append(others, marked.Mark)
	}
	return out, err
}

// expect notes an attempt that is about to be sent. It counts as silent until it is covered.
func (p *position) expect(input wire.CallToolInput) {
	if input.Call.MayAct() {
		p.Silent = append(p.Silent, wire.SilentCall{Call: input.Call, Attempt: input.Attempt, Marks: p.Marks})
	}
}

// silent returns a call's silent attempt, or nil.
func (p *position) silent(key, callID string) *wire.SilentCall {
	for _, attempt := range p.Silent {
		if attempt.Call.ID(key) == callID {
			return &attempt
		}
	}
	return nil
}

// cover notes that the run's marks now vouch for whatever a call has claimed.
func (p *position) cover(key, callID string) {
	p.Silent = slices.DeleteFunc(slices.Clone(p.Silent), func(attempt wire.SilentCall) bool { return attempt.Call.ID(key) == callID })
}

// answered reports whether a dispatch ended with its worker's own word, or never reached one.
func answered(err error) bool {
	if _, timedOut := errors.AsType[*temporal.TimeoutError](err); timedOut {
		return unstarted(err)
	}
	return err == nil || errorType(err) != "" && errorType(err) != wire.ErrorWorkerGone
}
