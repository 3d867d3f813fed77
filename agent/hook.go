package agent

import (
	"context"
	"encoding/json"
	"time"
)

// HookEvent is a point in a run at which hooks are called.
type HookEvent string

// The events. [HookUserPromptSubmit], [HookPreToolUse] and [HookPermissionRequest] are gates:
// a hook that fails there denies.
const (
	HookUserPromptSubmit   HookEvent = "UserPromptSubmit"
	HookPreToolUse         HookEvent = "PreToolUse"
	HookPermissionRequest  HookEvent = "PermissionRequest"
	HookPostToolUse        HookEvent = "PostToolUse"
	HookPostToolUseFailure HookEvent = "PostToolUseFailure"
	HookPostToolBatch      HookEvent = "PostToolBatch"
	HookPreCompact         HookEvent = "PreCompact"
	HookPostCompact        HookEvent = "PostCompact"
	HookStop               HookEvent = "Stop"
	HookSubagentStop       HookEvent = "SubagentStop"
)

// Hook is a function of the worker's that watches or narrows what a run does.
type Hook struct {
	Event HookEvent
	// Matcher is a tool's name, or a regular expression for the whole of it. Empty and "*"
	// match every tool. For [HookSubagentStop] it matches the role.
	Matcher string
	// Name identifies the hook in the journal. Empty means a name made of the event, the
	// matcher and the hook's position among those that share them.
	Name string
	// Timeout is when the hook's answer stops counting. Zero means one minute.
	Timeout time.Duration
	// ReadOnly declares that the hook changes nothing, so that it may run again if it is lost.
	ReadOnly bool
	// Async lets the run go on while the hook works. Of its answer, only the context counts.
	// A [HookPermissionRequest] hook runs before the person is asked all the same, and its answer is dropped.
	Async  bool
	Limits HookLimits
	// Run must return once ctx is done.
	Run func(ctx context.Context, in HookInput) (HookOutput, error)
}

// HookLimits are the sizes that one hook deals in. None may be over 16 MiB.
type HookLimits struct {
	// InputBytes bounds the prompt and the arguments, past which the hook fails. Zero means 4 MiB.
	InputBytes int `json:"input_bytes,omitempty"`
	// ResultBytes bounds each result that the hook is shown, whose middle is left out. Zero means 256 KiB.
	ResultBytes int `json:"result_bytes,omitempty"`
	// OutputBytes bounds the hook's answer, past which it fails. Zero means 1 MiB.
	OutputBytes int `json:"output_bytes,omitempty"`
	// ContextBytes bounds the context that it adds, which is cut. Zero means 16 KiB.
	ContextBytes int `json:"context_bytes,omitempty"`
}

// HookInput describes an event to a hook.
type HookInput struct {
	Event    HookEvent         `json:"event"`
	RunID    string            `json:"run_id"`
	Scope    Scope             `json:"scope,omitzero"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Dir is the workspace's root, if the run has one.
	Dir string `json:"dir,omitempty"`
	// Plan is set in plan mode, and Role in a child agent or at its end.
	Plan bool   `json:"plan,omitempty"`
	Role string `json:"role,omitempty"`

	// Tool, Arguments and Key (see [Call.Key]) are set for the events of a tool call.
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Key       string          `json:"key,omitempty"`
	// Response is the tool's result or error, the summary after a compaction, or the model's
	// last message at a stop.
	Response string `json:"response,omitempty"`
	// Calls is set for [HookPostToolBatch].
	Calls []HookCall `json:"calls,omitempty"`
	// Prompt is set for [HookUserPromptSubmit].
	Prompt string `json:"prompt,omitempty"`
	// StopHookActive says that the run is already going on because a hook blocked its stop.
	StopHookActive bool `json:"stop_hook_active,omitempty"`
}

// HookCall is one of a reply's calls, with the result that the model is going to see.
type HookCall struct {
	Tool string `json:"tool"`
	// Arguments are those that the model gave.
	Arguments json.RawMessage `json:"arguments"`
	Key       string          `json:"key"`
	Response  string          `json:"response"`
	Failed    bool            `json:"failed,omitempty"`
}

// HookOutput is a hook's answer. The zero value has no opinion.
type HookOutput struct {
	// Permission is read at [HookPreToolUse] and [HookPermissionRequest].
	Permission HookPermission `json:"permission,omitempty"`
	// Block refuses a prompt, a call or a compaction, objects to a result, ends the run after a
	// batch, or sends a model that has stopped back to work.
	Block bool `json:"block,omitempty"`
	// Stop ends the run.
	Stop bool `json:"stop,omitempty"`
	// Reason explains Permission, Block or Stop.
	Reason string `json:"reason,omitempty"`
	// Context is added to what the model sees.
	Context string `json:"context,omitempty"`
	// UpdatedInput replaces the call's arguments, which are then checked and judged again.
	UpdatedInput json.RawMessage `json:"updated_input,omitempty"`
	// UpdatedOutput, if not empty, replaces the result that the model sees.
	UpdatedOutput string `json:"updated_output,omitempty"`
}

// HookPermission is a hook's view of a tool call. A hook can only narrow, so [HookAllow] changes nothing.
type HookPermission string

// The permissions.
const (
	HookAllow HookPermission = "allow"
	HookAsk   HookPermission = "ask"
	HookDeny  HookPermission = "deny"
)
