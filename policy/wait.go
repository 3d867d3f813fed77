package policy

import (
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Recheck returns the pause before another look at work that has gone on for so long, and that will
// not say when it ends. A result is then at most a tenth late, and a long wait costs few looks.
func Recheck(age time.Duration) time.Duration {
	return min(max(age/10, 250*time.Millisecond), 5*time.Minute)
}

// RetryWork is [Retry] for a user's workflow or activity, whose rejection of a call is final.
func RetryWork(class agent.Class) *temporal.RetryPolicy {
	retry := Retry(class)
	retry.NonRetryableErrorTypes = append(retry.NonRetryableErrorTypes, agent.RejectedErrorType)
	return retry
}

// ActivityFailure returns the error type that says what one failed attempt at a user's activity proves:
// that nothing happened, that it definitely failed, or nothing.
//
// Workflows replay it, so a change to its answers needs a version in the workflow.
func ActivityFailure(err error) string {
	if failure, ok := errors.AsType[*temporal.ActivityError](err); ok {
		err = failure.Unwrap()
	}
	switch cause := err.(type) { //nolint:errorlint // what it wraps is not the activity's own word
	case *temporal.TimeoutError:
		if cause.TimeoutType() == enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START {
			return agent.RejectedErrorType
		}
	case *temporal.ApplicationError:
		if cause.Type() == agent.RejectedErrorType {
			return agent.RejectedErrorType
		}
		if cause.NonRetryable() && cause.Type() != wire.ErrorUnknown {
			return wire.ErrorFailed
		}
	}
	return wire.ErrorUnknown
}
