package dispatch

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/jobs"
	"github.com/reckon/reckon/internal/core/team"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// A call that only begins some work, such as a child's or a remote agent's, is followed by a read
// that waits for the work to end. What the read finds becomes the result of the call.

// followUp tells the workflow what must be done next about a call that has its result.
func (a *attempt) followUp(ctx context.Context, result tools.Result) (out wire.CallToolOutput, err error) {
	if result.Follow != nil {
		out.Follow = a.followCall()
	}
	if result.Order != nil {
		if out.Order, err = team.LiveOrder(ctx, a.run, *result.Order); err != nil {
			return out, err
		}
	}
	if out.Follow == nil {
		out.Follow, err = jobs.NextInDoubt(ctx, a.run, a.call, result)
	}
	return out, err
}

func (a *attempt) followCall() *wire.Call {
	follow := a.call
	follow.Kind = wire.KindFollow
	follow.Class = agent.ClassRead
	follow.Concurrent = false
	follow.Summary = "wait for " + a.call.Summary
	follow.Timeout = time.Minute
	if tool := a.dispatcher.Catalog.FollowOf(a.run, a.call.Tool); tool != nil {
		follow.Timeout = tool.Timeout
	}
	return &follow
}

// passToFollowed gives what a wait has found to the call that began the work, and returns it. A wait
// that failed says nothing of the work, so its failure is added to that call's result.
func (a *attempt) passToFollowed(tx *store.Tx, owner store.Run, found tools.Result) tools.Result {
	begun := tx.Call(followed(a.call).ID(a.run.Key)).Result
	if a.brokeOff && begun != nil {
		found.Text = begun.Text + "\n\nThe work may still be going on, so do not send it again. Waiting for it failed. " + found.Text
		found.Harmless = begun.Harmless
	}
	revised := found
	revised.Follow = nil
	revised.Order = nil
	if revised.Failed {
		revised.Follow = a.arguments // the work may still have to be canceled
	}
	tx.WriteResult(owner, store.Answer{Call: followed(a.call), Result: revised, Revises: true})
	return found
}

// followed is the model's call whose work a follow waits for.
func followed(follow wire.Call) wire.Call {
	follow.Kind = wire.KindTool
	return follow
}

func followArguments(tx *store.Tx, key string, follow wire.Call) json.RawMessage {
	if result := tx.Call(followed(follow).ID(key)).Result; result != nil {
		return result.Follow
	}
	return nil
}

// lookAround tells the model what a call in the workspace has brought to light: guides to the
// directories that it touched, evidence that it made stale, and jobs that have ended meanwhile.
func (a *attempt) lookAround(ctx context.Context, result tools.Result) error {
	if a.call.Kind != wire.KindTool && a.call.Step > 0 {
		return nil
	}
	touched := append(slices.Sorted(maps.Keys(result.Seen)), result.Changed...)
	justCompacted := a.call.Step == a.record.Compacted[0]
	if len(touched) > 0 || a.call.Step == 0 || justCompacted {
		if err := a.run.ShowGuides(ctx, a.site, a.session, touched); err != nil {
			return err
		}
	}
	if !result.Harmless.Proven() && len(a.run.Plan.Roles) > 0 {
		if err := team.WarnOfStaleEvidence(ctx, a.run, a.site); err != nil {
			return err
		}
	}
	return jobs.Collect(ctx, a.run, a.site)
}
