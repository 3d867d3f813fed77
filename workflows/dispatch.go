package workflows

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"

	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// changeResendStale marks the histories in which a stale attempt is sent again with no inspection.
const changeResendStale = "resend-stale"

// dispatch sees one call through to its result. A call that is lost is never simply sent
// again: the next attempt starts only once nothing of the last is in doubt.
func (r *run) dispatch(ctx workflow.Context, c *openCall) error {
	input := &c.Input
	var tries wire.Tries
	for {
		wakes := r.wakes
		output, failure := r.attempt(ctx, *input, tries)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.clock.refund(c.noteQueued(output.QueuedFor))
		input.Awaited = false
		input.QueuedSince = output.QueuedSince
		next := policy.AfterAttempt(r.attemptEnd(ctx, output, failure), tries)

		if next.Move == wire.MoveSettle && failure == nil {
			r.endWait(ctx, c) // a look that was lost says nothing of the wait, but this one does
		}
		var err error
		switch next.Move {
		case wire.MoveFollowUp:
			return r.followUp(ctx, c, output)
		case wire.MoveEndRun:
			return r.reasonToEnd(failure)
		case wire.MoveSettleAndEndRun:
			_, err = r.settleCall(ctx, *input)
			return cmp.Or(err, failure)
		case wire.MoveSettle:
			input.Attempt, err = r.settleCall(ctx, *input)
		case wire.MovePark:
			err = r.park(ctx, *output.Pending, wakes)
		case wire.MoveAwait:
			err = r.awaitTool(ctx, c, *output.Wait, wakes)
		case wire.MoveResend:
		}
		if err == nil && next.Pause > 0 {
			err = workflow.Sleep(ctx, next.Pause)
		}
		if err != nil {
			return err
		}
		tries = next.Tries
		input.GiveUp = tries.GiveUp
	}
}

// attempt sends a call once. The run's position lists it as silent until a worker has answered.
func (r *run) attempt(ctx workflow.Context, input wire.CallToolInput, tries wire.Tries) (output wire.CallToolOutput, err error) {
	options := workflow.ActivityOptions{
		Summary:             wire.MarkdownText(input.Call.Summary, 200),
		StartToCloseTimeout: input.Call.Timeout + time.Minute,
		RetryPolicy:         policy.Retry(input.Call.Class),
		// Eager dispatch would give the call to the worker that has just failed to make it.
		DisableEagerExecution: tries.HandedBack > 0 || input.Attempt > 1,
	}
	r.Position.expect(input)
	if input.Call.InWorkspace && !r.round.goesAlong(input) {
		output, err = onceAtHome(ctx, r, wire.CallTool, input, options)
	} else {
		output, err = track(ctx, &r.Position, wire.CallTool, input, options)
	}
	if answered(err) {
		r.Position.cover(input.Ref.Key, input.Call.ID(input.Ref.Key))
	}
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Type() == wire.ErrorRefused {
		err = failure.Details(new(agent.Error), new(wire.Marked), &output)
	}
	return output, err
}

// attemptEnd puts the end of an attempt in the policy's terms.
func (r *run) attemptEnd(ctx workflow.Context, output wire.CallToolOutput, err error) wire.AttemptEnd {
	if output.Stale && !hasChange(ctx, changeResendStale) {
		output.Stale = false // it counts as lost
	}
	return wire.AttemptEnd{Failure: classify(err), Output: output, HostLost: r.HostLost}
}

func classify(err error) wire.Failure {
	reason := fatal(err)
	switch {
	case err == nil:
		return wire.FailureNone
	case reason != nil && reason.Code == agent.CodeHostLost:
		return wire.FailureHostLost
	case reason != nil:
		return wire.FailureFatal
	case errorType(err) == wire.ErrorHandedBack:
		return wire.FailureHandedBack
	case errorType(err) == wire.ErrorStalled || unstarted(err):
		return wire.FailureOutage
	default:
		return wire.FailureLost
	}
}

// reasonToEnd says why the run ends after an attempt. Only the loss of its host ends it after one
// that did not fail.
func (r *run) reasonToEnd(failure error) error {
	switch {
	case failure == nil:
		return r.errHostLost()
	case errorType(failure) == wire.ErrorHandedBack:
		return carriedBy(failure)
	default:
		return failure
	}
}

func (r *run) followUp(ctx workflow.Context, c *openCall, outcome wire.CallToolOutput) error {
	if outcome.Async != nil {
		if err := r.startAsync(ctx, *outcome.Async); err != nil {
			return err
		}
	}
	if outcome.Order != nil {
		if err := r.carryOut(ctx, *outcome.Order); err != nil {
			return err
		}
	}
	if outcome.Follow != nil {
		c.Input = wire.CallToolInput{Ref: r.Opened.Ref, Call: *outcome.Follow, Attempt: 1}
		return r.dispatch(ctx, c)
	}
	return nil
}

// settle returns, with the number of the next attempt, once nothing of a call is in doubt.
// Where there is no evidence it waits for a person.
func (r *run) settle(ctx workflow.Context, callID string, attempt int) (int, error) {
	for {
		wakes := r.wakes
		ref := r.Opened.Ref
		input := wire.InspectInput{Ref: ref, CallID: callID, Attempt: attempt, Silent: r.Position.silent(ref.Key, callID)}
		found, err := r.inspect(ctx, input)
		if err != nil {
			return 0, err
		}
		r.Position.cover(ref.Key, callID)
		switch {
		case found.Abandoned:
			return 0, agent.Errorf(agent.CodeEffectUnknown, "a person abandoned the call %s, whose outcome stays unknown", callID)
		case found.Pending == nil:
			return found.Next, nil
		case r.Opened.OnUnknown == agent.Stop:
			return 0, agent.Errorf(agent.CodeEffectUnknown, "the outcome of %s is unknown: %s", found.Pending.Tool, found.Pending.Reason)
		}
		if err := r.park(ctx, *found.Pending, wakes); err != nil {
			return 0, err
		}
	}
}

// inspect asks any worker first, so that a receipt or a decision needs no particular host.
func (r *run) inspect(ctx workflow.Context, in wire.InspectInput) (wire.InspectOutput, error) {
	options := steady("find out what happened")
	for {
		found, err := track(ctx, &r.Position, wire.Inspect, in, options)
		if err != nil || found.Elsewhere == "" {
			return found, err
		}
		if found.Elsewhere != r.Opened.Host || r.HostLost {
			found, err = track(ctx, &r.Position, wire.Inspect, in, onHost(ctx, found.Elsewhere, options))
			if !unstarted(err) {
				return found, err
			}
			in.HostAway = true
			continue
		}
		found, err = onceAtHome(ctx, r, wire.Inspect, in, options)
		if err == nil || ctx.Err() != nil || !unstarted(err) && !r.HostLost {
			return found, err
		}
	}
}
