package llm

import (
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/reckon/reckon/internal/chat"
)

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

// askResponses keeps no state at the provider: the transcript is the only record, so a
// conversation can be rewound, forked or moved to another model.
func (x *exchange) askResponses(req chat.Request, onText func(string)) (Reply, error) {
	p := x.profile
	request := openai.CreateResponseRequest{Model: p.Model, Instructions: req.System, MaxOutputTokens: p.MaxOutputTokens, Store: new(false)}
	if !strings.HasPrefix(p.Model, "gpt-4") { // These do not reason, and refuse to be asked for it.
		request.Include = []openai.ResponseInclude{openai.ResponseIncludeReasoningEncryptedContent}
	}
	for _, tool := range req.Tools {
		function := openai.NewResponseFunctionTool(openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: schema(tool)})
		function.Parameters["strict"] = false // The default would make every optional argument required.
		request.Tools = append(request.Tools, function)
	}
	x.fields = map[string]any{"input": inputItems(req.Messages)}

	stream, err := x.client().CreateResponseStream(x.ctx, request)
	if err != nil {
		return Reply{}, err
	}
	return x.assemble(stream, &responsesAssembler{onText: onText, onEnd: x.events.stop})
}

func inputItems(messages []chat.Message) []any {
	items := make([]any, 0, len(messages))
	add := func(opaque responsesOpaque, item any) {
		for _, thought := range opaque.Reasoning {
			items = append(items, thought)
		}
		items = append(items, item)
	}
	for _, m := range messages {
		if m.Role == chat.Tool {
			items = append(items, openai.ResponseFunctionCallOutput{Type: "function_call_output", CallID: m.CallID, Output: m.Text})
			continue
		}
		if m.Text != "" {
			opaque := readOpaque[responsesOpaque](m.Opaque)
			add(opaque, openai.ResponseInputMessage{Type: "message", Role: string(m.Role), Content: inputContent(m), Phase: opaque.Phase})
		}
		for _, call := range m.Calls {
			add(readOpaque[responsesOpaque](call.Opaque), functionCall{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: call.Arguments})
		}
	}
	return items
}

func inputContent(m chat.Message) any {
	if len(m.Images) == 0 {
		return m.Text
	}
	parts := []any{openai.ResponseInputText{Type: "input_text", Text: m.Text}}
	for _, image := range m.Images {
		parts = append(parts, openai.ResponseInputImage{Type: "input_image", ImageURL: image, Detail: "auto"})
	}
	return parts
}
