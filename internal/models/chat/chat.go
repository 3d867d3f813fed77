// Package chat is the form in which a conversation is stored, whatever the provider.
package chat

import (
	"encoding/json"

	"github.com/reckon/reckon/internal/parse/plainjson"
)

// Role is who speaks in a message.
type Role string

// The roles. The system prompt is not part of a conversation.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one turn of a conversation.
type Message struct {
	Role   Role     `json:"role"`
	Text   string   `json:"text,omitempty"`
	Images []string `json:"images,omitempty"`
	// Media are a request's attachments, or what a tool's result shows besides its text.
	Media []Media `json:"media,omitempty"`
	Calls []Call  `json:"calls,omitempty"`
	// Reasoning is what the provider showed of the model's thinking. It is for people, and is
	// never sent back.
	Reasoning string `json:"reasoning,omitempty"`
	// CallID is the id of the call that a tool message answers.
	CallID string `json:"call_id,omitempty"`
	// Failed marks a tool message that reports an error.
	Failed bool `json:"failed,omitempty"`
	// Opaque holds an assistant message's reasoning and signatures. Only the provider that
	// Origin names gets it back.
	Opaque json.RawMessage `json:"opaque,omitempty"`
	Origin string          `json:"origin,omitempty"`
	// Rebased marks a reply that its provider gave only once the signatures before it were left
	// out. They stay out.
	Rebased bool `json:"rebased,omitempty"`
	// Keep marks a message that compaction must carry over: a task, a loaded skill.
	Keep bool `json:"keep,omitempty"`
	// Prefer marks a message that compaction carries over if there is room: a user's later one.
	Prefer bool `json:"prefer,omitempty"`
	// Remark is set on what reckon itself says about the form of a reply.
	Remark Remark `json:"remark,omitempty"`
	// Shown marks a message that watchers were shown when it came, before it joined the conversation.
	Shown bool `json:"shown,omitempty"`
	// Guide is the path of the AGENTS.md file that the message shows.
	Guide string `json:"guide,omitempty"`
	// Artifact holds the whole of a tool result, once its text has been cut or trimmed.
	Artifact string `json:"artifact,omitempty"`
}

// Remark is what was wrong with a reply.
type Remark string

// The remarks.
const (
	Unfinished    Remark = "unfinished"
	Repetitive    Remark = "repetitive"
	InvalidOutput Remark = "invalid_output"
)

// Media is an image or a PDF. Its content is at URL, or else in an artifact of the session.
type Media struct {
	Name string `json:"name,omitempty"`
	// Type is a media type, such as image/png.
	Type     string `json:"type"`
	URL      string `json:"url,omitempty"`
	Artifact string `json:"artifact,omitempty"`
	// Size is in bytes, and Pages is an estimate for a PDF. Zero means that it is not known.
	Size  int `json:"size,omitempty"`
	Pages int `json:"pages,omitempty"`
}

// Call is a model's request to use a tool.
type Call struct {
	// ID pairs the call with its result on the wire, and identifies nothing else.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is what the model wrote, which need not be valid JSON.
	Arguments string `json:"arguments"`
	// Opaque holds the call's signature. See [Message.Opaque].
	Opaque json.RawMessage `json:"opaque,omitempty"`
}

// ArgumentsAsJSON returns the model's arguments as they are if they are JSON, and otherwise as a string.
func (c Call) ArgumentsAsJSON() json.RawMessage {
	if json.Valid([]byte(c.Arguments)) {
		return json.RawMessage(c.Arguments)
	}
	return plainjson.Must(c.Arguments)
}

// Definition is a tool as a model sees it.
type Definition struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Request is everything that a model is shown.
type Request struct {
	System   string
	Tools    []Definition
	Messages []Message
	// CacheKey is the same for the requests that begin alike. Empty means that none will follow.
	CacheKey string
}
