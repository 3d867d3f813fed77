package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// round is the calls of one reply, or one group of the run's own, on their way to their results.
type round struct {
	calls   []*openCall
	failure error
	// converses is set if the model answers messages while the calls wait.
	converses bool
	// quick is set if the last calls are likely to end soon.
	quick bool
	// alone is set if every queue leads to the same worker.
	alone bool
}

// openCall is one call of a round. Continue-as-new hands on those that wait for their tool.
type openCall struct {
	Input wire.CallToolInput `json:"input"`
	// SetAside is set once the call has waited for its tool. The calls after it no longer wait for it.
	SetAside bool `json:"set_aside,omitempty"`

	done bool
	// wait is set while the call waits for its tool.
	wait *toolWait
	// batch has the calls that began together, this one among them. It is nil for a call in the background.
	batch []*openCall
	// queuedFor is how long the call has waited for slots.
	queuedFor time.Duration
}

// noteQueued records a wait for a slot, and returns how much longer that has held the run up. Calls that
// queue side by side hold it up by the longest of their waits.
func (c *openCall) noteQueued(waited time.Duration) time.Duration {
	if c.batch == nil || c.wait != nil {
		return 0 // the run goes on without the call
	}
	var longest time.Duration
	for _, other := range c.batch {
		longest = max(longest, other.queuedFor)
	}
	c.queuedFor += waited
	return max(c.queuedFor-longest, 0)
}

func (r *run) newRound(calls []wire.Call) *round {
	g := new(round)
	for _, call := range calls {
		g.calls = append(g.calls, &openCall{Input: wire.CallToolInput{Ref: r.Opened.Ref, Call: call, Attempt: 1}})
	}
	return g
}

func (g *round) unfinished() []*openCall {
	return slices.DeleteFunc(slices.Clone(g.calls), func(c *openCall) bool { return c.done })
}

func (g *round) over() bool { return g.failure != nil || len(g.unfinished()) == 0 }

// waitsForTools reports whether nothing is left to do but that.
func (g *round) waitsForTools() bool {
	return !g.over() && !slices.ContainsFunc(g.unfinished(), func(c *openCall) bool { return c.wait == nil })
}

// queues reports whether a call has had to wait long for a slot, and has not ended.
func (g *round) queues() bool {
	return slices.ContainsFunc(g.calls, func(c *openCall) bool { return !c.done && !c.Input.QueuedSince.IsZero() })
}

// dispatchAll takes calls that the run makes itself to their results.
func (r *run) dispatchAll(ctx workflow.Context, calls []wire.Call) error {
	g := r.newRound(calls)
	if err := r.begin(ctx, g); err != nil {
		return err
	}
	return r.await(ctx, g, g.over)
}

// workThrough takes the calls of a reply to their results. That can take days, so the model may answer
// messages meanwhile, and the workflow may continue as new.
func (r *run) workThrough(ctx workflow.Context, g *round) error {
	if len(g.calls) == 0 {
		return nil
	}
	step := g.calls[0].Input.Call.Step
	g.converses = r.Converses
	r.round = g
	defer func() { r.round = new(round) }()
	if err := r.begin(ctx, g); err != nil {
		return err
	}
	err := r.await(ctx, g, func() bool { return g.over() || historyIsLong(ctx) && r.onlyWaits(ctx, g) })
	if err != nil {
		return err
	}
	if g.over() {
		return r.afterBatch(ctx, step)
	}
	r.Waiting = g.unfinished()
	return r.continueAsNew(ctx)
}

// begin makes calls in order, and neighbouring reads together. It returns once each has its result or
// waits for its tool.
func (r *run) begin(ctx workflow.Context, g *round) error {
	var calls []wire.Call
	for _, c := range g.calls {
		calls = append(calls, c.Input.Call)
	}
	left := g.calls
	for _, together := range policy.Batches(calls) {
		batch := left[:len(together)]
		left = left[len(together):]
		for _, c := range batch {
			c.batch = batch
			workflow.Go(ctx, func(ctx workflow.Context) { r.dispatchIn(ctx, g, c) })
		}
		if len(left) == 0 && r.mayAskAhead(ctx, g, batch) {
			r.askAhead(ctx, g, batch)
		}
		inTheWay := func(c *openCall) bool { return !c.done && !c.SetAside }
		if err := r.await(ctx, g, func() bool { return !slices.ContainsFunc(batch, inTheWay) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) dispatchIn(ctx workflow.Context, g *round, c *openCall) {
	err := r.dispatch(ctx, c)
	if g.failure == nil {
		g.failure = err
	}
	c.done = true
	r.endWait(ctx, c)
}

// await returns once a condition holds, or a call of the round has failed.
func (r *run) await(ctx workflow.Context, g *round, holds func() bool) error {
	mustAnswer := func() bool { return g.converses && len(r.Inbox) > 0 && r.mayConverse() }
	for {
		if err := workflow.Await(ctx, func() bool { return holds() || g.failure != nil || mustAnswer() }); err != nil {
			return err
		}
		if holds() || g.failure != nil {
			return g.failure
		}
		if err := r.converse(ctx, g); err != nil {
			return err
		}
	}
}

// onlyWaits reports whether a round could go on in another execution, since nothing is in flight.
func (r *run) onlyWaits(ctx workflow.Context, g *round) bool {
	looking := slices.ContainsFunc(g.unfinished(), func(c *openCall) bool { return c.wait == nil || !c.wait.asleep })
	return !looking && r.notifying == 0 && r.async.running == 0 && r.quiet(ctx)
}
