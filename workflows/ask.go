package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/internal/wire"
)

// askModel gets a step's reply, making room for it first if need be. The activities bound the
// number of compactions.
func (r *run) askModel(ctx workflow.Context, step int) (wire.Reply, error) {
	asking := wire.Asking{Ref: r.Opened.Ref, Step: step}
	for {
		if r.HostLost {
			return wire.Reply{}, r.errHostLost()
		}
		asking.Inbox, asking.Lending = slices.Clone(r.Inbox), !r.childrenDone()
		reply, err := execute(ctx, wire.AskModel, asking, steady(fmt.Sprintf("turn %d", step)))
		if err != nil {
			return reply, err
		}
		r.Inbox, r.Usage = r.Inbox[len(asking.Inbox):], reply.Usage
		if reply.Starved {
			if err := r.awaitChild(ctx, r.childrenDone); err != nil {
				return reply, err
			}
			continue
		}
		if !reply.Full {
			return reply, nil
		}
		asking.Inbox, asking.Forced = nil, reply.Forced
		if err := r.compact(ctx, asking); err != nil {
			return reply, err
		}
		asking.Compactions++
	}
}

func (r *run) compact(ctx workflow.Context, asking wire.Asking) error {
	// The hooks of each compaction are calls of their own.
	place := func(hooks []wire.Call) []wire.Call {
		calls := slices.Clone(hooks)
		for i := range calls {
			calls[i].Step, calls[i].Index = asking.Step, calls[i].Index+asking.Compactions
		}
		return calls
	}
	if err := r.dispatchAll(ctx, place(r.Opened.BeforeCompact)); err != nil {
		return err
	}
	if _, err := execute(ctx, wire.Compact, asking, steady("compact the context")); err != nil {
		return err
	}
	return r.dispatchAll(ctx, place(r.Opened.AfterCompact))
}
