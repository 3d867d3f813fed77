package store

import (
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/policy"
)

// Charge adds to a run's usage, and to the ledger that outlives the run. The caller stores
// the run.
func (tx *Tx) Charge(r *Run, usage agent.Usage) {
	now := time.Now()
	r.Usage = policy.Sum(r.Usage, usage)
	r.Charges++
	tx.exec(`INSERT INTO charges VALUES ($1, $2, $3, $4, $5)`, r.Key, r.Charges, r.Scope.Tenant, now.UnixMilli(), encode(tx, usage))
	if cost := policy.Dollars(usage.CostUSD); cost > 0 {
		tx.exec(`INSERT INTO spending (tenant, month, cost) VALUES ($1, $2, $3)
			ON CONFLICT (tenant, month) DO UPDATE SET cost = spending.cost + excluded.cost`, r.Scope.Tenant, month(now), int64(cost))
	}
}

// Spending returns what a tenant has been charged in the calendar month of a time.
func (tx *Tx) Spending(tenant string, in time.Time) policy.Money {
	cost, _ := value[policy.Money](tx, `SELECT cost FROM spending WHERE tenant = $1 AND month = $2`, tenant, month(in))
	return cost
}

func month(t time.Time) string { return t.UTC().Format("2006-01") }
