package policy

import (
	"maps"
	"time"

	"github.com/reckon/reckon/agent"
)

// Amounts are the things that a budget counts: as limits, as spent or as reserved.
type Amounts struct {
	Turns            int `json:"turns"`
	ToolCalls        int `json:"tool_calls"`
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	UnknownCalls     int `json:"unknown_calls"`
	// Cost is a limit only if Capped is set.
	Cost   Money `json:"cost,omitempty"`
	Capped bool  `json:"capped,omitempty"`
}

// Limits fills in a budget's defaults.
func Limits(b agent.Budget) (Amounts, time.Duration) {
	return Amounts{
		Turns:            or(b.MaxTurns, 200),
		ToolCalls:        or(b.MaxToolCalls, 500),
		PromptTokens:     or(b.MaxPromptTokens, 5_000_000),
		CompletionTokens: or(b.MaxCompletionTokens, 200_000),
		UnknownCalls:     or(b.MaxUnknownCalls, 10),
		Cost:             Dollars(or(b.MaxCostUSD, 0)),
		Capped:           b.MaxCostUSD != nil,
	}, time.Duration(or(b.Timeout, agent.Duration(time.Hour)))
}

func or[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

// Within returns limits that are lowered to those which a budget sets, and never raised.
func (a Amounts) Within(b agent.Budget) Amounts {
	a.Turns = min(a.Turns, or(b.MaxTurns, a.Turns))
	a.ToolCalls = min(a.ToolCalls, or(b.MaxToolCalls, a.ToolCalls))
	a.PromptTokens = min(a.PromptTokens, or(b.MaxPromptTokens, a.PromptTokens))
	a.CompletionTokens = min(a.CompletionTokens, or(b.MaxCompletionTokens, a.CompletionTokens))
	a.UnknownCalls = min(a.UnknownCalls, or(b.MaxUnknownCalls, a.UnknownCalls))
	if b.MaxCostUSD != nil && (!a.Capped || Dollars(*b.MaxCostUSD) < a.Cost) {
		a.Cost = Dollars(*b.MaxCostUSD)
		a.Capped = true
	}
	return a
}

// Less returns what is left of a once b is taken.
func (a Amounts) Less(b Amounts) Amounts {
	return Amounts{
		Turns:            a.Turns - b.Turns,
		ToolCalls:        a.ToolCalls - b.ToolCalls,
		PromptTokens:     a.PromptTokens - b.PromptTokens,
		CompletionTokens: a.CompletionTokens - b.CompletionTokens,
		UnknownCalls:     a.UnknownCalls - b.UnknownCalls,
		Cost:             a.Cost - b.Cost,
		Capped:           a.Capped,
	}
}

// Spent counts a run's usage against its budget.
func Spent(u agent.Usage, turns int) Amounts {
	return Amounts{
		Turns:            turns,
		ToolCalls:        u.ToolCalls,
		PromptTokens:     u.PromptTokens,
		CompletionTokens: u.CompletionTokens,
		UnknownCalls:     u.UnknownCalls,
		Cost:             Dollars(u.CostUSD),
	}
}

// MayAsk returns why no further model call may be paid for out of what is left, or nil.
func MayAsk(left Amounts) *agent.Error {
	var limit string
	switch {
	case left.Turns <= 0:
		limit = "max_turns"
	case left.PromptTokens <= 0:
		limit = "max_prompt_tokens"
	case left.CompletionTokens <= 0:
		limit = "max_completion_tokens"
	case left.UnknownCalls < 0:
		limit = "max_unknown_calls"
	case left.Capped && left.Cost <= 0:
		limit = "max_cost_usd"
	default:
		return nil
	}
	return agent.Errorf(agent.CodeBudgetExceeded, "the run has used up budget.%s", limit)
}

// MayCall returns why a reply's calls may not be dispatched, or nil. It is all or none.
func MayCall(left Amounts, calls int) *agent.Error {
	if calls <= left.ToolCalls {
		return nil
	}
	return agent.Errorf(agent.CodeBudgetExceeded, "the model asked for %d tool calls, and budget.max_tool_calls has %d left", calls, max(left.ToolCalls, 0))
}

// Sum adds up usage.
func Sum(a, b agent.Usage) agent.Usage {
	add := func(a, b agent.Tokens) agent.Tokens {
		return agent.Tokens{
			PromptTokens:     a.PromptTokens + b.PromptTokens,
			CompletionTokens: a.CompletionTokens + b.CompletionTokens,
			CachedTokens:     a.CachedTokens + b.CachedTokens,
			ReasoningTokens:  a.ReasoningTokens + b.ReasoningTokens,
			CacheWriteTokens: a.CacheWriteTokens + b.CacheWriteTokens,
			CostUSD:          (Dollars(a.CostUSD) + Dollars(b.CostUSD)).Dollars(),
		}
	}
	byModel := map[string]agent.Tokens{}
	maps.Copy(byModel, a.ByModel)
	for model, tokens := range b.ByModel {
		byModel[model] = add(byModel[model], tokens)
	}
	return agent.Usage{
		Tokens:         add(a.Tokens, b.Tokens),
		ByModel:        byModel,
		ModelCalls:     a.ModelCalls + b.ModelCalls,
		UnknownCalls:   a.UnknownCalls + b.UnknownCalls,
		UnpricedCalls:  a.UnpricedCalls + b.UnpricedCalls,
		ToolCalls:      a.ToolCalls + b.ToolCalls,
		SandboxSeconds: a.SandboxSeconds + b.SandboxSeconds,
	}
}
