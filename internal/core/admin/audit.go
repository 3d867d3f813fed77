package admin

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/wire"
)

const (
	maxAuditArguments = 8 << 10
	maxAuditResult    = 400
)

func parsePlace(cursor string) (store.Place, error) {
	if cursor == "" {
		return store.Place{}, nil
	}
	millis, id, found := strings.Cut(cursor, ":")
	number, err := strconv.ParseInt(millis, 10, 64)
	if !found || err != nil {
		return store.Place{}, agent.Errorf(agent.CodeMalformed, "%.100q is not a cursor; use the next of the page before", cursor)
	}
	return store.Place{Millis: number, ID: id}, nil
}

// pager fills a page from rows, of which it is given one more than fit.
type pager[T any] struct {
	wire.Page[T]
	room, bytes int
	last        store.Place
}

// add reports whether the page had room. A nil item is passed over.
func (p *pager[T]) add(at store.Place, item *T) bool {
	p.bytes += len(plainjson.Must(item))
	if p.room == 0 || p.bytes > pageBytes && len(p.Items) > 0 {
		p.Next = fmt.Sprintf("%d:%s", p.last.Millis, p.last.ID)
		return false
	}
	p.room--
	p.last = at
	if item != nil {
		p.Items = append(p.Items, *item)
	}
	return true
}

// ListEffects returns a page of the journal, oldest first.
func (a *Admin) ListEffects(ctx context.Context, c Caller, in wire.EffectsInput) (wire.Page[agent.Effect], error) {
	page := pager[agent.Effect]{room: pageSize(in.Paging)}
	tenant, forbidden := c.narrow(in.Filter.Tenant)
	after, malformed := parsePlace(in.After)
	if err := cmp.Or(forbidden, malformed); err != nil {
		return page.Page, err
	}
	if !in.Filter.To.IsZero() && in.Filter.To.Before(in.Filter.From) {
		return page.Page, plan.Invalid("the period ends before it begins")
	}
	found, err := store.Get(ctx, a.Store, func(tx *store.Tx) []store.Audited { return tx.Audit(tenant, in.Filter, after, page.room+1) })
	for _, record := range found {
		if !page.add(record.Place, a.presentEffect(record)) {
			break
		}
	}
	return page.Page, err
}

func (a *Admin) presentEffect(record store.Audited) *agent.Effect {
	if record.Reads {
		return nil
	}
	e := record.Effect
	if e.Arguments != nil {
		e.Arguments, e.Truncated = redact.JSON(e.Arguments, a.Secrets.Redact, maxAuditArguments)
	}
	e.Result = text.Clip(e.Result, maxAuditResult)
	e.Time = e.Time.UTC()
	return &e
}

// ListPending returns a page of all that waits for a person, oldest first. It first ends the runs
// that have been terminated, of which the store does not hear.
func (a *Admin) ListPending(ctx context.Context, c Caller, in wire.PendingInput) (wire.Page[agent.Pending], error) {
	if in.After == "" {
		if err := a.evictWithOpenEffects(ctx, c); err != nil {
			return wire.Page[agent.Pending]{}, err
		}
	}
	for {
		page, live, err := a.pendingPage(ctx, c, in)
		if err != nil {
			return page, err
		}
		if ended, err := a.Runs.EvictClosed(ctx, live...); err != nil || !ended {
			return page, err
		}
	}
}

// PendingInStore is [Admin.ListPending] with no question to Temporal. The sweep then corrects it within seconds.
func (a *Admin) PendingInStore(ctx context.Context, c Caller, in wire.PendingInput) (wire.Page[agent.Pending], error) {
	page, _, err := a.pendingPage(ctx, c, in)
	return page, err
}

// pendingPage also returns the runs on the page that the store takes for live.
func (a *Admin) pendingPage(ctx context.Context, c Caller, in wire.PendingInput) (_ wire.Page[agent.Pending], live []store.Run, err error) {
	page := pager[agent.Pending]{room: pageSize(in.Paging)}
	tenant, forbidden := c.narrow(in.Tenant)
	after, malformed := parsePlace(in.After)
	if err := cmp.Or(forbidden, malformed); err != nil {
		return page.Page, nil, err
	}
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		for _, item := range tx.AwaitingPeople(tenant, after, page.room+1) {
			item.Pending.Arguments = a.Secrets.Redact(item.Pending.Arguments)
			if !page.add(item.Place, &item.Pending) {
				break
			}
			if record := tx.Run(item.RunKey); record.Live() {
				live = append(live, record)
			}
		}
		return nil
	})
	return page.Page, live, err
}
