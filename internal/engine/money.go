package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/policy"
)

func checkTenants(tenants map[string]policy.Tenant) error {
	for name, tenant := range tenants {
		if limit := tenant.MonthlyCostUSD; limit != nil && *limit < 0 {
			return fmt.Errorf("tenants.%s.monthly_cost_usd is negative", name)
		}
	}
	return nil
}

// planCost refuses a run under a limit in dollars that one of its models could spend past.
func (r *run) planCost(context.Context) error {
	for _, m := range r.reachableModels() {
		if refusal := r.requirePrice(m); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (r *run) requirePrice(m model) *agent.Error {
	limit := "budget.max_cost_usd"
	_, monthly := policy.MonthlyCost(r.Config.Tenants, r.plan.Request.Scope.Tenant)
	switch {
	case m.Price != nil || !r.plan.Limits.Capped && !monthly:
		return nil
	case !r.plan.Limits.Capped:
		limit = "the tenant's monthly_cost_usd"
	}
	return agent.Errorf(agent.CodeUnenforceable, "%s cannot be enforced, since model %s has no price; set models.%s.price", limit, m.Model, m.name)
}

// tenantMaySpend returns why the run's tenant may pay for nothing more this month, or nil.
func (r *run) tenantMaySpend(s *state) *agent.Error {
	tenant := s.run.Scope.Tenant
	limit, limited := policy.MonthlyCost(r.Config.Tenants, tenant)
	if !limited {
		return nil
	}
	return policy.MaySpend(tenant, s.Spending(tenant, time.Now()), limit)
}

// mayPay is asked before each call, since the configuration may have changed since preflight.
func (r *run) mayPay(s *state, m model) *agent.Error {
	return cmp.Or(r.requirePrice(m), r.tenantMaySpend(s))
}

// usage prices tokens, unless the provider has.
func (m model) usage(tokens agent.Tokens, priced bool) agent.Usage {
	if !priced {
		tokens.CostUSD, priced = m.Cost(tokens)
	}
	usage := agent.Usage{Tokens: tokens, ByModel: map[string]agent.Tokens{m.Model: tokens}}
	if !priced {
		usage.UnpricedCalls = 1
	}
	return usage
}

// cost is what the provider counted or, where it counts nothing, an estimate.
func (call paidCall) cost(reply llm.Reply) agent.Usage {
	tokens := reply.Tokens
	if tokens.PromptTokens == 0 {
		written := prompt.Measure(chat.Request{Messages: []chat.Message{reply.Message}}, prompt.Anchor{})
		if reply.Message.Opaque == nil {
			written += prompt.Measure(chat.Request{System: reply.Message.Reasoning}, prompt.Anchor{})
		}
		tokens.PromptTokens = call.size
		tokens.CompletionTokens = cmp.Or(tokens.CompletionTokens, written)
	}
	usage := call.model.usage(tokens, reply.Priced)
	usage.ModelCalls = 1
	return usage
}
