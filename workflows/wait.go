package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// backstop is the least pause between looks at work whose end Temporal has promised to report.
const backstop = 5 * time.Minute

// toolWait is a call's wait for its tool, through all the looks that it takes.
type toolWait struct {
	pending agent.Pending
	// deadline is zero if there is none.
	deadline time.Time
	// watched is set while the work is a child of this execution.
	watched bool
	// news is set if the call is known to be worth a look, and asleep while none is under way.
	news   bool
	asleep bool
}

// awaitTool waits, holding no activity, until a call is worth another look. wakes is the count from
// before the last one.
func (r *run) awaitTool(ctx workflow.Context, c *openCall, wait wire.Wait, wakes int) error {
	w := r.showWait(ctx, c, wait)
	pause := wait.Recheck
	switch {
	case wait.Start != nil:
		if err := r.startWork(ctx, c, *wait.Start, wait.Execution); err != nil {
			return err
		}
		pause = time.Second // the journal must soon know that the work exists
	case w.watched:
		pause = max(backstop, workflow.Now(ctx).Sub(w.pending.Since))
	case !w.deadline.IsZero():
		pause = max(w.deadline.Sub(workflow.Now(ctx)), time.Millisecond)
	}
	options := workflow.AwaitOptions{
		Timeout:      pause,
		TimerOptions: workflow.TimerOptions{Summary: "wait for " + wire.MarkdownText(w.pending.Tool, 200)},
	}
	w.asleep = true
	_, err := workflow.AwaitWithOptions(ctx, options, func() bool { return w.news || r.wakes != wakes })
	w.asleep = false
	w.news = false
	if !w.deadline.IsZero() && !workflow.Now(ctx).Before(w.deadline) {
		c.Input.Overdue = w.pending.Digest
	}
	return err
}

// showWait puts a call among the pending things, unless it is there already.
func (r *run) showWait(ctx workflow.Context, c *openCall, wait wire.Wait) *toolWait {
	if c.wait != nil && c.wait.pending.Digest == wait.Pending.Digest {
		return c.wait
	}
	r.endWait(ctx, c) // that of an attempt which came to nothing
	c.wait = &toolWait{pending: wait.Pending}
	if wait.Left > 0 {
		c.wait.deadline = workflow.Now(ctx).Add(wait.Left)
	}
	r.waits = append(r.waits, c.wait)
	r.publish(ctx)
	if !c.SetAside {
		r.announce(ctx, wait.Pending)
	}
	c.SetAside = true
	return c.wait
}

// endWait takes a call off the pending things. Even one that never waited may leave only calls that do.
func (r *run) endWait(ctx workflow.Context, c *openCall) {
	if c.wait == nil && !r.round.waitsForTools() {
		return
	}
	r.waits = slices.DeleteFunc(r.waits, func(w *toolWait) bool { return w == c.wait })
	c.wait = nil
	r.publish(ctx)
}

// wakeFor makes the call with this id look again, or every call if none waits for its tool under that id.
func (r *run) wakeFor(id string) {
	i := slices.IndexFunc(r.waits, func(w *toolWait) bool { return w.pending.ID == id && w.asleep })
	if i < 0 {
		r.wakes++
		return
	}
	r.waits[i].news = true
}
