package agent

import (
	"encoding/json"
	"time"
)

// Event is something that happened in a run.
type Event struct {
	// Cursor resumes a watch after this event.
	Cursor string    `json:"cursor"`
	RunID  string    `json:"run_id"`
	Time   time.Time `json:"time"`
	Type   EventType `json:"type"`
	Data   EventData `json:"data"`
}

// EventType says which fields of an event's data are set.
type EventType string

// Live events are sent only to those watching at the time, and may have gaps.
const (
	EventText       EventType = "text"        // Turn, Offset, Text
	EventTextReset  EventType = "text_reset"  // Turn: the text so far is void
	EventToolOutput EventType = "tool_output" // Turn, ID, Tool, Offset, Text
)

// Stored events reach every watcher, in order and once.
const (
	EventMessage      EventType = "message"       // Turn, Role, Text
	EventReasoning    EventType = "reasoning"     // Turn, Text (what the provider shows of the model's thinking)
	EventToolStarted  EventType = "tool_started"  // Turn, ID, Tool, Text (a summary of the call), Arguments
	EventToolFinished EventType = "tool_finished" // Turn, ID, Tool, Failed, Text (a preview of the result)
	EventPending      EventType = "pending"       // Pending
	EventDecided      EventType = "decided"       // ID, By, Text (the decision)
	EventCompacted    EventType = "compacted"     // Turn, Text
	EventHandoff      EventType = "handoff"       // Turn (the first of the new agent), Agent
	EventUsage        EventType = "usage"         // Turn, Usage
	EventChild        EventType = "child"         // ChildEvent, and the fields of that type but Turn; RunID is the child's
	EventDone         EventType = "done"          // Result
)

// EventData is an event's content.
type EventData struct {
	Turn int    `json:"turn,omitempty"`
	ID   string `json:"id,omitempty"`
	Role string `json:"role,omitempty"`
	Tool string `json:"tool,omitempty"`
	Text string `json:"text,omitempty"`
	// Arguments are a call's, without secrets and in 16 KiB at most. Truncated is set if they
	// have been cut. What a model wrote that is not JSON is given as a string.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Truncated bool            `json:"truncated,omitempty"`
	// Agent is the preset that has taken the conversation over.
	Agent string `json:"agent,omitempty"`
	// ChildEvent is the type of the event that a child had. With [EventDone], Text is its outcome.
	ChildEvent EventType `json:"child_event,omitempty"`
	// Offset is where Text begins in the whole of the live text, in bytes.
	Offset  int      `json:"offset,omitempty"`
	Failed  bool     `json:"failed,omitempty"`
	By      string   `json:"by,omitempty"`
	Pending *Pending `json:"pending,omitempty"`
	Usage   *Usage   `json:"usage,omitempty"`
	Result  *Result  `json:"result,omitempty"`
	// Metadata is the request's, and URL that of the run's page. Only webhooks carry them.
	Metadata map[string]string `json:"metadata,omitempty"`
	URL      string            `json:"url,omitempty"`
}

// Message is an entry of a transcript.
type Message struct {
	RunID string    `json:"run_id"`
	Turn  int       `json:"turn"`
	Time  time.Time `json:"time"`
	// Role is "user", "assistant" or "tool", or "compaction" where the context was shrunk.
	Role  string     `json:"role"`
	Text  string     `json:"text"`
	Calls []ToolCall `json:"calls,omitempty"`
	// Reasoning is what the provider showed of the model's thinking.
	Reasoning string `json:"reasoning,omitempty"`
	// Files are the images and PDFs that came with the message.
	Files []ShownFile `json:"files,omitempty"`
	// CallID names the call that a tool message answers.
	CallID string `json:"call_id,omitempty"`
}

// ShownFile is an image or a PDF in a transcript. Its content is an artifact, or else at URL.
type ShownFile struct {
	Name string `json:"name,omitempty"`
	// Type is a media type, such as image/png.
	Type     string `json:"type"`
	Artifact string `json:"artifact,omitempty"`
	URL      string `json:"url,omitempty"`
}

// ToolCall is a model's request to use a tool.
type ToolCall struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}
