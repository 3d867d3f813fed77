package engine

import (
	"context"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// SumUsage returns a page of the ledger's totals, by tenant and then by period.
func (c Console) SumUsage(ctx context.Context, in wire.UsageInput) (page wire.Page[agent.TenantUsage], err error) {
	filter := in.Filter
	layout, known := map[string]string{"": "", "day": time.DateOnly, "month": "2006-01"}[filter.By]
	switch {
	case !known:
		return page, invalid(`usage is grouped by "day" or "month", and not by %q`, filter.By)
	case filter.Tenant != "" && !c.Caller.Sees(filter.Tenant):
		return page, agent.Errorf(agent.CodeUnauthorized, "the client is bound to tenant %q", *c.Caller.Tenant)
	case filter.To.IsZero():
		filter.To = time.Now().AddDate(100, 0, 0)
	case filter.To.Before(filter.From):
		return page, invalid("the period ends before it begins")
	}
	totals := map[string]agent.TenantUsage{}
	err = c.Store.Read(ctx, func(tx *store.Tx) error {
		tx.EachCharge(filter.From, filter.To, func(charge store.Charged) {
			if c.Caller.Sees(charge.Tenant) && (filter.Tenant == "" || filter.Tenant == charge.Tenant) {
				period := charge.Time.UTC().Format(layout)
				key := charge.Tenant + "\x00" + period
				totals[key] = agent.TenantUsage{Tenant: charge.Tenant, Period: period, Usage: policy.Sum(totals[key].Usage, charge.Usage)}
			}
		})
		return nil
	})
	return pageOf(totals, in.After), err
}
