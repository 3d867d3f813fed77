// Package provider is the seam between reckon and a model's API. The built-in APIs go through
// it, and a worker's author adds another by putting a [Model] in worker.Options.Providers.
//
// A Model only translates. Around it, reckon repairs the conversation, applies timeouts and the
// output limit, retries, falls back, counts money and stores the reply.
package provider

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/reckon/reckon/agent"
)

// Model is one API for asking models.
type Model interface {
	// Ask makes one attempt, and does not retry. It may be called concurrently, and must
	// return when ctx ends. It calls onDelta, from one goroutine at a time, as the reply
	// arrives: a model that reports nothing is given up at the profile's first_byte_timeout.
	//
	// A reply counts only if the API has marked it as finished. An error should be an [*Error];
	// any other is taken as [Unavailable], and as perhaps billed.
	Ask(ctx context.Context, request Request, onDelta func(Delta)) (Reply, error)
}

// Request is everything that a model is shown, and how to reach it. Ask must not change it.
type Request struct {
	// Model, BaseURL and Effort are the profile's, and Key is its secret. Only Model is never empty.
	Model   string
	BaseURL string
	Effort  string
	Key     string
	// CacheKey is the same for all the turns of a session, and reveals nothing about it. It is
	// empty for a request whose beginning will not be sent again.
	CacheKey string
	// MaxOutputTokens bounds the reply, reasoning included.
	MaxOutputTokens int
	// Summarize asks for a readable account of the model's reasoning, where the API has one.
	Summarize bool

	System string
	Tools  []Tool
	// Messages begin with a user's, and do not end with the assistant's. Each call is followed
	// by its result, in the order of the calls. No text is blank, but that of an assistant's
	// message with calls.
	Messages []Message
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string
	Description string
	// Schema is the JSON Schema of an object, in a form that strict providers accept.
	Schema json.RawMessage
}

// Role is who speaks in a message.
type Role string

// The roles. A message with the role Result answers a call.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Result    Role = "tool"
)

// Message is one turn of a conversation.
type Message struct {
	Role Role
	Text string
	// Media go with a user's message or a result.
	Media []Media
	// Calls go with the assistant's message. Opaque is what its [Reply] had, if the same API,
	// host and model wrote it.
	Calls  []Call
	Opaque json.RawMessage
	// CallID and Tool name the call that a result answers. Failed marks a result that is an error.
	CallID string
	Tool   string
	Failed bool
}

// Media is an image or a PDF.
type Media struct {
	Name string
	// Type is a media type, such as image/png or application/pdf.
	Type string
	// URL is an https: or a data: URL.
	URL string
}

// IsImage tells an image from a PDF.
func (m Media) IsImage() bool { return strings.HasPrefix(m.Type, "image/") }

// Base64 returns the content of a data: URL. ok is false for any other URL.
func (m Media) Base64() (content string, ok bool) {
	if !strings.HasPrefix(m.URL, "data:") {
		return "", false
	}
	_, content, ok = strings.Cut(m.URL, ",")
	return content, ok
}

// Call is a model's request to use a tool.
type Call struct {
	// ID pairs the call with its result. In a reply it may be empty, and reckon then makes one.
	ID   string
	Name string
	// Arguments is a JSON object in a request. In a reply it is whatever the model wrote.
	Arguments string
	// Opaque is like [Reply.Opaque], for this call.
	Opaque json.RawMessage
}

// Delta is a piece of a reply under way. One with no content still shows the model at work.
type Delta struct {
	// Text is a piece of the answer, which watchers see at once.
	Text string
	// Other counts the bytes of anything else: reasoning, or a call's arguments.
	Other int
}

// Reply is a model's answer. It may have neither text nor calls.
type Reply struct {
	Text  string
	Calls []Call
	// Reasoning is a readable account of the model's thinking, for people.
	Reasoning string
	// Opaque is JSON that must go back to the model with this reply, such as signatures.
	Opaque json.RawMessage
	Finish Finish
	// Tokens is what the provider counted. Without PromptTokens, reckon estimates.
	Tokens agent.Tokens
	// Priced is set if Tokens.CostUSD is the provider's own figure. Otherwise the profile's
	// price applies.
	Priced bool
}

// Finish says how a reply ended.
type Finish int

const (
	// Complete is the end of an answer, or of a list of calls.
	Complete Finish = iota
	// Cut means that the reply reached the output limit. Its calls are not run.
	Cut
	// Filtered means that the provider's policy stopped the reply. Text says why, if it is known.
	Filtered
	// Garbled means that the model tried to call a tool, and the provider could not read the call.
	Garbled
)
