package model

import "net/http"

// Request is what the model was asked, in the same form for every API.
type Request struct {
	// API is "chat", "responses", "anthropic" (also through Bedrock and Vertex) or "gemini".
	API    string
	Model  string
	System string
	// Tools names the tools on offer.
	Tools []string
	// Messages is the conversation, without the system prompt.
	Messages []Message
	// Tokens is the size that the server reports, and holds against its window: a token for
	// every four bytes of text, schemas and arguments.
	Tokens int
	// MaxOutputTokens is the limit on the reply. Zero means that none was sent.
	MaxOutputTokens int

	// URL (a path and query), Header and Body are as they were received.
	URL    string
	Header http.Header
	Body   []byte
}

// Message is one turn of a conversation.
type Message struct {
	// Role is "user", "assistant" or "tool". Each result of a call is a tool message, also where
	// the API puts results in a user's turn.
	Role string
	Text string
	// Images and Documents (PDFs) are data: or https: URLs, in whatever form the API carried them.
	Images    []string
	Documents []string
	Calls     []Call
	// Reasoning is the [Reply.Reasoning] that the client handed back, as text or in a signature.
	Reasoning string
	// CallID is the id of the call that a tool message answers.
	CallID string
}

const (
	apiChat      = "chat"
	apiResponses = "responses"
	apiAnthropic = "anthropic"
	apiGemini    = "gemini"

	user      = "user"
	assistant = "assistant"
	tool      = "tool"

	bytesPerToken     = 4
	tokensPerMessage  = 4
	tokensPerImage    = 765
	tokensPerDocument = 1500
)

// Turn returns how many assistant messages the conversation holds.
func (r Request) Turn() int {
	turns := 0
	for _, m := range r.Messages {
		if m.Role == assistant {
			turns++
		}
	}
	return turns
}

// Prompt returns the text of the first user message.
func (r Request) Prompt() string {
	for _, m := range r.Messages {
		if m.Role == user {
			return m.Text
		}
	}
	return ""
}

// Results returns the results of the last assistant message's calls.
func (r Request) Results() []string {
	var results []string
	for _, m := range r.Messages {
		switch m.Role {
		case assistant:
			results = nil
		case tool:
			results = append(results, m.Text)
		}
	}
	return results
}

// count adds the system prompt and the conversation to r.Tokens, which holds the tools' share.
func (r *Request) count() {
	r.Tokens += len(r.System)/bytesPerToken + countTokens(r.Messages)
}

func countTokens(messages []Message) int {
	tokens := 0
	for _, m := range messages {
		size := len(m.Text)
		for _, call := range m.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
		tokens += tokensPerMessage + size/bytesPerToken
		tokens += tokensPerImage*len(m.Images) + tokensPerDocument*len(m.Documents)
	}
	return tokens
}
