package agent

import "fmt"

// Error says why a run failed or a request was refused.
type Error struct {
	Code   Code   `json:"code"`
	Reason string `json:"reason"`
	// Holder is the id of the run in the way, with [CodeSessionBusy] and [CodeWorkspaceBusy].
	// With [CodeDuplicate] it is the run that has the message.
	Holder string `json:"holder,omitempty"`
}

// Errorf returns an error with the given code and a formatted reason.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Reason }

// Code classifies an [Error] or a refused decision. Later releases may add codes.
type Code string

// Why a run did not start.
const (
	CodeInvalidRequest Code = "invalid_request"
	CodeIDConflict     Code = "id_conflict"
	CodeDuplicate      Code = "duplicate"
	CodeNotFound       Code = "not_found"
	CodeSessionBusy    Code = "session_busy"
	CodeWorkspaceBusy  Code = "workspace_busy"
	CodeTenantBusy     Code = "tenant_busy"
	CodeUnenforceable  Code = "unenforceable"
)

// Why a run did not succeed.
const (
	CodeModelAuth        Code = "model_auth"
	CodeModelQuota       Code = "model_quota"
	CodeModelRejected    Code = "model_rejected"
	CodeModelUnavailable Code = "model_unavailable"
	CodeContextOverflow  Code = "context_overflow"
	CodeBudgetExceeded   Code = "budget_exceeded"
	CodeNoProgress       Code = "no_progress"
	CodeReplayDiverged   Code = "replay_diverged"
	CodeOutputInvalid    Code = "output_invalid"
	CodeTargetMissing    Code = "target_missing"
	CodeChecksFailed     Code = "checks_failed"
	CodeSetupFailed      Code = "setup_failed"
	CodePushFailed       Code = "push_failed"
	CodeHookBlocked      Code = "hook_blocked"
	CodeToolUnavailable  Code = "tool_unavailable"
	CodeSandboxFailed    Code = "sandbox_failed"
	CodeSandboxBusy      Code = "sandbox_busy"
	CodeSandboxLost      Code = "sandbox_lost"
	CodeSessionMoved     Code = "session_moved"
	CodeSessionCorrupt   Code = "session_corrupt"
	CodeStoreMismatch    Code = "store_mismatch"
	CodeHostLost         Code = "host_lost"
	CodeEffectUnknown    Code = "effect_unknown"
	CodeCanceled         Code = "canceled"
	CodeTerminated       Code = "terminated"
	CodeInternal         Code = "internal"
)

// Why a decision or an operation was refused.
const (
	CodeMalformed    Code = "malformed"
	CodeNotPending   Code = "not_pending"
	CodeStaleDigest  Code = "stale_digest"
	CodeOwnerAlive   Code = "owner_alive"
	CodeUnauthorized Code = "unauthorized"
	CodeRunClosed    Code = "run_closed"
	CodeConflict     Code = "conflict"
)

// Why the HTTP API did not serve a request.
const (
	CodeLimited     Code = "limited"
	CodeUnavailable Code = "unavailable"
)
