package agent

import "time"

// State is what a run is doing.
type State string

// The states of a run.
const (
	StateRunning             State = "running"
	StateNeedsApproval       State = "needs_approval"
	StateNeedsReconciliation State = "needs_reconciliation"
	StateWaitingForHost      State = "waiting_for_host"
	StateWaitingForModel     State = "waiting_for_model"
	StateWaitingForTool      State = "waiting_for_tool"
	StateDone                State = "done"
)

// Status is a run as seen from outside.
type Status struct {
	RunID string `json:"run_id"`
	State State  `json:"state"`
	Turn  int    `json:"turn"`
	Usage Usage  `json:"usage"`
	// Result is nil until the run is done.
	Result *Result `json:"result"`
	// Refusals are the latest decisions that were not accepted.
	Refusals []Refusal `json:"refusals"`
	// Pending is what the run, its children and its sandbox wait for.
	Pending  []Pending         `json:"pending"`
	Scope    Scope             `json:"scope,omitzero"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Host is the id of the host that has the run's local workspace.
	Host     string    `json:"host,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Warnings []string  `json:"warnings,omitempty"`
	// Guarantees names what confinement holds the run's commands to on their host, such as "files" and "network".
	Guarantees []string `json:"guarantees,omitempty"`
	// Outage is set while no model answers.
	Outage *Outage `json:"outage,omitempty"`
}

// Outage is a time in which neither a run's model nor any of its fallbacks answers.
type Outage struct {
	// Reason has each model's last failure.
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
	NextTry time.Time `json:"next_try"`
	// Until is when the run gives up, by its profile's retry_for. It is zero while the run only queues.
	Until time.Time `json:"until,omitzero"`
}

// PendingKind says which decision a [Pending] takes.
type PendingKind string

const (
	// PendingEffect is an unknown outcome. It takes a [Reconciliation].
	PendingEffect PendingKind = "effect"
	// PendingSandbox is a sandbox that may or may not exist. It takes a [Reconciliation].
	PendingSandbox PendingKind = "sandbox"
	// PendingApproval takes an [Approval].
	PendingApproval PendingKind = "approval"
	// PendingQuestion takes an [Answer].
	PendingQuestion PendingKind = "question"
	// PendingTool is a call that waits for its tool, and for no person. Unless a workflow, an
	// activity or a remote agent has the work, it takes a [Completion].
	PendingTool PendingKind = "tool"
)

// Pending is something that waits for a person or a tool.
type Pending struct {
	ID   string      `json:"id"`
	Kind PendingKind `json:"kind"`
	// RunID is the run that it belongs to: this one, a child, or an earlier run of the session.
	RunID     string `json:"run_id,omitempty"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	Reason    string `json:"reason"`
	// Digest identifies the record as shown, so that a decision cannot apply to another.
	Digest string `json:"digest"`
	// Candidates are the ids of sandboxes that could be adopted.
	Candidates []string `json:"candidates,omitempty"`
	// Key is the [Call.Key] that the tool was given, or for an approval will be.
	Key   string    `json:"key,omitempty"`
	Host  string    `json:"host,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Expires is when an approval is denied for want of a decision, or the wait for a tool ends. Zero means never.
	Expires    time.Time `json:"expires,omitzero"`
	LastOutput string    `json:"last_output,omitempty"`
	// Pattern is the rule that [GrantPattern] would allow.
	Pattern string `json:"pattern,omitempty"`
}

// Refusal records a decision that changed nothing.
type Refusal struct {
	Signal string    `json:"signal"`
	ID     string    `json:"id,omitempty"`
	Code   Code      `json:"code"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
}
