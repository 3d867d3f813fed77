package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/internal/wire"
)

// maxAsync bounds the calls of async hooks that are under way, should they be slower than the model.
const maxAsync = 16

// asyncHooks are the calls of hooks that the run does not wait for until it has an answer.
type asyncHooks struct {
	running int
	// settling counts those of them that were lost, and are still in doubt.
	settling int
	// failure is why one of them ends the run.
	failure error
}

// afterBatch fires the hooks that follow the calls of a step's reply.
func (r *run) afterBatch(ctx workflow.Context, step int) error {
	if len(r.Opened.AfterBatch) == 0 {
		return nil
	}
	return r.dispatchAll(ctx, wire.AtStep(r.Opened.AfterBatch, step))
}

// startAsync sees a call through to its result while the run goes on.
func (r *run) startAsync(ctx workflow.Context, call wire.Call) error {
	if err := workflow.Await(ctx, func() bool { return r.async.running < maxAsync }); err != nil {
		return err
	}
	r.async.running++
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := r.dispatch(ctx, r.newRound([]wire.Call{call}).calls[0])
		r.async.failure = cmp.Or(r.async.failure, err)
		r.async.running--
	})
	return nil
}

// settleCall is [run.settle] for a call that is being dispatched.
func (r *run) settleCall(ctx workflow.Context, input wire.CallToolInput) (int, error) {
	if input.Call.AsyncOf != "" {
		r.async.settling++
		defer func() { r.async.settling-- }()
	}
	return r.settle(ctx, input.Call.ID(input.Ref.Key), input.Attempt)
}

// awaitAsync returns once no async hook is at work.
func (r *run) awaitAsync(ctx workflow.Context) error {
	return r.awaitAsyncOr(ctx, func() bool { return false })
}

// awaitAsyncVerdicts keeps the model from being asked while the outcome of an async hook is unknown.
func (r *run) awaitAsyncVerdicts(ctx workflow.Context) error {
	return r.awaitAsyncOr(ctx, func() bool { return r.async.settling == 0 })
}

func (r *run) awaitAsyncOr(ctx workflow.Context, holds func() bool) error {
	err := workflow.Await(ctx, func() bool { return r.async.running == 0 || r.async.failure != nil || holds() })
	return cmp.Or(err, r.async.failure)
}
