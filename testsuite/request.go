package testsuite

import (
	"net/http"

	"github.com/reckon/reckon/internal/fake/model"
)

// ModelRequest is what a [Model] was asked, in the same form for every API.
type ModelRequest struct {
	// API is "chat", "responses", "anthropic" (also through Bedrock and Vertex) or "gemini".
	API    string
	Model  string
	System string
	// Tools names the tools on offer.
	Tools []string
	// Messages is the conversation, without the system prompt.
	Messages []ModelMessage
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

// ModelMessage is one turn of a [ModelRequest].
type ModelMessage struct {
	// Role is "user", "assistant" or "tool". Each result of a call is a tool message, also where
	// the API puts results in a user's turn.
	Role string
	Text string
	// Images and Documents (PDFs) are data: or https: URLs, in whatever form the API carried them.
	Images    []string
	Documents []string
	Calls     []ToolCall
	// Reasoning is the [Reply.Reasoning] that the client handed back, as text or in a signature.
	Reasoning string
	// CallID is the id of the call that a tool message answers.
	CallID string
}

// Turn returns how many assistant messages the conversation holds.
func (r ModelRequest) Turn() int {
	turns := 0
	for _, m := range r.Messages {
		if m.Role == "assistant" {
			turns++
		}
	}
	return turns
}

// Prompt returns the text of the first user message.
func (r ModelRequest) Prompt() string {
	for _, m := range r.Messages {
		if m.Role == "user" {
			return m.Text
		}
	}
	return ""
}

// Results returns the results of the last assistant message's calls.
func (r ModelRequest) Results() []string {
	var results []string
	for _, m := range r.Messages {
		switch m.Role {
		case "assistant":
			results = nil
		case "tool":
			results = append(results, m.Text)
		}
	}
	return results
}

func requestFrom(r model.Request) ModelRequest {
	request := ModelRequest{
		API:             r.API,
		Model:           r.Model,
		System:          r.System,
		Tools:           r.Tools,
		Tokens:          r.Tokens,
		MaxOutputTokens: r.MaxOutputTokens,
		URL:             r.URL,
		Header:          r.Header,
		Body:            r.Body,
	}
	for _, message := range r.Messages {
		request.Messages = append(request.Messages, messageFrom(message))
	}
	return request
}

func messageFrom(m model.Message) ModelMessage {
	message := ModelMessage{
		Role:      m.Role,
		Text:      m.Text,
		Images:    m.Images,
		Documents: m.Documents,
		Reasoning: m.Reasoning,
		CallID:    m.CallID,
	}
	for _, call := range m.Calls {
		message.Calls = append(message.Calls, ToolCall(call))
	}
	return message
}
