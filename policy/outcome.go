package policy

import (
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// MaxAttempts bounds the dispatches of a call that is proven, each time, not to have happened.
const MaxAttempts = 3

// Retry returns the Temporal retry policy for a class of tool. An effect gets one attempt.
func Retry(class agent.Class) *temporal.RetryPolicy {
	retry := &temporal.RetryPolicy{
		InitialInterval:        500 * time.Millisecond,
		MaximumInterval:        30 * time.Second,
		MaximumAttempts:        1,
		NonRetryableErrorTypes: []string{wire.ErrorCanceled, wire.ErrorUnknown},
	}
	if class == agent.ClassRead || class == agent.ClassIdempotent {
		retry.MaximumAttempts = MaxAttempts
	}
	return retry
}

// Riskier reports whether class a allows less repetition than class b.
func Riskier(a, b agent.Class) bool {
	safety := map[agent.Class]int{agent.ClassRead: 2, agent.ClassIdempotent: 1}
	return safety[a] < safety[b]
}

// Judge completes a result from its error, side effects and unresolved effects. It sets the
// outcome, says none of side effects only where that can be so, and decides on a retry.
func Judge(r agent.Result) agent.Result {
	if r.Error == nil && len(r.Unresolved) > 0 {
		r.Error = agent.Errorf(agent.CodeEffectUnknown, "the outcome of %s is unknown", r.Unresolved[0].Tool)
	}
	switch {
	case r.Error == nil:
		r.Outcome = agent.Succeeded
	case r.Error.Code == agent.CodeCanceled:
		r.Outcome = agent.Canceled
	case r.Error.Code == agent.CodeEffectUnknown, r.Error.Code == agent.CodeTerminated, len(r.Unresolved) > 0:
		r.Outcome = agent.Unknown
	case r.Error.Code == agent.CodeStoreMismatch && r.SideEffects != agent.EffectsNone:
		r.Outcome = agent.Unknown // the journal is out of reach
	default:
		r.Outcome = agent.Failed
	}
	if r.SideEffects != agent.EffectsNone || r.Outcome == agent.Canceled || r.Outcome == agent.Unknown {
		r.SideEffects = agent.EffectsPossible
	}
	r.Retryable = r.Outcome == agent.Failed && r.SideEffects == agent.EffectsNone && passing(r.Error.Code)
	return r
}

// passing reports whether a failure's cause may go away by itself.
func passing(code agent.Code) bool {
	switch code {
	case agent.CodeModelUnavailable, agent.CodeSessionBusy, agent.CodeWorkspaceBusy, agent.CodeTenantBusy, agent.CodeToolUnavailable, agent.CodeSandboxBusy:
		return true
	}
	return false
}

// IsAboutAReply reports whether a code says only that no reply could be had, or paid for.
//
// Workflows replay it, so a change to its answers needs a version in the workflow.
func IsAboutAReply(code agent.Code) bool {
	switch code {
	case agent.CodeModelAuth, agent.CodeModelQuota, agent.CodeModelRejected, agent.CodeModelUnavailable,
		agent.CodeContextOverflow, agent.CodeBudgetExceeded, agent.CodeNoProgress:
		return true
	}
	return false
}

// Failure returns the error that closes a run's workflow with this result, or nil if it
// succeeded. The error wraps no cause, since a wrapped cancellation would close it as canceled.
func Failure(r agent.Result) error {
	if r.Outcome == agent.Succeeded {
		return nil
	}
	if r.Outcome == agent.Canceled {
		return temporal.NewCanceledError(r)
	}
	kind, message := wire.ErrorUnknown, string(r.Outcome)
	if r.Outcome == agent.Failed {
		kind = wire.ErrorFailed
	}
	if r.Error != nil {
		message = r.Error.Error()
	}
	if len(r.Unresolved) > 0 {
		message += "\nCheck what happened, then run `reckon reconcile`, or start the workflow " + wire.WorkflowReconcile +
			" on this task queue with the reconcile signal's JSON and this run's id as run_id."
	}
	return temporal.NewApplicationErrorWithOptions(message, kind, temporal.ApplicationErrorOptions{
		NonRetryable: !r.Retryable || r.Outcome != agent.Failed || r.SideEffects != agent.EffectsNone,
		Details:      []any{r},
	})
}

// Batches groups a reply's calls, keeping their order: neighbouring reads run together, and
// each effect alone.
func Batches(calls []wire.Call) [][]wire.Call {
	const widest = 16
	together := func(c wire.Call) bool { return c.Kind == wire.KindTool && (c.Class == agent.ClassRead || c.Concurrent) }
	var batches [][]wire.Call
	for i, call := range calls {
		if last := len(batches) - 1; i > 0 && together(call) && together(calls[i-1]) && len(batches[last]) < widest {
			batches[last] = append(batches[last], call)
		} else {
			batches = append(batches, []wire.Call{call})
		}
	}
	return batches
}
