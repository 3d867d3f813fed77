package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// conclude puts an answer through hooks, targets, checks and the push. It reports whether the
// answer stands; if not, the model has been told why, or has a message to read.
func (r *run) conclude(ctx workflow.Context) (bool, error) {
	if err := r.awaitChildren(ctx); err != nil {
		return false, err
	}
	input := wire.ConcludeInput{Ref: r.Opened.Ref, Step: r.Step}
	for len(r.Inbox) == 0 {
		if err := r.awaitAsync(ctx); err != nil {
			return false, err
		}
		next, err := r.review(ctx, input)
		if err != nil || next.Resume {
			return false, err
		}
		if unread, err := r.hasMessage(ctx); unread || err != nil {
			return false, err
		}
		r.closing = r.closing || next.Last || len(next.Calls) == 0
		if len(next.Calls) == 0 {
			return true, nil
		}
		if err := r.dispatchAll(ctx, next.Calls); err != nil {
			return false, err
		}
		input.Stage = next.Stage
	}
	return false, nil
}

// review spares the activity where the turn has found that it would have nothing to do. A child's report
// is news that the turn may have missed.
func (r *run) review(ctx workflow.Context, input wire.ConcludeInput) (wire.ConcludeOutput, error) {
	if r.concluded && len(r.Children) == 0 && hasChange(ctx, changeFewerHops) {
		return wire.ConcludeOutput{}, nil
	}
	return atHome(ctx, r, wire.Conclude, input, steady("review the answer"))
}

// finish stops what is under way, records the result and closes the workflow with it.
func (r *run) finish(ctx workflow.Context, cause error) (agent.Result, error) {
	var reason *agent.Error
	switch {
	case cause == nil:
	case ctx.Err() != nil:
		reason = agent.Errorf(agent.CodeCanceled, "the run was canceled")
	case r.interrupt != nil:
		reason = r.interrupt
	default:
		reason = reasonFor(cause)
	}
	r.closing = true
	r.outage = nil
	r.stopWork()
	ctx, _ = workflow.NewDisconnectedContext(ctx)

	result := r.record(ctx, reason)
	r.result = &result
	r.Usage = result.Usage
	r.reportToParent(ctx, result)
	r.notifyDone(ctx, result)
	_ = r.awaitQuiet(ctx) // ctx cannot be canceled
	r.publish(ctx)
	r.describeSpan(ctx, result)
	return result, policy.Failure(result)
}

func (r *run) record(ctx workflow.Context, reason *agent.Error) agent.Result {
	result := agent.Result{RunID: runID(ctx), Error: reason, Usage: r.Usage}
	if r.Opened.Ref.Key == "" {
		// Preflight changes nothing. But with these codes it may have met an earlier execution's work.
		info := workflow.GetInfo(ctx)
		unproven := []agent.Code{agent.CodeSessionMoved, agent.CodeSessionCorrupt, agent.CodeStoreMismatch, agent.CodeSetupFailed, agent.CodeInternal}
		if info.WorkflowExecution.RunID == info.FirstRunID || !slices.Contains(unproven, reason.Code) {
			result.SideEffects = agent.EffectsNone
		}
		return policy.Judge(result)
	}
	if reason != nil {
		r.cancelChildren(ctx)
		_ = workflow.Await(ctx, func() bool { return r.starting == 0 }) // ctx cannot be canceled
		r.halt(ctx)
	}
	input := wire.FinishInput{
		Ref:    r.Opened.Ref,
		Scope:  r.Opened.Scope,
		Silent: r.Position.Silent,
		Error:  reason,
		Inbox:  r.Inbox,
	}
	recorded, err := track(ctx, &r.Position, wire.Finish, input, steady("record the result"))
	if err != nil {
		result.Error = reasonFor(err)
		if result.Error.Code == agent.CodeInternal {
			result.Error = agent.Errorf(agent.CodeEffectUnknown, "the journal cannot be read, so what the run left open is unknown: %s", result.Error.Reason)
		}
		return policy.Judge(result)
	}
	return recorded
}

// halt stops the run's actions and jobs, and collects their results. It does so on the run's
// host if that answers; what cannot be proven stopped ends up as unresolved.
func (r *run) halt(ctx workflow.Context) {
	options := steady("stop what is under way")
	send := func(options workflow.ActivityOptions) error {
		_, err := track(ctx, &r.Position, wire.Halt, wire.HaltInput{Ref: r.Opened.Ref, Silent: r.Position.Silent}, options)
		if err == nil {
			r.Position.Silent = nil
		}
		return err
	}
	if r.Opened.Host != "" && !r.HostLost {
		there := onHost(ctx, r.Opened.Host, options)
		there.ScheduleToStartTimeout = 3 * time.Second
		if !unstarted(send(there)) {
			return
		}
	}
	logFailure(ctx, "what is under way was not stopped", send(options))
}

func reasonFor(err error) *agent.Error {
	if reason := fatal(err); reason != nil {
		return reason
	}
	return agent.Errorf(agent.CodeInternal, "%v", err)
}
