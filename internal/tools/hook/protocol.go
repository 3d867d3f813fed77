package hook

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
)

// request is what a command reads: the common fields, then reckon's own.
type request struct {
	Event          agent.HookEvent `json:"hook_event_name"`
	SessionID      string          `json:"session_id"`
	TranscriptPath *string         `json:"transcript_path"` // null: the transcript is in the store
	Cwd            string          `json:"cwd"`
	PermissionMode string          `json:"permission_mode"`
	ToolName       string          `json:"tool_name,omitempty"`
	ToolInput      json.RawMessage `json:"tool_input,omitempty"`
	ToolUseID      string          `json:"tool_use_id,omitempty"`
	ToolResponse   *string         `json:"tool_response,omitempty"`
	ToolCalls      []toolCall      `json:"tool_calls,omitempty"`
	Error          string          `json:"error,omitempty"`
	Prompt         string          `json:"prompt,omitempty"`
	Trigger        string          `json:"trigger,omitempty"`
	Summary        string          `json:"compact_summary,omitempty"`
	StopHookActive *bool           `json:"stop_hook_active,omitempty"`
	LastMessage    string          `json:"last_assistant_message,omitempty"`
	AgentType      string          `json:"agent_type,omitempty"`

	RunID    string            `json:"run_id"`
	Scope    agent.Scope       `json:"scope"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// toolCall is one call of a batch.
type toolCall struct {
	Name     string          `json:"tool_name"`
	Input    json.RawMessage `json:"tool_input"`
	ID       string          `json:"tool_use_id"`
	Response string          `json:"tool_response"`
	Failed   bool            `json:"is_error"`
}

func newRequest(in agent.HookInput) request {
	r := request{
		Event: in.Event, SessionID: cmp.Or(in.Scope.Session, in.RunID), Cwd: in.Dir, PermissionMode: "default",
		ToolName: in.Tool, ToolInput: in.Arguments, ToolUseID: in.Key, Prompt: in.Prompt, AgentType: in.Role,
		RunID: in.RunID, Scope: in.Scope, Metadata: in.Metadata,
	}
	if in.Plan {
		r.PermissionMode = "plan"
	}
	switch in.Event {
	case agent.HookPostToolUse:
		r.ToolResponse = &in.Response
	case agent.HookPostToolUseFailure:
		r.Error = in.Response
	case agent.HookPostToolBatch:
		for _, call := range in.Calls {
			r.ToolCalls = append(r.ToolCalls, toolCall{Name: call.Tool, Input: call.Arguments, ID: call.Key, Response: call.Response, Failed: call.Failed})
		}
	case agent.HookPreCompact, agent.HookPostCompact:
		r.Trigger = "auto"
		r.Summary = in.Response
	case agent.HookStop, agent.HookSubagentStop:
		r.StopHookActive = &in.StopHookActive
		r.LastMessage = in.Response
	default:
	}
	return r
}

// reply is what a command may print. Fields that only other agents know are ignored.
type reply struct {
	Continue   *bool  `json:"continue"`
	StopReason string `json:"stopReason"`
	Decision   string `json:"decision"`
	Reason     string `json:"reason"`
	Specific   struct {
		Event         agent.HookEvent      `json:"hookEventName"`
		Permission    agent.HookPermission `json:"permissionDecision"`
		Reason        string               `json:"permissionDecisionReason"`
		Context       string               `json:"additionalContext"`
		UpdatedInput  json.RawMessage      `json:"updatedInput"`
		UpdatedOutput json.RawMessage      `json:"updatedToolOutput"`
		UpdatedMCP    json.RawMessage      `json:"updatedMCPToolOutput"`
		// Decision answers a PermissionRequest.
		Decision struct {
			Behavior     agent.HookPermission `json:"behavior"`
			Message      string               `json:"message"`
			UpdatedInput json.RawMessage      `json:"updatedInput"`
			Interrupt    bool                 `json:"interrupt"`
		} `json:"decision"`
	} `json:"hookSpecificOutput"`
}

// parseReply reads the output of a command that exited with status 0.
func parseReply(event agent.HookEvent, stdout string) (agent.HookOutput, error) {
	if !strings.HasPrefix(stdout, "{") {
		// A stray line before a denial must not turn it into no opinion.
		if strings.Contains(stdout, `"hookSpecificOutput"`) || strings.Contains(stdout, `"decision"`) {
			return agent.HookOutput{}, failed("it printed other text before its JSON")
		}
		if event == agent.HookUserPromptSubmit {
			return agent.HookOutput{Context: stdout}, nil
		}
		return agent.HookOutput{}, nil
	}
	var r reply
	if err := json.Unmarshal([]byte(stdout), &r); err != nil {
		return agent.HookOutput{}, failed("its output is not a valid reply: %v", err)
	}
	specific := r.Specific
	if specific.Event != "" && specific.Event != event {
		return agent.HookOutput{}, failed("it answered the event %q", specific.Event)
	}
	if !slices.Contains([]string{"", "approve", "allow", "block", "deny"}, r.Decision) {
		return agent.HookOutput{}, failed(`its decision %q is not "block" or "approve"`, r.Decision)
	}
	out := agent.HookOutput{
		Permission:    cmp.Or(specific.Permission, specific.Decision.Behavior),
		Block:         r.Decision == "block" || r.Decision == "deny" || specific.Decision.Behavior == agent.HookDeny,
		Stop:          r.Continue != nil && !*r.Continue || specific.Decision.Interrupt,
		Reason:        cmp.Or(specific.Reason, specific.Decision.Message, r.Reason, r.StopReason),
		Context:       specific.Context,
		UpdatedInput:  specific.UpdatedInput,
		UpdatedOutput: cmp.Or(asText(specific.UpdatedOutput), asText(specific.UpdatedMCP)),
	}
	if out.UpdatedInput == nil {
		out.UpdatedInput = specific.Decision.UpdatedInput
	}
	switch {
	case out.Permission == "defer":
		out.Permission = agent.HookAsk
	case out.Permission == "" && r.Decision != "" && !out.Block:
		out.Permission = agent.HookAllow
	}
	return out, nil
}

// asText returns a JSON string's text, and any other value as written.
func asText(value json.RawMessage) string {
	var s string
	if json.Unmarshal(value, &s) != nil {
		return string(value)
	}
	return s
}
