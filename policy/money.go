package policy

import (
	"math"

	"github.com/reckon/reckon/agent"
)

// Money is in billionths of a dollar, so that sums are exact.
type Money int64

const (
	dollar = 1e9
	// mostDollars leaves room to add up amounts without overflow.
	mostDollars = 1e9
)

// Dollars returns an amount as Money.
func Dollars(amount float64) Money { return Money(math.Round(min(amount, mostDollars) * dollar)) }

// Dollars returns the amount in dollars.
func (m Money) Dollars() float64 { return float64(m) / dollar }

// Tenant holds the limits of one tenant.
type Tenant struct {
	// MonthlyCostUSD limits what its runs' models cost in a calendar month, in UTC. Nil means
	// no limit.
	MonthlyCostUSD *float64 `json:"monthly_cost_usd,omitempty"`
	// WorkspaceRoots narrows the worker's to those under these absolute paths. Nil means all, and empty none.
	WorkspaceRoots []string `json:"workspace_roots,omitzero"`
}

// TenantLimits returns a tenant's. Those of "*" apply to each tenant that is not named.
func TenantLimits(tenants map[string]Tenant, tenant string) Tenant {
	if limits, named := tenants[tenant]; named {
		return limits
	}
	return tenants["*"]
}

// MonthlyCost returns a tenant's limit, if it has one.
func MonthlyCost(tenants map[string]Tenant, tenant string) (limit Money, limited bool) {
	limits := TenantLimits(tenants, tenant)
	return Dollars(or(limits.MonthlyCostUSD, 0)), limits.MonthlyCostUSD != nil
}

// MaySpend returns why a tenant may not pay for another model call this month, or nil.
func MaySpend(tenant string, spent, limit Money) *agent.Error {
	if spent < limit {
		return nil
	}
	return agent.Errorf(agent.CodeBudgetExceeded, "tenant %q has spent $%g this month, and its monthly_cost_usd is %g", tenant, spent.Dollars(), limit.Dollars())
}
