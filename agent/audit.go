package agent

import (
	"encoding/json"
	"time"
)

// Effect is the journal's record of an action that may have changed the world.
type Effect struct {
	ID     string `json:"id"`
	RunID  string `json:"run_id"`
	Tenant string `json:"tenant"`
	Tool   string `json:"tool"`
	// Arguments are those that it was run with, without secrets and in 8 KiB at most. Truncated is set if they have been cut.
	Arguments json.RawMessage `json:"arguments"`
	Truncated bool            `json:"truncated,omitempty"`
	// State is "claimed", "waiting", "in_doubt", "void", "settled" or "decided".
	State   string        `json:"state"`
	Outcome EffectOutcome `json:"outcome"`
	// Result is the beginning of what it returned.
	Result string `json:"result,omitempty"`
	// ApprovedBy is who allowed it, if anyone had to. DecidedBy is who gave a verdict on it, or its result.
	ApprovedBy string `json:"approved_by"`
	DecidedBy  string `json:"decided_by,omitempty"`
	// Time is when it was started.
	Time time.Time `json:"time"`
	// Deleted is set if its run has been deleted or erased. It then has no Arguments and no Result.
	Deleted bool `json:"deleted,omitempty"`
}

// EffectOutcome is what is known to have come of an [Effect].
type EffectOutcome string

// An effect that has failed may have done a part of its work. One that is not applied is proven to have done none.
const (
	EffectApplied    EffectOutcome = "applied"
	EffectFailed     EffectOutcome = "failed"
	EffectNotApplied EffectOutcome = "not_applied"
	EffectUnknown    EffectOutcome = "unknown"
)

// EffectFilter selects records of the journal. An empty field matches everything.
type EffectFilter struct {
	Tool   string `json:"tool,omitempty"`
	Tenant string `json:"tenant,omitempty"`
	// From is included and To is not.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// Report is what the store knows of a run besides its transcript.
type Report struct {
	// Status has no refusals, and does not tell of a wait for a host or a model.
	Status Status `json:"status"`
	// Decisions are the latest 200, the children's too, oldest first.
	Decisions []Decided `json:"decisions"`
	// Children are the first 200. Their results have only the outcome and the error.
	Children []Status `json:"children"`
}

// Erasure asks for the content of a session, or of all of a tenant's, to be removed everywhere.
type Erasure struct {
	// Scope names a session, or with only Tenant set a tenant.
	Scope Scope `json:"scope"`
	// DryRun counts what would go, and removes nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

// Erased is what an [Erasure] has removed.
type Erased struct {
	Sessions int `json:"sessions"`
	Runs     int `json:"runs"`
	// Histories counts the executions that were deleted from Temporal, consoles included.
	Histories int `json:"histories"`
	// Left says what could not be removed, and why. Unless it is empty, the erasure is to be repeated.
	Left []string `json:"left"`
}
