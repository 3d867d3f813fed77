package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
)

// clock measures working time, which leaves out waiting for a person, a tool, a host, a slot or a model that is down.
type clock struct {
	before time.Duration
	since  time.Time // zero while the clock stands still
	// setBack is set if the timer that runs is now too early.
	setBack bool
}

// refund takes back the time that an activity has spent in a worker's queue, if the clock ran meanwhile.
func (c *clock) refund(queued time.Duration) {
	if queued > 0 && !c.since.IsZero() {
		c.before -= queued
		c.setBack = true
	}
}

func (c *clock) worked(ctx workflow.Context) time.Duration {
	if c.since.IsZero() {
		return c.before
	}
	return c.before + workflow.Now(ctx).Sub(c.since)
}

// startClock interrupts the run when its working time is used up or its deadline passes.
func (r *run) startClock(ctx workflow.Context) {
	r.clock = clock{before: r.Worked}
	if r.Worked >= r.Opened.Timeout {
		r.outOfTime("budget.timeout")
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for workflow.Await(ctx, func() bool { return !r.idle() }) == nil {
			r.clock.since = workflow.Now(ctx)
			options := workflow.AwaitOptions{
				Timeout:      max(r.Opened.Timeout-r.clock.before, time.Millisecond),
				TimerOptions: workflow.TimerOptions{Summary: "budget.timeout"},
			}
			paused, err := workflow.AwaitWithOptions(ctx, options, r.idle)
			early := r.clock.setBack
			r.clock = clock{before: r.clock.worked(ctx)}
			if err != nil {
				return
			}
			if !paused && !early {
				r.outOfTime("budget.timeout")
				return
			}
		}
	})
	if r.Opened.Deadline.IsZero() {
		return
	}
	left := r.Opened.Deadline.Sub(workflow.Now(ctx))
	if left <= 0 {
		r.outOfTime("budget.deadline")
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		if workflow.NewTimerWithOptions(ctx, left, workflow.TimerOptions{Summary: "budget.deadline"}).Get(ctx, nil) == nil {
			r.outOfTime("budget.deadline")
		}
	})
}

func (r *run) idle() bool {
	waits := len(r.pending) > 0 || r.round.waitsForTools() || r.awaiting > 0 && len(r.allPending()) > 0
	return waits && !r.conversing || r.round.queues() || r.awayFrom > 0 || r.awaitedOutage() != nil
}

func (r *run) outOfTime(limit string) {
	if r.interrupt == nil {
		r.interrupt = agent.Errorf(agent.CodeBudgetExceeded, "the run has reached %s", limit)
		r.stopWork()
	}
}
