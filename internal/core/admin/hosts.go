package admin

import (
	"context"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/host"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// ListHosts returns a page of the hosts that have used the store.
func (a *Admin) ListHosts(ctx context.Context, c Caller, after string) (wire.Page[agent.Host], error) {
	if err := c.mustBeOperator(); err != nil {
		return wire.Page[agent.Host]{}, err
	}
	hosts := map[string]agent.Host{}
	err := a.Store.Read(ctx, func(tx *store.Tx) error {
		for _, h := range tx.Hosts() {
			hosts[h.ID] = agent.Host{ID: h.ID, Name: h.Name, Seen: h.Seen, LiveRuns: len(liveRunsOn(tx, h.ID)), Retired: h.Lost}
		}
		return nil
	})
	return pageOf(hosts, wire.Paging{After: after}), err
}

func liveRunsOn(tx *store.Tx, id string) []string {
	return slices.DeleteFunc(tx.LiveRunIDsOn(id), run.IsHold)
}

// RetireHost fences a host for good, and returns the live runs that have their workspace there.
func (a *Admin) RetireHost(ctx context.Context, c Caller, loss agent.HostLoss) ([]string, error) {
	if err := c.mustBeOperator(); err != nil {
		return nil, err
	}
	if loss.Host == a.Host.ID {
		return nil, agent.Errorf(agent.CodeOwnerAlive, "host %s is serving this very request; stop its workers first", loss.Host)
	}
	err := a.Store.Read(ctx, func(tx *store.Tx) error {
		if _, known := tx.FindHost(text.Printable(loss.Host)); !known {
			return agent.Errorf(agent.CodeNotFound, "there is no host %q; `reckon host list` shows them", loss.Host)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := a.Authorizer.Check(ctx, agent.Decision{HostLoss: &loss}); err != nil {
		return nil, err
	}
	if err := host.Retire(ctx, a.Store, loss); err != nil {
		return nil, err
	}
	return store.Get(ctx, a.Store, func(tx *store.Tx) []string { return liveRunsOn(tx, loss.Host) })
}

// Examine checks what a host's worker needs in order to serve runs.
func (a *Admin) Examine(ctx context.Context, c Caller, id string) ([]agent.Diagnosis, error) {
	if err := c.mustBeOperator(); err != nil {
		return nil, err
	}
	if id != a.Host.ID {
		return nil, &Elsewhere{Host: id}
	}
	return a.Doctor.Examine(ctx), nil
}
