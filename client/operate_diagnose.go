package client

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Diagnose checks Temporal, the workers on the task queue, and what each needs to serve a run.
// A check that depends on one that fails is left out. The error is only ever a refusal.
func (c *Client) Diagnose(ctx context.Context) (found []agent.Diagnosis, err error) {
	if c.tenant != nil {
		return nil, agent.Errorf(agent.CodeUnauthorized, "a client that is bound to a tenant cannot operate the deployment")
	}
	if c.temporal == nil {
		return nil, errNoTemporal
	}
	note := func(check string, health agent.Health, detail string) {
		found = append(found, agent.Diagnosis{Check: check, Health: health, Detail: detail})
	}
	if _, err := c.served(ctx); err != nil {
		note("temporal", agent.HealthFailing, err.Error())
		return found, nil
	}
	note("temporal", agent.HealthOK, "the server answers, and has the namespace")

	workers, err := ask(ctx, c.console(), wire.Census, wire.None{})
	if err != nil || len(workers) == 0 {
		note("workers", agent.HealthFailing, cmp.Or(err, ErrNoWorker).Error())
		return found, nil
	}
	slices.SortFunc(workers, func(a, b wire.Identity) int { return strings.Compare(a.Host, b.Host) })
	health := agent.HealthOK
	served := "task queue " + c.queue + " is served by"
	if slices.ContainsFunc(workers, func(w wire.Identity) bool { return w.Store != workers[0].Store }) {
		health = agent.HealthFailing
		served = "workers use different stores; give them one, or a task queue each:"
	}
	var described []string
	for _, w := range workers {
		described = append(described, " host "+w.Host+" with store "+w.Store)
	}
	note("workers", health, served+strings.Join(described, ","))

	for _, w := range slices.CompactFunc(workers, func(a, b wire.Identity) bool { return a.Host == b.Host }) {
		examined, err := ask(ctx, c.console(), wire.Examine, w.Host)
		if err != nil {
			note("host "+w.Host, agent.HealthFailing, err.Error())
		}
		for _, d := range examined {
			note(d.Check+" on "+w.Host, d.Health, d.Detail)
		}
	}
	return found, nil
}
