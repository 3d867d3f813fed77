package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// anthropicExchange speaks Anthropic's Messages API, directly or through a cloud.
type anthropicExchange struct {
	cache *promptCache
	// cloud and pathModel are empty at Anthropic itself, where the body names the model.
	cloud     cloud
	pathModel string

	thinking anthropicThinking
	prompt   prompt
}

// cloud is the anthropic_version that a cloud requires in the body.
type cloud string

const (
	bedrock cloud = "bedrock-2023-05-31"
	vertex  cloud = "vertex-2023-10-16"

	maxAnthropicBytes = 32 << 20
	minThinkingBudget = 1024
)

// anthropicRequest has every field that the API takes. A raw one is accepted and not interpreted.
type anthropicRequest struct {
	Model        *string            `json:"model"`
	Stream       *bool              `json:"stream"`
	MaxTokens    int                `json:"max_tokens"`
	System       anthropicContent   `json:"system"`
	Messages     []anthropicMessage `json:"messages"`
	Tools        []anthropicTool    `json:"tools"`
	ToolChoice   json.RawMessage    `json:"tool_choice"`
	Thinking     anthropicThinking  `json:"thinking"`
	CacheControl *cacheMark         `json:"cache_control"`
	OutputConfig struct {
		Effort string          `json:"effort"`
		Format json.RawMessage `json:"format"`
	} `json:"output_config"`

	Version cloud    `json:"anthropic_version"`
	Betas   []string `json:"anthropic_beta"`

	Temperature *float64 `json:"temperature"`
	TopP        *float64 `json:"top_p"`
	TopK        *int     `json:"top_k"`

	Container     json.RawMessage `json:"container"`
	Diagnostics   json.RawMessage `json:"diagnostics"`
	InferenceGeo  json.RawMessage `json:"inference_geo"`
	Metadata      json.RawMessage `json:"metadata"`
	ServiceTier   json.RawMessage `json:"service_tier"`
	Speed         json.RawMessage `json:"speed"`
	StopSequences json.RawMessage `json:"stop_sequences"`
}

type anthropicThinking struct {
	Type    string `json:"type"`
	Budget  int    `json:"budget_tokens"`
	Display string `json:"display"`
}

type anthropicTool struct {
	Type         string          `json:"type"`
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"input_schema"`
	Strict       bool            `json:"strict"`
	Eager        bool            `json:"eager_input_streaming"`
	CacheControl *cacheMark      `json:"cache_control"`
}

func (e *anthropicExchange) parse(r *Request) error {
	r.API = apiAnthropic
	r.Model = e.pathModel
	if len(r.Body) > maxAnthropicBytes {
		return errors.New("the request is larger than 32 MB")
	}
	var body anthropicRequest
	if err := decodeStrictly(r.Body, &body); err != nil {
		return err
	}
	if e.cloud == "" && body.Model != nil {
		r.Model = *body.Model
	}
	r.MaxOutputTokens = body.MaxTokens
	e.thinking = body.Thinking
	if err := e.readPrompt(r, body); err != nil {
		return err
	}
	return cmp.Or(e.checkEnvelope(r, body), body.checkSettings(), e.prompt.checkMarks())
}

// readPrompt reads the tools, the system prompt and the messages, in the order that they are cached.
func (e *anthropicExchange) readPrompt(r *Request, body anthropicRequest) error {
	e.prompt = newPrompt(r.Model)
	for _, t := range body.Tools {
		if err := r.offer(t.Name, t.Description, t.InputSchema); err != nil {
			return err
		}
		mark := t.CacheControl
		t.CacheControl = nil
		e.prompt.add("tools", encode(t), r.Tokens, mark)
	}
	for i, block := range body.System {
		if block.Type != "text" || isBlank(block.Text) {
			return fmt.Errorf("system.%d: only text blocks that are not empty are allowed", i)
		}
		r.System += block.Text
		e.prompt.addBlock("system", block, r.Tokens+len(r.System)/bytesPerToken)
	}
	e.prompt.settings = fmt.Sprint(string(body.ToolChoice), body.Thinking, body.OutputConfig.Effort)
	if err := e.readMessages(r, body.Messages); err != nil {
		return err
	}
	if body.CacheControl != nil {
		e.prompt.markLast(body.CacheControl)
	}
	return nil
}

// checkEnvelope applies the rules that differ between Anthropic and the clouds.
func (e *anthropicExchange) checkEnvelope(r *Request, body anthropicRequest) error {
	direct := e.cloud == ""
	switch {
	case direct && r.Header.Get("Anthropic-Version") == "":
		return errors.New("anthropic-version: header is required")
	case direct && (body.Version != "" || body.Betas != nil):
		return errors.New("anthropic_version, anthropic_beta: only Bedrock and Vertex take these in the body")
	case body.Version != e.cloud:
		return fmt.Errorf("anthropic_version: must be %q", e.cloud)
	case !direct && body.Model != nil:
		return errors.New("model: Extra inputs are not permitted")
	case !direct && body.CacheControl != nil:
		return errors.New("cache_control: Extra inputs are not permitted")
	case e.cloud == bedrock && body.Stream != nil:
		return errors.New("stream: Extra inputs are not permitted")
	case e.cloud != bedrock && (body.Stream == nil || !*body.Stream):
		return errNotStreamed
	}
	return nil
}

func (body anthropicRequest) checkSettings() error {
	thinking := body.Thinking
	switch {
	case body.MaxTokens < 1:
		return errors.New("max_tokens: Field required")
	case body.Temperature != nil || body.TopP != nil || body.TopK != nil:
		return errors.New("temperature, top_p and top_k are not supported for this model")
	case body.ToolChoice != nil && len(body.Tools) == 0:
		return errors.New("tool_choice may only be specified while providing tools")
	case !slices.Contains([]string{"", "low", "medium", "high", "xhigh", "max"}, body.OutputConfig.Effort):
		return fmt.Errorf("output_config.effort: the level %q is unknown", body.OutputConfig.Effort)
	case !slices.Contains([]string{"", "adaptive", "enabled", "disabled", "between_tools"}, thinking.Type):
		return fmt.Errorf("thinking.type: %q is unknown", thinking.Type)
	case thinking.Type == "enabled" && (thinking.Budget < minThinkingBudget || thinking.Budget >= body.MaxTokens):
		return fmt.Errorf("thinking.budget_tokens: must be at least %d, and less than max_tokens", minThinkingBudget)
	}
	return nil
}
