package admin

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// periodLayouts name a day's period, by what usage is grouped by.
var periodLayouts = map[string]string{"": "", "day": time.DateOnly, "month": "2006-01"}

// SumUsage returns a page of the ledger's totals, by tenant and then by period.
func (a *Admin) SumUsage(ctx context.Context, c Caller, in wire.UsageInput) (wire.Page[agent.TenantUsage], error) {
	var none wire.Page[agent.TenantUsage]
	filter := in.Filter
	layout, known := periodLayouts[filter.By]
	if !known {
		return none, plan.Invalid(`usage is grouped by "day" or "month", and not by %q`, filter.By)
	}
	tenant, err := c.narrow(filter.Tenant)
	if err != nil {
		return none, err
	}
	switch {
	case filter.To.IsZero():
		filter.To = time.Now().AddDate(100, 0, 0)
	case filter.To.Before(filter.From):
		return none, plan.Invalid("the period ends before it begins")
	}
	days, err := store.Get(ctx, a.Store, func(tx *store.Tx) []store.DayUsage { return tx.UsageByDay(tenant, filter.From, filter.To) })
	totals := map[string]agent.TenantUsage{}
	for _, day := range days {
		period := day.Day.Format(layout)
		key := hex.EncodeToString([]byte(day.Tenant)) + "." + period // as a cursor, it must be fit for a URL
		totals[key] = agent.TenantUsage{Tenant: day.Tenant, Period: period, Usage: policy.Sum(totals[key].Usage, day.Usage)}
	}
	return pageOf(totals, in.Paging), err
}
