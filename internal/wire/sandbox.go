package wire

import (
	"time"

	"github.com/reckon/reckon/agent"
)

// WorkflowSandboxOwner looks after a session's sandbox. Its input is a [TendInput].
const WorkflowSandboxOwner = "SandboxOwner"

// TendSandbox does what a sandbox needs now: renewing, pausing or closing. It never creates.
const TendSandbox Op[TendInput, SandboxState] = "TendSandbox"

// TendInput names a session.
type TendInput struct {
	Session string `json:"session"`
	Store   string `json:"store"`
}

// OwnerID is the id of the workflow that owns the session's sandbox. Deployments that share a
// namespace can have sessions of the same name.
func (t TendInput) OwnerID() string { return "reckon-sandbox-" + t.Store + "-" + t.Session }

// Phase is where a sandbox is in its life.
type Phase string

// The phases of a sandbox.
const (
	PhaseCreating Phase = "creating"
	PhaseReady    Phase = "ready"
	PhaseUnknown  Phase = "unknown"
	PhaseClosing  Phase = "closing"
	PhaseClosed   Phase = "closed"
)

// SandboxState is the owner's status.
type SandboxState struct {
	Phase      Phase           `json:"phase"`
	Generation int             `json:"generation"`
	SandboxID  string          `json:"sandbox_id,omitempty"`
	Paused     bool            `json:"paused,omitempty"`
	Pending    []agent.Pending `json:"pending,omitempty"`
	Refusals   []agent.Refusal `json:"refusals,omitempty"`
	// RunKey is that of the run that made the sandbox.
	RunKey string `json:"run_key,omitempty"`
	// Next is how long it can be left alone. Zero means that there is nothing more to look after.
	Next time.Duration `json:"next,omitempty"`
}
