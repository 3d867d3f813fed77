package dispatch

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// queuePatience is how long one dispatch waits for a slot. It must leave the call its own time limit,
// beyond which its activity has a minute.
const queuePatience = 30 * time.Second

var errNoSlot = errors.New("the worker has no slot for the call")

// takeSlot fails with errNoSlot if none is free in time. Calls that only wait, or concern the run itself,
// need none.
func (a *attempt) takeSlot(ctx context.Context) (release func(), err error) {
	d := a.dispatcher
	traits := d.Catalog.Traits(a.call)
	slots := d.ToolSlots
	switch {
	case traits.Own, traits.Team, traits.Polls:
		return func() {}, nil
	case traits.Command:
		slots = d.CommandSlots
	}
	tenant := a.record.Scope.Tenant
	release = func() { slots.Release(tenant) }
	if slots.TryTake(tenant) {
		return release, nil
	}
	began := time.Now()
	if a.queuedSince.IsZero() {
		a.queuedSince = began
	}
	waiting, cancel := context.WithTimeout(ctx, queuePatience)
	defer cancel()
	taken := slots.Take(waiting, tenant, a.queuedSince)
	a.queuedFor = time.Since(began)
	if !taken {
		return nil, cmp.Or(ctx.Err(), errNoSlot)
	}
	if err := a.run.CheckWanted(ctx); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
