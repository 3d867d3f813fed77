package agent

import (
	"encoding/json"
	"time"
)

// Request describes one run. Only Prompt is required.
type Request struct {
	Prompt string `json:"prompt"`
	// Instructions are added to the system prompt.
	Instructions string `json:"instructions,omitempty"`
	// Images are https: or data: URLs shown to the model with the prompt.
	Images []string `json:"images,omitempty"`
	// Attachments are PDFs and images shown to the model with the prompt.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Messages is a conversation so far, which comes before the prompt. The session must be new.
	Messages []PastMessage `json:"messages,omitempty"`
	// IdempotencyKey names the prompt within its session, which takes each key once. It needs
	// Scope.Session.
	IdempotencyKey string `json:"idempotency_key,omitempty"`

	// Agent names a preset in the worker's configuration, which fills in what is left out here.
	Agent string `json:"agent,omitempty"`
	// Handoffs names the presets to which the model may pass the conversation.
	Handoffs []string `json:"handoffs,omitzero"`
	// Description, in a preset, tells the agents that may hand off to it what it is for.
	Description string `json:"description,omitempty"`
	// Model names a profile in the worker's configuration. Empty means "default".
	Model string `json:"model,omitempty"`
	Scope Scope  `json:"scope,omitzero"`
	// Metadata reaches host tools, hooks, webhooks and status, and never the model.
	Metadata map[string]string `json:"metadata,omitempty"`
	// Workspace is where file and command tools work. Nil means that there are none.
	Workspace *Workspace `json:"workspace,omitempty"`
	Tools     ToolSet    `json:"tools,omitzero"`
	// Hermetic turns off hooks, MCP, host tools, web search, skills, AGENTS.md, roles and allow rules.
	Hermetic bool `json:"hermetic,omitempty"`
	// Targets are files that must exist in the workspace when the run ends.
	Targets []string `json:"targets,omitempty"`
	// OutputSchema is a JSON Schema that the result's Output must match.
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	// Checks must all pass for the run to succeed.
	Checks []Check `json:"checks,omitempty"`
	// Skills names the skills on offer. Nil means all that the worker finds, and empty none.
	Skills []string `json:"skills,omitzero"`
	// Roles are the child agents that the model may delegate to.
	Roles  []Role `json:"roles,omitempty"`
	Budget Budget `json:"budget,omitzero"`
	// OnUnknown says what to do about an unknown outcome. Empty means [Park].
	OnUnknown OnUnknown `json:"on_unknown,omitempty"`
	// Stream makes model text and command output visible to watchers as they arrive.
	Stream bool `json:"stream,omitempty"`
	// Replay takes a past run again, on its recorded results. The request then has no Prompt.
	Replay *Replay `json:"replay,omitempty"`
}

// Attachment is a PDF, or a PNG, JPEG, GIF or WebP image.
type Attachment struct {
	Name string `json:"name,omitempty"`
	// URL is a data: URL in base64, or an https: URL that the model's provider can fetch.
	URL string `json:"url"`
}

// Scope names a session. Runs with equal scopes share a transcript, and others share nothing.
// A run with no Session has one to itself.
type Scope struct {
	Tenant  string `json:"tenant,omitempty"`
	Project string `json:"project,omitempty"`
	Session string `json:"session,omitempty"`
}

// Workspace says where a run's files are. The zero value is a directory that the worker
// manages for the session.
type Workspace struct {
	// Root is an absolute directory under one of the worker's workspace roots.
	Root string `json:"root,omitempty"`
	// Git is cloned into a managed or remote workspace.
	Git *Git `json:"git,omitempty"`
	// Setup commands run once, before the model is asked anything.
	Setup []string `json:"setup,omitempty"`
	// Host is the id of the host that has Root. Empty means whichever worker takes the run.
	Host string `json:"host,omitempty"`
	// Sandbox is "local" (the default), "e2b", or a provider that the worker's author added.
	Sandbox string `json:"sandbox,omitempty"`
	// Writable lists the files, and the directories with a trailing slash, that may change.
	// Nil means everything, and empty nothing.
	Writable []string `json:"writable,omitzero"`
	// Exact binds each Writable file to its identity on disk. It requires Hermetic.
	Exact bool `json:"exact,omitempty"`
}

// Git names a repository to work on.
type Git struct {
	URL string `json:"url"`
	// Ref is a branch, tag or commit. Empty means the remote's HEAD.
	Ref string `json:"ref,omitempty"`
	// Push is a branch to commit the run's changes to, once its checks pass.
	Push string `json:"push,omitempty"`
}

// ToolSet narrows what the worker offers.
type ToolSet struct {
	// Profile is empty or [ProfileWorkspace] for all tools, and [ProfileReasoning] for none.
	Profile Profile `json:"profile,omitempty"`
	// Only lists the tools on offer. Nil means all but the opt-in ones, and empty none.
	Only []string `json:"only,omitzero"`
	// Ask and Deny are permission rules, such as "run_command(git push*)".
	Ask  []string `json:"ask,omitempty"`
	Deny []string `json:"deny,omitempty"`
	// Plan allows only reading until a person approves the model's plan.
	Plan bool `json:"plan,omitempty"`
	// External declares tools that the sender runs. They are on offer whatever Only says.
	External []ExternalTool `json:"external,omitempty"`
	// Converse lets the model answer messages, with tools that read, while a call waits for an
	// approval, an answer or its tool.
	Converse bool `json:"converse,omitempty"`
}

// Profile is a named set of tools.
type Profile string

// The tool profiles.
const (
	ProfileWorkspace Profile = "workspace"
	ProfileReasoning Profile = "reasoning"
)

// Check is a command that must exit with status 0 on the workspace's final state.
type Check struct {
	Name    string `json:"name"`
	Command string `json:"command"`
}

// Budget limits a run together with its children. Nil takes the default, and 0 means zero.
type Budget struct {
	MaxTurns            *int `json:"max_turns,omitempty"`
	MaxToolCalls        *int `json:"max_tool_calls,omitempty"`
	MaxPromptTokens     *int `json:"max_prompt_tokens,omitempty"`
	MaxCompletionTokens *int `json:"max_completion_tokens,omitempty"`
	// MaxUnknownCalls limits model calls that were lost in flight, and so may have been billed.
	MaxUnknownCalls *int `json:"max_unknown_calls,omitempty"`
	// MaxCostUSD limits what the models cost. Nil means no limit. Each model needs a price.
	MaxCostUSD *float64 `json:"max_cost_usd,omitempty"`
	// Timeout counts working time, and not time spent waiting for a person, for a tool or through an outage.
	Timeout  *Duration `json:"timeout,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// OnUnknown is what a run does when it cannot tell whether an effect happened.
type OnUnknown string

const (
	// Park waits for a person to decide.
	Park OnUnknown = "park"
	// Stop ends the run as [Unknown]. The effect stays open in the session.
	Stop OnUnknown = "stop"
)
