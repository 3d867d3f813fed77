package web

import (
	"context"
	"net/http"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/wire"
)

// replyPage sends the page that fetch returns, unless the query has a mistake.
func replyPage[T any](x *exchange.Exchange, q *query, fetch func(context.Context) (wire.Page[T], error)) error {
	if q.err != nil {
		return q.err
	}
	page, err := fetch(x.R.Context())
	if err != nil {
		return err
	}
	if page.Items == nil {
		page.Items = []T{}
	}
	return exchange.Reply(x, http.StatusOK, page)
}

func (*Server) listRuns(x *exchange.Exchange) error {
	q := queryOf(x)
	filter := client.Filter{
		State:    agent.State(q.Get("state")),
		Outcome:  agent.Outcome(q.Get("outcome")),
		Tenant:   q.Get("tenant"),
		Project:  q.Get("project"),
		Session:  q.Get("session"),
		Metadata: q.metadata(),
		From:     q.time("from"),
		To:       q.time("to"),
	}
	paging := q.paging()
	return replyPage(x, q, func(ctx context.Context) (page wire.Page[agent.Status], err error) {
		if filter.Tenant != "" && !x.Asker().Sees(filter.Tenant) {
			return page, agent.Errorf(agent.CodeUnauthorized, "the token is bound to tenant %q", *x.Caller.Tenant)
		}
		page.Items, page.Next, err = x.Runs.ListPage(ctx, filter, paging.After, paging.Limit)
		return page, err
	})
}

func (*Server) listPending(x *exchange.Exchange) error {
	q := queryOf(x)
	in := wire.PendingInput{Tenant: q.Get("tenant"), Paging: q.paging()}
	return replyPage(x, q, func(ctx context.Context) (wire.Page[agent.Pending], error) {
		return x.Admin.ListPending(ctx, x.Asker(), in)
	})
}

func (*Server) listEffects(x *exchange.Exchange) error {
	q := queryOf(x)
	in := wire.EffectsInput{Filter: agent.EffectFilter{Tool: q.Get("tool"), Tenant: q.Get("tenant"), From: q.time("from"), To: q.time("to")}, Paging: q.paging()}
	return replyPage(x, q, func(ctx context.Context) (wire.Page[agent.Effect], error) {
		return x.Admin.ListEffects(ctx, x.Asker(), in)
	})
}

func (*Server) listUsage(x *exchange.Exchange) error {
	q := queryOf(x)
	in := wire.UsageInput{Filter: agent.UsageFilter{By: q.Get("by"), Tenant: q.Get("tenant"), From: q.time("from"), To: q.time("to")}, Paging: q.paging()}
	return replyPage(x, q, func(ctx context.Context) (wire.Page[agent.TenantUsage], error) {
		return x.Admin.SumUsage(ctx, x.Asker(), in)
	})
}

func (*Server) erase(x *exchange.Exchange) error {
	body, err := x.Body(exchange.MaxBody)
	if err != nil {
		return err
	}
	var what agent.Erasure
	if err := wire.Decode(body, &what); err != nil {
		return agent.Errorf(agent.CodeMalformed, "%v", err)
	}
	erased, err := x.Runs.Erase(x.R.Context(), what)
	return replyWith(x, erased, err)
}
