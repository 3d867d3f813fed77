package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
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
		r.notify(ctx, id, agent.EventPending, agent.EventData{Pending: &pending})
		r.notifying--
	})
}

// notify calls the webhook, with retries. A webhook that stays down does not fail the run.
func (r *run) notify(ctx workflow.Context, id string, kind agent.EventType, data agent.EventData) {
	if !r.Opened.Webhook {
		return
	}
	data.Metadata = r.Opened.Metadata
	event := agent.Event{RunID: runID(ctx), Time: workflow.Now(ctx), Type: kind, Data: data}
	options := steady("webhook: " + string(kind))
	options.RetryPolicy.InitialInterval = time.Second
	options.ScheduleToCloseTimeout = time.Hour
	if kind == agent.EventDone {
		options.ScheduleToCloseTimeout = 30 * time.Second // the run's callers are waiting
	}
	_, err := execute(ctx, wire.Notify, wire.NotifyInput{ID: id, Event: event}, options)
	logFailure(ctx, "the webhook was not delivered", err)
}

func runID(ctx workflow.Context) string { return workflow.GetInfo(ctx).WorkflowExecution.ID }
