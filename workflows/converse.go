package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// mayConverse reports whether the run only waits, and for nothing whose outcome is in doubt.
func (r *run) mayConverse() bool {
	state := r.state()
	return state == agent.StateNeedsApproval || state == agent.StateWaitingForTool
}

// converse lets the model answer the messages that have come while calls are unfinished. Those go on
// meanwhile, and the model hears how they ended on a later turn.
func (r *run) converse(ctx workflow.Context, g *round) error {
	for !g.over() {
		var unfinished []string
		for _, c := range g.unfinished() {
			call := c.Input.Call
			call.Kind = wire.KindTool // a follow stands for the model's call
			unfinished = append(unfinished, call.ID(r.Opened.Ref.Key))
		}
		r.conversing = true
		reply, err := r.askModel(ctx, r.Step+1, unfinished)
		r.conversing = false
		if reason := fatal(err); reason != nil && policy.IsAboutAReply(reason.Code) {
			// That must not cancel work which is under way. The turn is tried again once that has ended.
			g.converses = false
			r.Converses = false
			r.warn(ctx, "messages are not answered until the pending calls have ended: "+reason.Error())
			return nil
		}
		if err != nil {
			return err
		}
		if !reply.Aside {
			// After a reset, the store can have results that this execution has not heard of.
			g.converses = false
			r.wakes++
			return nil
		}
		r.Step++
		r.Final = false // an answer that came with the calls is out of date
		if err := r.dispatchAll(ctx, reply.Calls); err != nil || reply.Final {
			return err
		}
		if len(reply.Calls) > 0 {
			if err := r.afterBatch(ctx, r.Step); err != nil {
				return err
			}
		}
	}
	return nil
}
