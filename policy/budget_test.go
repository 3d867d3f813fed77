package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
)

func TestAbsentBudgetTakesTheDefaultAndZeroMeansZero(t *testing.T) {
	defaults, _ := Limits(agent.Budget{})
	if MayAsk(defaults) != nil || MayCall(defaults, 1) != nil {
		t.Errorf("the defaults allow nothing: %+v", defaults)
	}
	for name, budget := range map[string]agent.Budget{
		"max_turns": {MaxTurns: new(0)}, "max_prompt_tokens": {MaxPromptTokens: new(0)}, "max_completion_tokens": {MaxCompletionTokens: new(0)},
		"max_cost_usd": {MaxCostUSD: new(0.0)},
	} {
		limits, _ := Limits(budget)
		if refusal := MayAsk(limits); refusal == nil || !strings.Contains(refusal.Reason, name) {
			t.Errorf("%s of 0: %v", name, refusal)
		}
	}
}

func TestUnknownCallsStopARunOnlyPastTheirLimit(t *testing.T) {
	limits, _ := Limits(agent.Budget{MaxUnknownCalls: new(0)})
	if MayAsk(limits) != nil || MayAsk(limits.Less(Amounts{UnknownCalls: 1})) == nil {
		t.Error("a limit of 0 must allow the first call, and none after one is lost")
	}
}

func TestCostIsALimitOnlyWhereOneIsSet(t *testing.T) {
	spent := Spent(agent.Usage{Tokens: agent.Tokens{CostUSD: 2.5}}, 1)
	open, _ := Limits(agent.Budget{})
	roomy, _ := Limits(agent.Budget{MaxCostUSD: new(1e300)})
	if MayAsk(open.Less(spent)) != nil || MayAsk(roomy.Less(spent)) != nil {
		t.Error("a run that is within its budget is stopped")
	}
	capped, _ := Limits(agent.Budget{MaxCostUSD: new(2.5)})
	if refusal := MayAsk(capped.Less(spent)); refusal == nil || !strings.Contains(refusal.Reason, "max_cost_usd") {
		t.Errorf("at its cap: %v", refusal)
	}
	if share, _, ok := Share(capped, agent.Role{}, time.Hour); !ok || !share.Capped || share.Cost != Dollars(0.625) {
		t.Errorf("a child gets %+v", share)
	}
}

func TestCostsAddUpExactly(t *testing.T) {
	var total agent.Usage
	for range 1000 {
		total = Sum(total, agent.Usage{Tokens: agent.Tokens{CostUSD: 0.001}})
	}
	if total.CostUSD != 1 {
		t.Errorf("a thousand tenths of a cent make %v", total.CostUSD)
	}
}

func TestNamedTenantEscapesTheLimitOfTheRest(t *testing.T) {
	tenants := map[string]Tenant{"acme": {MonthlyCostUSD: new(50.0)}, "ours": {}, "*": {MonthlyCostUSD: new(0.0)}}
	for tenant, want := range map[string]Money{"acme": Dollars(50), "other": 0, "": 0} {
		if limit, limited := MonthlyCost(tenants, tenant); !limited || limit != want {
			t.Errorf("%q has the limit %v, %v", tenant, limit, limited)
		}
	}
	if _, limited := MonthlyCost(tenants, "ours"); limited {
		t.Error("a tenant that is named without a limit has one")
	}
}
