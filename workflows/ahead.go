package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/internal/wire"
)

// changeFewerHops marks the histories in which a run sends a turn ahead, and does without a Conclude
// that has nothing to do.
const changeFewerHops = "fewer-hops"

// earlyTurn is one that was sent along with the last calls of the step before it. Its activity waits for
// their results, so a quick round takes one trip through Temporal and not two. If the calls need
// anything more of the workflow, it asks no model, and the turn is sent again as usual.
type earlyTurn struct {
	done  bool
	reply wire.AskModelOutput
	err   error
}

// mayAskAhead reports whether nothing but a round's last calls stands before the next turn.
func (r *run) mayAskAhead(ctx workflow.Context, g *round, last []*openCall) bool {
	plain := len(g.unfinished()) == len(last) && len(r.Inbox) == 0 && r.childrenDone() && !r.HostLost && r.async.running == 0
	return g.quick && plain && !historyIsLong(ctx) && hasChange(ctx, changeFewerHops)
}

// askAhead sends the turn to where the calls go, so that one worker is likely to get both. It prefers the
// shared queue, whose tasks Temporal hands over with no trip of their own.
func (r *run) askAhead(ctx workflow.Context, g *round, last []*openCall) {
	input := wire.AskModelInput{Ref: r.Opened.Ref, Step: r.Step + 1, CanPause: true}
	input.Ahead = &wire.Ahead{First: last[0].Input.Call.Index, Count: len(last)}
	options := steady(turnSummary(input.Step))
	options.RetryPolicy.MaximumAttempts = 1
	for _, c := range last {
		c.Input.Awaited = true
		if c.Input.Call.InWorkspace && r.Opened.Host != "" && !g.alone {
			options = onHost(ctx, r.Opened.Host, options)
		}
	}
	early := new(earlyTurn)
	r.early = early
	workflow.Go(ctx, func(ctx workflow.Context) {
		early.reply, early.err = track(ctx, &r.Position, wire.AskModel, input, options)
		early.done = true
	})
}

// goesAlong reports whether a call in the workspace may take the shared queue too. Should another
// host's worker get it after all, that hands it back, and the next dispatch goes to the host.
func (g *round) goesAlong(input wire.CallToolInput) bool { return g.alone && input.Awaited }

// takeEarlyReply returns what came of the turn that was sent ahead, unless that was nothing.
func (r *run) takeEarlyReply(ctx workflow.Context) (reply wire.AskModelOutput, came bool, err error) {
	early := r.early
	if early == nil {
		return reply, false, nil
	}
	r.early = nil
	if err := workflow.Await(ctx, func() bool { return early.done }); err != nil {
		return reply, false, err
	}
	if fatal(early.err) != nil {
		return reply, false, early.err
	}
	return early.reply, early.err == nil && !early.reply.NotReady, nil
}
