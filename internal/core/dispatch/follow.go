package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/jobs"
	"github.com/reckon/reckon/internal/core/team"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// A call that only begins some work, such as a child's or a remote agent's, is followed by reads
// that look whether the work has ended. What the last one finds becomes the result of the call.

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
	return &follow
}

// follow takes one look at the work. While that goes on, the error is an [*unfinished].
func (a *attempt) follow(ctx context.Context) (tools.Result, error) {
	awaiter, err := a.dispatcher.Catalog.AwaiterOf(a.run, a.call.Tool)
	if err == nil {
		err = a.openSite(ctx)
	}
	if err != nil {
		return a.refuse(ctx, err)
	}
	handle, err := store.Get(ctx, a.run.Store, func(tx *store.Tx) tools.Handle { return followHandle(tx, a.run.Key, a.call) })
	if err != nil {
		return tools.Result{}, err
	}
	looking, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	found, err := effect.Guard(looking, func(ctx context.Context) (tools.Finding, error) {
		return awaiter.Check(ctx, a.run.ToolCall(a.id, a.number, nil, a.site), handle)
	})
	switch {
	case err != nil:
		return a.refuse(ctx, err)
	case found.Running:
		return tools.Result{}, a.pendingFollow(handle, found)
	}
	found.Result.Harmless = proof.NothingHappened(proof.ReadsOnly)
	return a.answer(ctx, found.Result)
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
	if revised.Failed && begun != nil {
		revised.Follow = begun.Follow // the work may still have to be canceled
	}
	tx.WriteResult(owner, store.Answer{Call: followed(a.call), Result: revised, Revises: true})
	return found
}

// followed is the model's call whose work a follow waits for.
func followed(follow wire.Call) wire.Call {
	follow.Kind = wire.KindTool
	return follow
}

// followHandle has no state unless the call's result asks for a follow.
func followHandle(tx *store.Tx, key string, call wire.Call) (handle tools.Handle) {
	id := followed(call).ID(key)
	if result := tx.Call(id).Result; result != nil {
		handle.State = result.Follow
	}
	if e, journalled := tx.FindEffect(id); journalled {
		handle.Since = e.Moved()
	}
	return handle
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
