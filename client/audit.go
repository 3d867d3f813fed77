package client

import (
	"context"
	"iter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Pending yields all that waits for a person, oldest first: a tenant's, or with "" everyone's. That
// includes the effects which ended runs have left open. Send each decision to the item's RunID.
func (c *Client) Pending(ctx context.Context, tenant string) iter.Seq2[agent.Pending, error] {
	return c.via.pending(ctx, c, tenant)
}

func (viaTemporal) pending(ctx context.Context, c *Client, tenant string) iter.Seq2[agent.Pending, error] {
	return pages(ctx, c, wire.ListPending, func(after string) wire.PendingInput {
		return wire.PendingInput{Tenant: tenant, Paging: wire.Paging{After: after}}
	})
}

// Effects yields the journal, oldest first. A record outlives its run, without its content.
func (c *Client) Effects(ctx context.Context, filter agent.EffectFilter) iter.Seq2[agent.Effect, error] {
	return c.via.effects(ctx, c, filter)
}

func (viaTemporal) effects(ctx context.Context, c *Client, filter agent.EffectFilter) iter.Seq2[agent.Effect, error] {
	return pages(ctx, c, wire.ListEffects, func(after string) wire.EffectsInput {
		return wire.EffectsInput{Filter: filter, Paging: wire.Paging{After: after}}
	})
}

// Usage yields totals from the ledger, which outlives runs and sessions, by tenant and period.
func (c *Client) Usage(ctx context.Context, filter agent.UsageFilter) iter.Seq2[agent.TenantUsage, error] {
	return c.via.usage(ctx, c, filter)
}

func (viaTemporal) usage(ctx context.Context, c *Client, filter agent.UsageFilter) iter.Seq2[agent.TenantUsage, error] {
	return pages(ctx, c, wire.SumUsage, func(after string) wire.UsageInput {
		return wire.UsageInput{Filter: filter, Paging: wire.Paging{After: after}}
	})
}
