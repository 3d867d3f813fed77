package wire

import "time"

// The types here pass between the workflow and policy.AfterAttempt. No history records them.

// Failure says why a dispatch gave no output.
type Failure int

// The ways in which a dispatch fails.
const (
	// FailureNone means that there is an output.
	FailureNone Failure = iota
	// FailureFatal is a reason to end the run.
	FailureFatal
	// FailureHostLost means that the host with the run's workspace has been retired.
	FailureHostLost
	// FailureHandedBack means that the worker lacks the run's store or tool, and did nothing.
	FailureHandedBack
	// FailureOutage means that the store or the host was out of reach.
	FailureOutage
	// FailureLost is any other, such as the death of the worker.
	FailureLost
)

// AttemptEnd is how one attempt at a call ended.
type AttemptEnd struct {
	Failure Failure
	Output  CallToolOutput
	// HostLost is set once the host with the run's workspace has been retired.
	HostLost bool
}

// Tries is what the attempts at one call have used up. The zero value is that of a new call.
type Tries struct {
	Losses int
	// HandedBack is how long the call has gone round workers that cannot serve it.
	HandedBack time.Duration
	// GiveUp, if set, is why the next attempt is to be answered without acting.
	GiveUp string
}

// Move is what a workflow does after an attempt at a call.
type Move string

// The moves. After MoveResend, MoveSettle, MovePark and MoveAwait the call goes out again.
const (
	// MoveFollowUp does what the call's result asks for, and is the last move of a call that worked.
	MoveFollowUp Move = "follow up"
	// MoveResend repeats an attempt that is known not to have claimed its effect.
	MoveResend Move = "resend"
	// MoveSettle finds out what the attempt did, before the next one is made.
	MoveSettle Move = "settle"
	// MovePark waits for a person.
	MovePark Move = "park"
	// MoveAwait waits for the call's tool.
	MoveAwait Move = "await"
	// MoveEndRun ends the run, and MoveSettleAndEndRun first finds out what the attempt did.
	MoveEndRun          Move = "end the run"
	MoveSettleAndEndRun Move = "settle and end the run"
)

// NextStep is the decision on an attempt.
type NextStep struct {
	Move Move
	// Pause is how long to wait after the move, before the call goes out again.
	Pause time.Duration
	// Tries includes the attempt.
	Tries Tries
}
