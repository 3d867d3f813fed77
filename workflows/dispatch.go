package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// handBackPatience is how long a call goes round workers that lack its store or its tool.
const handBackPatience = time.Minute

// changeResendStale marks the histories in which a stale attempt is sent again with no inspection.
const changeResendStale = "resend-stale"

// dispatch sees one call through to its result. A call that is lost is never simply sent
// again: the next attempt starts only once nothing of the last is in doubt.
func (r *run) dispatch(ctx workflow.Context, call wire.Call) error {
	d := wire.CallToolInput{Ref: r.Opened.Ref, Call: call, Attempt: 1}
	for losses, handedBack := 0, time.Duration(0); ; {
		wakes := r.wakes
		r.Position.expect(d)
		outcome, err := r.send(ctx, d, handedBack > 0 || d.Attempt > 1)
		if answered(err) {
			r.Position.cover(d.Ref.Key, call.ID(d.Ref.Key))
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case fatal(err) != nil && fatal(err).Code != agent.CodeHostLost:
			return err
		case errorType(err) == wire.ErrorHandedBack && handedBack < handBackPatience:
			handedBack += time.Second
			err = workflow.Sleep(ctx, time.Second)
		case errorType(err) == wire.ErrorHandedBack:
			return carriedBy(err)
		case outcome.Stale && workflow.GetVersion(ctx, changeResendStale, workflow.DefaultVersion, 1) == 1:
			continue
		case err != nil || outcome.Lost:
			lost := err
			if d.Attempt, err = r.settle(ctx, call.ID(d.Ref.Key), d.Attempt); err != nil {
				return err
			} else if fatal(lost) != nil {
				return lost
			}
			if errorType(lost) == wire.ErrorStalled || unstarted(lost) {
				// An outage uses up no tries, so only a pause keeps a failing store from being hammered.
				err = workflow.Sleep(ctx, time.Second)
			} else if losses++; losses >= policy.MaxAttempts {
				d.GiveUp = fmt.Sprintf("the call was lost %d times before it could take effect", losses)
			}
		case outcome.Pending != nil && r.HostLost:
			return r.errHostLost()
		case outcome.Pending != nil:
			err = r.park(ctx, *outcome.Pending, wakes)
		default:
			return r.followUp(ctx, outcome)
		}
		if err != nil {
			return err
		}
	}
}

// send makes one attempt at a call. Eager dispatch would give a call that goes out again to the
// worker that has just failed to make it.
func (r *run) send(ctx workflow.Context, d wire.CallToolInput, again bool) (wire.CallToolOutput, error) {
	options := workflow.ActivityOptions{
		Summary:               wire.MarkdownText(d.Call.Summary, 200),
		StartToCloseTimeout:   d.Call.Timeout + time.Minute,
		HeartbeatTimeout:      heartbeatTimeout,
		RetryPolicy:           policy.Retry(d.Call.Class),
		DisableEagerExecution: again,
	}
	if d.Call.InWorkspace {
		return onceAtHome(ctx, r, wire.CallTool, d, options)
	}
	return track(ctx, &r.Position, wire.CallTool, d, options)
}

func (r *run) followUp(ctx workflow.Context, outcome wire.CallToolOutput) error {
	if outcome.Order != nil {
		if err := r.obey(ctx, *outcome.Order); err != nil {
			return err
		}
	}
	if outcome.Follow != nil {
		return r.dispatch(ctx, *outcome.Follow)
	}
	return nil
}

// settle returns, with the number of the next attempt, once nothing of a call is in doubt.
// Where there is no evidence it waits for a person.
func (r *run) settle(ctx workflow.Context, callID string, attempt int) (int, error) {
	for {
		wakes := r.wakes
		ref := r.Opened.Ref
		found, err := r.inspect(ctx, wire.InspectInput{Ref: ref, CallID: callID, Attempt: attempt, Silent: r.Position.silent(ref.Key, callID)})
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
			if found, err = track(ctx, &r.Position, wire.Inspect, in, onHost(ctx, found.Elsewhere, options)); !unstarted(err) {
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
