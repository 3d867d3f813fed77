package llm

import (
	"encoding/json"

	"github.com/sashabaranov/go-openai"

	"github.com/reckon/reckon/internal/chat"
)

// chatMessage stands in for the library's message, which cannot carry reasoning or signatures.
type chatMessage struct {
	Role string `json:"role"`
	// Content is a string or a list of parts.
	Content    any        `json:"content"`
	ToolCalls  []chatCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	reasoning
}

type chatCall struct {
	ID           string              `json:"id"`
	Type         openai.ToolType     `json:"type"`
	Function     openai.FunctionCall `json:"function"`
	ExtraContent json.RawMessage     `json:"extra_content,omitempty"`
}

// reasoning holds the fields of a message that go back under the names they came by.
type reasoning struct {
	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage `json:"extra_content,omitempty"`
}

// chatOpaque is [chat.Message.Opaque] for Chat Completions.
type chatOpaque struct {
	reasoning
	// Thinking came, and goes back, as a part of the content (Mistral).
	Thinking string `json:"thinking,omitempty"`
}

type contentPart struct {
	Type     string                      `json:"type"`
	Text     string                      `json:"text,omitempty"`
	ImageURL *openai.ChatMessageImageURL `json:"image_url,omitempty"`
	Thinking content                     `json:"thinking,omitempty"`
}

// Two providers refuse a call without their own reasoning, as one made by another model is.
const (
	deepSeekHost = "api.deepseek.com"
	geminiHost   = "generativelanguage.googleapis.com"
	// geminiUnsigned is the value that Gemini takes in place of a signature.
	geminiUnsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
)

func (x *exchange) askChat(req chat.Request, onText func(string)) (Reply, error) {
	p := x.profile
	request := openai.ChatCompletionRequest{Model: p.Model, StreamOptions: &openai.StreamOptions{IncludeUsage: true}}
	// The library decides by the effort whether a model may have tools.
	request.ReasoningEffort, _ = p.ExtraBody["reasoning_effort"].(string)
	for _, tool := range req.Tools {
		request.Tools = append(request.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
			Name: tool.Name, Description: tool.Description, Parameters: schema(tool),
		}})
	}
	x.fields = map[string]any{"messages": chatMessages(req, p.host()), p.MaxTokensField: p.MaxOutputTokens}

	stream, err := x.client().CreateChatCompletionStream(x.ctx, request)
	if err != nil {
		return Reply{}, err
	}
	return x.assemble(stream, &chatAssembler{onText: onText})
}

func schema(tool chat.Definition) json.RawMessage {
	if !present(tool.Schema) {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.Schema
}

func chatMessages(req chat.Request, host string) []chatMessage {
	messages := make([]chatMessage, 0, len(req.Messages)+1)
	if !blank(req.System) {
		messages = append(messages, chatMessage{Role: openai.ChatMessageRoleSystem, Content: req.System})
	}
	for _, m := range req.Messages {
		opaque := readOpaque[chatOpaque](m.Opaque)
		out := chatMessage{Role: string(m.Role), Content: chatContent(m, opaque.Thinking), ToolCallID: m.CallID, reasoning: opaque.reasoning}
		for _, call := range m.Calls {
			out.ToolCalls = append(out.ToolCalls, chatCall{
				ID: call.ID, Type: openai.ToolTypeFunction, ExtraContent: call.Opaque,
				Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments},
			})
		}
		switch {
		case host == deepSeekHost && m.Role == chat.Assistant && out.ReasoningContent == nil:
			out.ReasoningContent = new("")
		case host == geminiHost && len(m.Calls) > 0 && m.Calls[0].Opaque == nil:
			out.ToolCalls[0].ExtraContent = json.RawMessage(geminiUnsigned)
		}
		messages = append(messages, out)
	}
	return messages
}

func chatContent(m chat.Message, thinking string) any {
	if thinking == "" && len(m.Images) == 0 {
		if m.Text == "" {
			return nil
		}
		return m.Text
	}
	var parts content
	if thinking != "" {
		parts = append(parts, contentPart{Type: "thinking", Thinking: content{{Type: "text", Text: thinking}}})
	}
	if m.Text != "" {
		parts = append(parts, contentPart{Type: "text", Text: m.Text})
	}
	for _, image := range m.Images {
		parts = append(parts, contentPart{Type: "image_url", ImageURL: &openai.ChatMessageImageURL{URL: image}})
	}
	return parts
}

// readOpaque returns the zero value for what it cannot read: better a request without its
// reasoning than a conversation that can never go on.
func readOpaque[T any](stored json.RawMessage) (opaque T) {
	if len(stored) > 0 {
		_ = json.Unmarshal(stored, &opaque)
	}
	return opaque
}

// writeOpaque returns nil if there is nothing to keep.
func writeOpaque[T any](opaque T) json.RawMessage {
	stored, err := json.Marshal(opaque)
	if err != nil || string(stored) == "{}" {
		return nil
	}
	return stored
}
