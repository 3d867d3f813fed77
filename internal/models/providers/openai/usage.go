package openai

import (
	"encoding/json"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
)

// ticksPerDollar is xAI's unit of money.
const ticksPerDollar = 1e10

// usage has the names of both APIs, and of the providers that add a cost.
type usage struct {
	Prompt            int           `json:"prompt_tokens"`
	Completion        int           `json:"completion_tokens"`
	PromptDetails     inputDetails  `json:"prompt_tokens_details"`
	CompletionDetails outputDetails `json:"completion_tokens_details"`

	Input         int           `json:"input_tokens"`
	Output        int           `json:"output_tokens"`
	InputDetails  inputDetails  `json:"input_tokens_details"`
	OutputDetails outputDetails `json:"output_tokens_details"`

	Total int `json:"total_tokens"`

	// Cost is a number at OpenRouter, and an object at Perplexity.
	Cost  json.RawMessage `json:"cost"`
	Ticks float64         `json:"cost_in_usd_ticks"`
	// With OwnKey, OpenRouter's cost is only its fee, and the provider bills the rest.
	OwnKey      bool `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

type inputDetails struct {
	Cached  int `json:"cached_tokens"`
	Written int `json:"cache_write_tokens"`
}

type outputDetails struct {
	Reasoning int `json:"reasoning_tokens"`
}

// addTo gives a reply its tokens and its cost. u may be nil.
func (u *usage) addTo(reply *provider.Reply) {
	if u == nil {
		return
	}
	tokens := agent.Tokens{
		PromptTokens:     max(u.Prompt, u.Input),
		CompletionTokens: max(u.Completion, u.Output),
		CachedTokens:     max(u.PromptDetails.Cached, u.InputDetails.Cached),
		CacheWriteTokens: max(u.PromptDetails.Written, u.InputDetails.Written),
		ReasoningTokens:  max(u.CompletionDetails.Reasoning, u.OutputDetails.Reasoning),
	}
	// xAI and Gemini leave thinking out of the completion tokens. It shows in the total.
	if thinking := u.Total - tokens.PromptTokens - tokens.CompletionTokens; thinking > 0 {
		tokens.CompletionTokens += thinking
		tokens.ReasoningTokens = max(tokens.ReasoningTokens, thinking)
	}
	tokens.CostUSD, reply.Priced = u.cost()
	reply.Tokens = tokens
}

func (u *usage) cost() (dollars float64, told bool) {
	var (
		plain    *float64
		itemized struct {
			Total *float64 `json:"total_cost"`
		}
	)
	switch {
	case json.Unmarshal(u.Cost, &plain) == nil && plain != nil && u.OwnKey:
		return *plain + u.CostDetails.Upstream, true
	case json.Unmarshal(u.Cost, &plain) == nil && plain != nil:
		return *plain, true
	case json.Unmarshal(u.Cost, &itemized) == nil && itemized.Total != nil:
		return *itemized.Total, true
	}
	return u.Ticks / ticksPerDollar, u.Ticks > 0
}
