package policy

import (
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/wire"
)

const (
	// handBackPatience is how long a call goes round workers that lack its store or its tool.
	handBackPatience = time.Minute
	// resendPause spaces the attempts that use up no tries, which nothing else would slow down.
	resendPause = time.Second
)

// AfterAttempt decides what a run does after an attempt at a call. An attempt that may have acted
// is always settled before the call goes out again.
//
// Workflows replay it, so a change to its answers needs a version in the workflow.
func AfterAttempt(end wire.AttemptEnd, tries wire.Tries) wire.NextStep {
	switch end.Failure {
	case wire.FailureNone:
		return afterOutput(end, tries)
	case wire.FailureFatal:
		return wire.NextStep{Move: wire.MoveEndRun, Tries: tries}
	case wire.FailureHostLost:
		return wire.NextStep{Move: wire.MoveSettleAndEndRun, Tries: tries}
	case wire.FailureHandedBack:
		return afterHandBack(tries)
	case wire.FailureOutage:
		return wire.NextStep{Move: wire.MoveSettle, Pause: resendPause, Tries: tries}
	default:
		return afterLoss(tries)
	}
}

func afterOutput(end wire.AttemptEnd, tries wire.Tries) wire.NextStep {
	switch {
	case end.Output.Stale, !end.Output.QueuedSince.IsZero():
		return wire.NextStep{Move: wire.MoveResend, Tries: tries}
	case end.Output.Lost:
		return afterLoss(tries)
	case end.Output.Pending == nil && end.Output.Wait == nil:
		return wire.NextStep{Move: wire.MoveFollowUp, Tries: tries}
	case end.HostLost:
		// Nobody should be asked about a call whose run cannot go on.
		return wire.NextStep{Move: wire.MoveEndRun, Tries: tries}
	case end.Output.Wait != nil:
		// A wait can see many workers come and go, and each look that works makes up for the lost ones.
		return wire.NextStep{Move: wire.MoveAwait}
	default:
		return wire.NextStep{Move: wire.MovePark, Tries: tries}
	}
}

func afterHandBack(tries wire.Tries) wire.NextStep {
	if tries.HandedBack >= handBackPatience {
		return wire.NextStep{Move: wire.MoveEndRun, Tries: tries}
	}
	tries.HandedBack += resendPause
	return wire.NextStep{Move: wire.MoveResend, Pause: resendPause, Tries: tries}
}

func afterLoss(tries wire.Tries) wire.NextStep {
	tries.Losses++
	if tries.Losses >= MaxAttempts {
		tries.GiveUp = fmt.Sprintf("the call was lost %d times before it could take effect", tries.Losses)
	}
	return wire.NextStep{Move: wire.MoveSettle, Tries: tries}
}
