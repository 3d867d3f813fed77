package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/opaque"
)

// Chat is the Chat Completions API. A result must have no media, which only a user's message
// can carry here.
type Chat struct {
	Endpoint
	// MaxTokensField is the name under which the output limit is sent.
	MaxTokensField string
	// TakesCacheKey is set for OpenAI and Azure. Other servers may refuse the field.
	TakesCacheKey bool
	// MarksCache is set for Claude behind a gateway, which caches nothing unless it is asked to.
	MarksCache bool
}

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
	ID           string           `json:"id"`
	Type         sdk.ToolType     `json:"type"`
	Function     sdk.FunctionCall `json:"function"`
	ExtraContent json.RawMessage  `json:"extra_content,omitempty"`
}

// reasoning holds the fields of a message that go back under the names they came by.
type reasoning struct {
	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage `json:"extra_content,omitempty"`
}

// chatOpaque is [provider.Reply.Opaque] for Chat Completions.
type chatOpaque struct {
	reasoning
	// Thinking came, and goes back, as a part of the content (Mistral).
	Thinking string `json:"thinking,omitempty"`
}

type contentPart struct {
	Type         string                   `json:"type"`
	Text         string                   `json:"text,omitempty"`
	ImageURL     *sdk.ChatMessageImageURL `json:"image_url,omitempty"`
	File         *filePart                `json:"file,omitempty"`
	Thinking     content                  `json:"thinking,omitempty"`
	CacheControl json.RawMessage          `json:"cache_control,omitempty"`
}

type filePart struct {
	Name string `json:"filename"`
	Data string `json:"file_data"`
}

// Two providers refuse a call without their own reasoning, as one made by another model is.
const (
	deepSeekHost = "api.deepseek.com"
	geminiHost   = "generativelanguage.googleapis.com"
	// geminiUnsigned is the value that Gemini takes in place of a signature.
	geminiUnsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
)

// Ask implements [provider.Model].
func (api Chat) Ask(ctx context.Context, request provider.Request, onDelta func(provider.Delta)) (provider.Reply, error) {
	// The library decides by the effort whether a model may have tools.
	extraEffort, _ := api.ExtraBody["reasoning_effort"].(string)
	head := sdk.ChatCompletionRequest{
		Model:           request.Model,
		ReasoningEffort: cmp.Or(extraEffort, request.Effort),
		StreamOptions:   &sdk.StreamOptions{IncludeUsage: true},
	}
	for _, tool := range request.Tools {
		head.Tools = append(head.Tools, sdk.Tool{
			Type:     sdk.ToolTypeFunction,
			Function: &sdk.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.Schema},
		})
	}
	messages := chatMessages(request)
	if api.MarksCache && request.CacheKey != "" {
		markCache(messages)
	}
	c := newCall(api.Endpoint)
	c.fields = map[string]any{"messages": messages, api.MaxTokensField: request.MaxOutputTokens}
	if api.TakesCacheKey && request.CacheKey != "" {
		c.fields["prompt_cache_key"] = request.CacheKey
	}

	stream, err := c.client(request).CreateChatCompletionStream(ctx, head)
	if err != nil {
		failure := c.exchange.Explain(err)
		if errors.Is(err, sdk.ErrReasoningToolsRequireResponses) {
			failure.Message += "; set api: responses in the model's profile"
		}
		return provider.Reply{}, failure
	}
	return c.assemble(stream, &chatAssembler{onDelta: onDelta})
}

func chatMessages(request provider.Request) []chatMessage {
	var host string
	if base, err := url.Parse(request.BaseURL); err == nil {
		host = base.Host
	}
	messages := make([]chatMessage, 0, len(request.Messages)+1)
	if strings.TrimSpace(request.System) != "" {
		messages = append(messages, chatMessage{Role: sdk.ChatMessageRoleSystem, Content: request.System})
	}
	for _, m := range request.Messages {
		kept := opaque.Read[chatOpaque](m.Opaque)
		out := chatMessage{Role: string(m.Role), Content: chatContent(m, kept.Thinking), ToolCallID: m.CallID, reasoning: kept.reasoning}
		for _, call := range m.Calls {
			out.ToolCalls = append(out.ToolCalls, chatCall{
				ID:           call.ID,
				Type:         sdk.ToolTypeFunction,
				Function:     sdk.FunctionCall{Name: call.Name, Arguments: call.Arguments},
				ExtraContent: call.Opaque,
			})
		}
		switch {
		case host == deepSeekHost && m.Role == provider.Assistant && out.ReasoningContent == nil:
			out.ReasoningContent = new("")
		case host == geminiHost && len(m.Calls) > 0 && m.Calls[0].Opaque == nil:
			out.ToolCalls[0].ExtraContent = json.RawMessage(geminiUnsigned)
		}
		messages = append(messages, out)
	}
	return messages
}

func chatContent(m provider.Message, thinking string) any {
	if thinking == "" && len(m.Media) == 0 {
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
	for _, media := range m.Media {
		if media.IsImage() {
			parts = append(parts, contentPart{Type: "image_url", ImageURL: &sdk.ChatMessageImageURL{URL: media.URL}})
		} else {
			parts = append(parts, contentPart{Type: "file", File: &filePart{Name: media.Name, Data: media.URL}})
		}
	}
	return parts
}

// markCache marks the system prompt, the end of the last request and the end of this one.
func markCache(messages []chatMessage) {
	mark := func(m *chatMessage) {
		if text, plain := m.Content.(string); plain {
			m.Content = content{{Type: "text", Text: text}}
		}
		if parts, ok := m.Content.(content); ok {
			parts[0].CacheControl = json.RawMessage(`{"type":"ephemeral"}`)
		}
	}
	mark(&messages[0])
	mark(&messages[len(messages)-1])
	for i := len(messages) - 1; i > 0; i-- {
		if messages[i].Role == sdk.ChatMessageRoleAssistant {
			mark(&messages[i-1])
			return
		}
	}
}
