package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/job"
)

// ListHosts returns a page of the hosts that have used the store.
func (c Console) ListHosts(ctx context.Context, after string) (page wire.Page[agent.Host], err error) {
	if err := c.asOperator(); err != nil {
		return page, err
	}
	all, err := store.Get(ctx, c.Store, func(tx *store.Tx) map[string]agent.Host {
		hosts, live := map[string]agent.Host{}, liveByHost(tx)
		for _, host := range tx.Hosts() {
			hosts[host.ID] = agent.Host{ID: host.ID, Name: host.Name, Seen: host.Seen, LiveRuns: len(live[host.ID]), Retired: host.Lost}
		}
		return hosts
	})
	return pageOf(all, after), err
}

func liveByHost(tx *store.Tx) map[string][]string {
	ids := map[string][]string{}
	for _, run := range slices.DeleteFunc(tx.LiveRuns(), isHold) {
		ids[run.Host] = append(ids[run.Host], run.ID)
	}
	return ids
}

// RetireHost fences a host for good, and returns the live runs that have their workspace there.
func (c Console) RetireHost(ctx context.Context, loss agent.HostLoss) ([]string, error) {
	if err := c.asOperator(); err != nil {
		return nil, err
	}
	if loss.Host == c.Host {
		return nil, agent.Errorf(agent.CodeOwnerAlive, "host %s is serving this very request; stop its workers first", loss.Host)
	}
	err := c.Store.Read(ctx, func(tx *store.Tx) error {
		if _, known := tx.Host(text.Printable(loss.Host)); !known {
			return agent.Errorf(agent.CodeNotFound, "there is no host %q; `reckon host list` shows them", loss.Host)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if c.Authorize != nil {
		authorize := func(ctx context.Context) (wire.None, error) {
			return wire.None{}, c.Authorize(ctx, agent.Decision{HostLoss: &loss})
		}
		if _, err := effect.Guard(ctx, authorize); err != nil {
			return nil, agent.Errorf(agent.CodeUnauthorized, "%v", err)
		}
	}
	if err := c.retire(ctx, loss); err != nil {
		return nil, err
	}
	return store.Get(ctx, c.Store, func(tx *store.Tx) []string { return liveByHost(tx)[loss.Host] })
}

// Identify says which host and store this worker has.
func (e *Engine) Identify(context.Context, Task, wire.None) (wire.Identity, error) {
	return wire.Identity{Host: e.Host, Store: e.Store.ID}, nil
}

// Examine checks what a host's worker needs in order to serve runs. It buys no model call.
func (c Console) Examine(ctx context.Context, host string) ([]agent.Diagnosis, error) {
	if err := c.asOperator(); err != nil {
		return nil, err
	}
	if host != c.Host {
		return nil, &Elsewhere{host}
	}
	found := []agent.Diagnosis{c.examineStore(ctx), {Check: "search attributes", Health: agent.HealthOK, Detail: "registered"}, c.examineConfinement()}
	if warning := c.Cluster.Unindexed(ctx); warning != "" {
		found[1].Health, found[1].Detail = agent.HealthWarning, warning
	}
	found = append(found, c.examineDisks()...)
	found = append(found, c.examineDurability(ctx)...)
	if _, set := c.models["default"]; !set {
		found = append(found, agent.Diagnosis{Check: "model default", Health: agent.HealthWarning, Detail: "there is none; set RECKON_MODEL, or models.default in the configuration"})
	}
	for _, name := range slices.Sorted(maps.Keys(c.models)) {
		health, detail := c.examineModel(ctx, c.models[name])
		found = append(found, agent.Diagnosis{Check: "model " + name, Health: health, Detail: detail})
	}
	found = append(found, c.examineConfiguration(ctx)...)
	for i := range found {
		found[i].Detail = text.Line(c.Redact(found[i].Detail), 1<<10)
	}
	return found, nil
}

func (c Console) examineStore(ctx context.Context) agent.Diagnosis {
	found := agent.Diagnosis{Check: "store", Health: agent.HealthOK, Detail: "store " + c.Store.ID + " takes writes"}
	if err := c.announceHost(ctx, false); err != nil {
		found.Health, found.Detail = agent.HealthFailing, err.Error()
	}
	return found
}

func (c Console) examineConfinement() agent.Diagnosis {
	found := agent.Diagnosis{Check: "confinement", Health: agent.HealthOK, Detail: "commands are confined"}
	if confine := c.Config.Commands.Confine; confine != nil && !*confine {
		found.Health, found.Detail = agent.HealthWarning, "commands.confine is off, so commands can do all that the worker's user can"
	} else if reason := job.Unconfined(c.Config.Commands); reason != "" {
		found.Health, found.Detail = agent.HealthWarning, "commands cannot be confined here: "+reason
	}
	return found
}

func (c Console) examineModel(ctx context.Context, m model) (agent.Health, string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	key, err := m.Key()
	if err != nil && c.Credentials != nil {
		return agent.HealthOK, "not tried, since the credentials function gives each run its key"
	} else if err != nil {
		return agent.HealthFailing, err.Error()
	}
	offered, err := m.Models(ctx, key)
	if err == nil {
		m.AskLimits(ctx, key)
	}
	unlisted := errors.Is(err, llm.ErrNoList)
	switch {
	case err != nil && !unlisted:
		return agent.HealthFailing, fmt.Sprintf("the endpoint does not list its models: %v", err)
	case err == nil && !slices.Contains(offered, m.Model):
		return agent.HealthWarning, fmt.Sprintf("the endpoint answers, but does not list %s among: %s", m.Model, strings.Join(offered, ", "))
	case m.Warning() != "":
		return agent.HealthWarning, m.Warning()
	case unlisted:
		return agent.HealthOK, "not tried, since " + err.Error()
	}
	return agent.HealthOK, fmt.Sprintf("the endpoint lists %s, which is given a window of %d tokens", m.Model, m.Limits().Window)
}
