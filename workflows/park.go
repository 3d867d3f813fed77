package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
)

// park waits, at no cost, until there may be news of something pending. Decisions live in the
// store, so waking only means looking again. wakes is the count from before the last look.
func (r *run) park(ctx workflow.Context, pending agent.Pending, wakes int) (err error) {
	// Reads that run together may each come upon the same lost job.
	if !slices.ContainsFunc(r.pending, func(p agent.Pending) bool { return p.ID == pending.ID }) {
		r.pending = append(r.pending, pending)
	}
	r.publish(ctx)
	r.announce(ctx, pending)
	woken := func() bool { return r.wakes != wakes }
	if pending.Expires.IsZero() {
		err = workflow.Await(ctx, woken)
	} else {
		_, err = workflow.AwaitWithTimeout(ctx, max(pending.Expires.Sub(workflow.Now(ctx)), time.Second), woken)
	}
	r.pending = slices.DeleteFunc(r.pending, func(p agent.Pending) bool { return p.ID == pending.ID })
	r.publish(ctx)
	return err
}

// announce tells the webhook of a pending thing, once.
func (r *run) announce(ctx workflow.Context, pending agent.Pending) {
	// An effect can be in doubt more than once, and in more than one run of its session.
	id := r.Opened.Ref.Key + " " + pending.ID + " " + pending.Digest
	if pending.Kind == agent.PendingTool {
		id += " tool" // it may be in doubt later
	}
	if slices.Contains(r.announced, id) {
		return
	}
	r.announced = append(r.announced, id)
	r.notifying++
	workflow.Go(ctx, func(ctx workflow.Context) {
		r.notifyPending(ctx, id, pending)
		r.notifying--
	})
}

func runID(ctx workflow.Context) string { return workflow.GetInfo(ctx).WorkflowExecution.ID }
