package gemini

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"google.golang.org/genai"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/opaque"
)

// These types stand in for the SDK's, which round integers past 2^53 in a call's arguments, and
// cannot express the empty text that may carry a signature.
type (
	content struct {
		Role  string `json:"role"`
		Parts []part `json:"parts"`
	}
	part struct {
		Text      *string           `json:"text,omitempty"`
		Thought   bool              `json:"thought,omitempty"`
		Signature string            `json:"thoughtSignature,omitempty"`
		Call      *functionCall     `json:"functionCall,omitempty"`
		Response  *functionResponse `json:"functionResponse,omitempty"`
		Inline    *blob             `json:"inlineData,omitempty"`
		File      *genai.FileData   `json:"fileData,omitempty"`
	}
	functionCall struct {
		ID   string          `json:"id,omitempty"`
		Name string          `json:"name"`
		Args json.RawMessage `json:"args,omitempty"`
	}
	functionResponse struct {
		ID       string `json:"id,omitempty"`
		Name     string `json:"name"`
		Response struct {
			Output string `json:"output,omitempty"`
			Error  string `json:"error,omitempty"`
		} `json:"response"`
		Parts []part `json:"parts,omitempty"`
	}
	blob struct {
		Type string `json:"mimeType"`
		Data string `json:"data"`
	}
)

// callOpaque is [provider.Call.Opaque] for Gemini.
type callOpaque struct {
	Signature string `json:"signature,omitempty"`
	// ID is the call's id if Gemini gave it one. Older routes refuse any other.
	ID string `json:"id,omitempty"`
}

// layout is [provider.Reply.Opaque] for Gemini. A signature must go back on the very part that it
// came on, so a reply with signed text keeps the order and the lengths of its parts.
type layout struct {
	Slots []slot `json:"slots,omitempty"`
}

type slot struct {
	Call      bool    `json:"call,omitempty"`
	Thought   *string `json:"thought,omitempty"`
	Length    int     `json:"length,omitempty"`
	Signature string  `json:"signature,omitempty"`
}

func (s slot) isText() bool { return !s.Call && s.Thought == nil }

// unsigned is what Gemini takes in place of the signature of another model's call.
var unsigned = base64.StdEncoding.EncodeToString([]byte("skip_thought_signature_validator"))

// thinkingBudgets stand for the levels of effort with Gemini 2, which has only budgets.
var thinkingBudgets = map[string]int32{"minimal": 512, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576}

// secondGeneration reports whether a model is older than Gemini 3. Those take no media in a
// result, and no level of thinking.
func secondGeneration(model string) bool { return strings.Contains(model, "gemini-2") }

func (api Generate) config(request provider.Request) *genai.GenerateContentConfig {
	config := &genai.GenerateContentConfig{
		MaxOutputTokens: int32(min(request.MaxOutputTokens, math.MaxInt32)),
		ThinkingConfig:  thinkingConfig(request),
		HTTPOptions: &genai.HTTPOptions{
			ExtraBody: api.ExtraBody,
			ExtrasRequestProvider: func(body map[string]any) map[string]any {
				for name, value := range api.ExtraBody {
					if value == nil {
						delete(body, name)
					}
				}
				body["contents"] = contents(request.Messages)
				return body
			},
		},
	}
	if strings.TrimSpace(request.System) != "" {
		config.SystemInstruction = &genai.Content{Parts: []*genai.Part{{Text: request.System}}}
	}
	var functions []*genai.FunctionDeclaration
	for _, tool := range request.Tools {
		functions = append(functions, &genai.FunctionDeclaration{Name: legalName(tool.Name), Description: tool.Description, ParametersJsonSchema: tool.Schema})
	}
	if len(functions) > 0 {
		config.Tools = []*genai.Tool{{FunctionDeclarations: functions}}
	}
	return config
}

func thinkingConfig(request provider.Request) *genai.ThinkingConfig {
	config := &genai.ThinkingConfig{IncludeThoughts: request.Summarize}
	switch {
	case request.Effort == "" && !request.Summarize:
		return nil
	case request.Effort == "":
	case secondGeneration(request.Model):
		config.ThinkingBudget = new(thinkingBudgets[request.Effort])
	default:
		config.ThinkingLevel = genai.ThinkingLevel(strings.ToUpper(request.Effort))
	}
	return config
}

// namePrefix goes before a tool's name that starts with a digit or a hyphen, which Gemini refuses.
// No other name has a dot.
const namePrefix = "_."

func legalName(name string) string {
	if strings.IndexAny(name, "-0123456789") == 0 {
		return namePrefix + name
	}
	return name
}

func contents(messages []provider.Message) []content {
	var (
		all []content
		// ids maps the calls of the last reply to the ids that Gemini knows them by.
		ids map[string]string
	)
	for i, m := range messages {
		switch {
		case m.Role == provider.Assistant:
			ids = map[string]string{}
			all = append(all, content{Role: genai.RoleModel, Parts: modelParts(m, ids)})
		case m.Role == provider.Result && messages[i-1].Role == provider.Result:
			last := &all[len(all)-1]
			last.Parts = append(last.Parts, responsePart(m, ids[m.CallID]))
		case m.Role == provider.Result:
			all = append(all, content{Role: genai.RoleUser, Parts: []part{responsePart(m, ids[m.CallID])}})
		default:
			all = append(all, content{Role: genai.RoleUser, Parts: append(mediaParts(m.Media), part{Text: &m.Text})})
		}
	}
	return all
}

func modelParts(m provider.Message, ids map[string]string) []part {
	var calls []part
	for i, call := range m.Calls {
		kept := opaque.Read[callOpaque](call.Opaque)
		if i == 0 && kept.Signature == "" {
			kept.Signature = unsigned
		}
		ids[call.ID] = kept.ID
		calls = append(calls, part{
			Signature: kept.Signature,
			Call:      &functionCall{ID: kept.ID, Name: legalName(call.Name), Args: json.RawMessage(call.Arguments)},
		})
	}

	slots := opaque.Read[layout](m.Opaque).Slots
	if !slices.ContainsFunc(slots, slot.isText) {
		slots = append(slots, slot{})
	}
	var lengths []int
	for _, s := range slots {
		if s.isText() {
			lengths = append(lengths, s.Length)
		}
	}
	texts := opaque.Split(m.Text, lengths)

	var parts []part
	for _, s := range slots {
		switch {
		case s.Thought != nil:
			parts = append(parts, part{Text: s.Thought, Thought: true, Signature: s.Signature})
		case s.isText():
			if texts[0] != "" || s.Signature != "" {
				parts = append(parts, part{Text: &texts[0], Signature: s.Signature})
			}
			texts = texts[1:]
		case len(calls) > 0:
			parts = append(parts, calls[0])
			calls = calls[1:]
		}
	}
	return append(parts, calls...)
}

func responsePart(m provider.Message, id string) part {
	response := &functionResponse{ID: id, Name: legalName(m.Tool), Parts: mediaParts(m.Media)}
	if m.Failed {
		response.Response.Error = m.Text
	} else {
		response.Response.Output = m.Text
	}
	return part{Response: response}
}

func mediaParts(all []provider.Media) []part {
	var parts []part
	for _, media := range all {
		if data, inline := media.Base64(); inline {
			parts = append(parts, part{Inline: &blob{Type: media.Type, Data: data}})
		} else {
			parts = append(parts, part{File: &genai.FileData{MIMEType: media.Type, FileURI: media.URL}})
		}
	}
	return parts
}
