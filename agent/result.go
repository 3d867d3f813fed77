package agent

import "encoding/json"

// Outcome is how a run or an action ended.
type Outcome string

// The outcomes. Unknown means that something may have happened, and nothing proves what.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Canceled  Outcome = "canceled"
	Unknown   Outcome = "unknown"
)

// SideEffects says whether the world may have changed. Any value but [EffectsNone], the empty
// one included, reads as [EffectsPossible].
type SideEffects string

// EffectsNone is reported only where it is proven.
const (
	EffectsNone     SideEffects = "none"
	EffectsPossible SideEffects = "possible"
)

// Result is how a run ended. Its JSON is at most 256 KiB.
type Result struct {
	RunID       string      `json:"run_id"`
	Outcome     Outcome     `json:"outcome"`
	SideEffects SideEffects `json:"side_effects"`
	// Retryable is true only for a failure with no side effects that may pass another time.
	Retryable bool `json:"retryable"`
	// Text is the model's last answer.
	Text string `json:"text"`
	// Output matches the request's OutputSchema.
	Output json.RawMessage `json:"output,omitempty"`
	// Files describes the request's targets.
	Files []File `json:"files,omitempty"`
	// Changed lists the workspace paths that the run is known to have changed.
	Changed []string       `json:"changed,omitempty"`
	Checks  []CheckReceipt `json:"checks,omitempty"`
	// Unmerged lists the ids of the session's children whose changes are still only in their own
	// copies of the workspace. The session's next run can merge them.
	Unmerged []string `json:"unmerged,omitempty"`
	// Unresolved lists the effects whose outcome is still unknown.
	Unresolved []Pending `json:"unresolved,omitempty"`
	// Reconciled counts the unknown outcomes that people decided, the children's too.
	Reconciled int        `json:"reconciled,omitempty"`
	Usage      Usage      `json:"usage"`
	Git        *GitResult `json:"git,omitempty"`
	// Truncated is set if the result was cut to size. Artifact then holds the whole text.
	Truncated bool   `json:"truncated"`
	Artifact  string `json:"artifact,omitempty"`
	// Warnings tell of what was not as asked for: a fallback that answered, a fresh branch.
	Warnings []string `json:"warnings,omitempty"`
	// Divergence is set if the run is a replay that failed with [CodeReplayDiverged].
	Divergence *Divergence `json:"divergence,omitempty"`
	// Error is nil if the run succeeded.
	Error *Error `json:"error,omitempty"`
}

// File describes a file in the workspace.
type File struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// CheckReceipt is the evidence of a check's last execution.
type CheckReceipt struct {
	Name       string `json:"name"`
	Command    string `json:"command"`
	Passed     bool   `json:"passed"`
	ExitStatus int    `json:"exit_status"`
	// Artifact holds the command's output.
	Artifact string `json:"artifact"`
	// WorkspaceDigest identifies the state of the files on which the check ran.
	WorkspaceDigest string `json:"workspace_digest"`
}

// GitResult names the commits of a run in a cloned workspace.
type GitResult struct {
	Base string `json:"base"`
	// Head and Branch are set once the run has pushed.
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
}

// Tokens counts what a provider bills. PromptTokens is all input, of which CachedTokens were read
// from the provider's cache and CacheWriteTokens written to it. CompletionTokens is all output,
// of which ReasoningTokens were thinking.
type Tokens struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	CachedTokens     int `json:"cached_tokens"`
	ReasoningTokens  int `json:"reasoning_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens"`
	// CostUSD is the provider's own figure where it gives one, and otherwise follows from the
	// profile's price. With neither it is zero.
	CostUSD float64 `json:"cost_usd"`
}

// Usage is what a run and its children have spent.
type Usage struct {
	Tokens
	ByModel    map[string]Tokens `json:"by_model,omitempty"`
	ModelCalls int               `json:"model_calls"`
	// UnknownCalls counts model calls lost in flight. Their tokens and cost are estimated.
	UnknownCalls int `json:"unknown_calls"`
	// UnpricedCalls counts the model calls whose cost is not known, and so not in CostUSD.
	UnpricedCalls  int `json:"unpriced_calls,omitempty"`
	ToolCalls      int `json:"tool_calls"`
	SandboxSeconds int `json:"sandbox_seconds"`
}
