package agent

import "time"

// Verdict is a person's finding on an unknown outcome.
type Verdict string

const (
	// VerdictApplied says that the effect happened.
	VerdictApplied Verdict = "applied"
	// VerdictNotApplied says that the effect did not happen. It is not dispatched again.
	VerdictNotApplied Verdict = "not_applied"
	// VerdictAdopt names the sandbox that a lost create made.
	VerdictAdopt Verdict = "adopt"
	// VerdictAbandon closes the record undecided, and ends the run as [Unknown].
	VerdictAbandon Verdict = "abandon"
)

// Reconciliation decides an unknown outcome. It is the payload of the signal "reconcile".
type Reconciliation struct {
	// ID and Digest are those of the [Pending]. ID may be empty where there is only one.
	ID       string  `json:"id"`
	Digest   string  `json:"digest"`
	Verdict  Verdict `json:"verdict"`
	Evidence string  `json:"evidence"`
	// EffectsStopped attests that nothing of the action is still under way.
	EffectsStopped bool `json:"effects_stopped"`
	// Result is told to the model.
	Result    string `json:"result,omitempty"`
	SandboxID string `json:"sandbox_id,omitempty"`
	// By is who the sender claims to be.
	By string `json:"by,omitempty"`
}

// Approval allows or denies a call. It is the payload of the signal "approve".
type Approval struct {
	ID       string `json:"id"`
	Approved bool   `json:"approved"`
	// Message is recorded, and told to the model with a denial.
	Message string `json:"message,omitempty"`
	By      string `json:"by,omitempty"`
	// Digest, if set, must be that of the [Pending].
	Digest string `json:"digest,omitempty"`
	// Grant extends the approval to later calls of the run. Empty means this call only.
	Grant Grant `json:"grant,omitempty"`
	// Arguments, if set, is a JSON object that replaces the model's arguments, whole. It is checked as
	// the model's were, and the model is told.
	Arguments Arguments `json:"arguments,omitempty"`
}

// Grant is how far an approval reaches. No grant lifts a deny rule.
type Grant string

const (
	// GrantPattern approves the calls that match [Pending.Pattern].
	GrantPattern Grant = "pattern"
	// GrantAll approves every call that a permission rule would ask about.
	GrantAll Grant = "all"
)

// Answer replies to a question. It is the payload of the signal "answer".
type Answer struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	By   string `json:"by,omitempty"`
}

// Steer is a message for the model of a live run. It is the payload of the signal "steer".
type Steer struct {
	Text string `json:"text"`
	// Key, if set, makes a repeat of the message harmless.
	Key string `json:"key,omitempty"`
	// IdempotencyKey does so across the session's runs, as in a [Request]. It takes the place of Key.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
}

// HostLoss declares a host gone for good. It is the payload of the signal "host_lost".
type HostLoss struct {
	Host     string `json:"host"`
	Evidence string `json:"evidence"`
	By       string `json:"by,omitempty"`
}

// Ack is the reply to a decision sent as an update.
type Ack struct {
	Accepted bool   `json:"accepted"`
	Code     Code   `json:"code"`
	Reason   string `json:"reason"`
}

// Decided is the record of a decision that was accepted.
type Decided struct {
	// ID is that of the [Pending].
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// By is empty where nobody was named, and for an approval that expired or that a grant covered.
	By string `json:"by,omitempty"`
	// What is "approved", "edited" (and approved), "denied", "answered", "completed", or a [Verdict].
	What string `json:"what"`
	// About names the call, or is the question.
	About string `json:"about"`
	// Why is the message, the answer or the evidence.
	Why string `json:"why,omitempty"`
}

// Decision is what a worker's authorizer is asked about. One of its pointers is set.
type Decision struct {
	RunID    string
	Scope    Scope
	Metadata map[string]string
	// Pending is what the decision is about. It is zero for a HostLoss.
	Pending Pending

	Reconciliation *Reconciliation
	Approval       *Approval
	Answer         *Answer
	HostLoss       *HostLoss
	Completion     *Completion
}
