package openai

import (
	"context"
	"encoding/json"
	"regexp"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/opaque"
)

// Responses is the Responses API. It keeps no state at the provider: the transcript is the only
// record, so a conversation can be rewound, forked or moved to another model.
type Responses struct{ Endpoint }

// responsesOpaque is the Opaque of a message or a call for the Responses API.
type responsesOpaque struct {
	// Reasoning holds the items that came right before it. They are valid only in that place.
	Reasoning []json.RawMessage `json:"reasoning,omitempty"`
	Phase     string            `json:"phase,omitempty"`
}

type functionCall struct {
	Type      string `json:"type"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type inputPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	Detail   string `json:"detail,omitempty"`
	FileName string `json:"filename,omitempty"`
	FileData string `json:"file_data,omitempty"`
	FileURL  string `json:"file_url,omitempty"`
}

// doesNotReason matches the models that refuse to be asked about reasoning.
var doesNotReason = regexp.MustCompile(`^gpt-[34]`)

// Ask implements [provider.Model].
func (api Responses) Ask(ctx context.Context, request provider.Request, onDelta func(provider.Delta)) (provider.Reply, error) {
	head := sdk.CreateResponseRequest{
		Model:           request.Model,
		Instructions:    request.System,
		MaxOutputTokens: request.MaxOutputTokens,
		PromptCacheKey:  request.CacheKey,
		Store:           new(false),
	}
	thinking := sdk.ResponseReasoning{Effort: request.Effort}
	if !doesNotReason.MatchString(request.Model) {
		head.Include = []sdk.ResponseInclude{sdk.ResponseIncludeReasoningEncryptedContent}
		if request.Summarize {
			thinking.Summary = "auto"
		}
	}
	if thinking != (sdk.ResponseReasoning{}) {
		head.Reasoning = &thinking
	}
	for _, tool := range request.Tools {
		function := sdk.NewResponseFunctionTool(sdk.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.Schema})
		function.Parameters["strict"] = false // The default would make every optional argument required.
		head.Tools = append(head.Tools, function)
	}
	c := newCall(api.Endpoint)
	c.fields = map[string]any{"input": inputItems(request.Messages)}

	stream, err := c.client(request).CreateResponseStream(ctx, head)
	if err != nil {
		return provider.Reply{}, c.exchange.Explain(err)
	}
	return c.assemble(stream, &responsesAssembler{onDelta: onDelta, onEnd: c.events.Stop})
}

func inputItems(messages []provider.Message) []any {
	items := make([]any, 0, len(messages))
	add := func(kept responsesOpaque, item any) {
		for _, thought := range kept.Reasoning {
			items = append(items, thought)
		}
		items = append(items, item)
	}
	for _, m := range messages {
		if m.Role == provider.Result {
			items = append(items, sdk.ResponseFunctionCallOutput{Type: "function_call_output", CallID: m.CallID, Output: m.Text})
			continue
		}
		if m.Text != "" {
			kept := opaque.Read[responsesOpaque](m.Opaque)
			add(kept, sdk.ResponseInputMessage{Type: "message", Role: string(m.Role), Content: inputContent(m), Phase: kept.Phase})
		}
		for _, call := range m.Calls {
			item := functionCall{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: call.Arguments}
			add(opaque.Read[responsesOpaque](call.Opaque), item)
		}
	}
	return items
}

// inputContent returns a string, or a list of parts.
func inputContent(m provider.Message) any {
	if len(m.Media) == 0 {
		return m.Text
	}
	parts := []inputPart{{Type: "input_text", Text: m.Text}}
	for _, media := range m.Media {
		_, inline := media.Base64()
		switch {
		case media.IsImage():
			parts = append(parts, inputPart{Type: "input_image", ImageURL: media.URL, Detail: "auto"})
		case inline:
			parts = append(parts, inputPart{Type: "input_file", FileName: media.Name, FileData: media.URL})
		default:
			parts = append(parts, inputPart{Type: "input_file", FileURL: media.URL})
		}
	}
	return parts
}
