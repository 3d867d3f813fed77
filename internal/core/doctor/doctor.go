// Package doctor checks what a worker needs in order to serve runs, and to keep its promise.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/host"
	"github.com/reckon/reckon/internal/core/preflight"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/job"
)

// patience bounds each question to something outside the worker.
const patience = 10 * time.Second

// Doctor examines one worker.
type Doctor struct {
	Config  *config.Config
	Secrets *config.Secrets
	Host    *host.Host
	Store   *store.Store
	Cluster task.Cluster
	Models  *profile.Set
	Catalog *catalog.Catalog
	Planner *preflight.Planner
}

// Examine makes every check. It buys no model call.
func (d *Doctor) Examine(ctx context.Context) []agent.Diagnosis {
	found := slices.Concat(
		[]agent.Diagnosis{d.examineStore(ctx), d.examineAttributes(ctx), d.examineConfinement()},
		d.examineDisks(),
		d.examineDurability(ctx),
		d.examineModels(ctx),
		d.examineConfiguration(ctx),
	)
	for i := range found {
		found[i].Detail = text.Line(d.Secrets.Redact(found[i].Detail), 1<<10)
	}
	return found
}

func (d *Doctor) examineStore(ctx context.Context) agent.Diagnosis {
	if err := d.Host.Announce(ctx); err != nil {
		return agent.Diagnosis{Check: "store", Health: agent.HealthFailing, Detail: err.Error()}
	}
	return agent.Diagnosis{Check: "store", Health: agent.HealthOK, Detail: "store " + d.Store.ID + " takes writes"}
}

func (d *Doctor) examineAttributes(ctx context.Context) agent.Diagnosis {
	if warning := d.Cluster.IndexWarning(ctx); warning != "" {
		return agent.Diagnosis{Check: "search attributes", Health: agent.HealthWarning, Detail: warning}
	}
	return agent.Diagnosis{Check: "search attributes", Health: agent.HealthOK, Detail: "registered"}
}

func (d *Doctor) examineConfinement() agent.Diagnosis {
	found := agent.Diagnosis{Check: "confinement", Health: agent.HealthWarning}
	lacking := job.Unconfined(d.Config.Commands)
	switch {
	case d.Config.AcceptsUnconfined():
		found.Detail = "commands.confine is off, so commands can do all that the worker's user can"
	case lacking != "":
		found.Detail = "commands cannot be confined here: " + lacking
	default:
		found.Health = agent.HealthOK
		found.Detail = "commands are confined: " + strings.Join(job.Guarantees(d.Config.Commands), ", ")
		for _, g := range confine.Guarantees {
			if lack := job.Lacks(d.Config.Commands, g); lack != "" {
				found.Health = agent.HealthWarning
				found.Detail += fmt.Sprintf("; not %s: %s", g, lack)
			}
		}
	}
	return found
}

func (d *Doctor) examineModels(ctx context.Context) []agent.Diagnosis {
	var found []agent.Diagnosis
	if _, set := d.Models.ByName[llm.DefaultProfile]; !set {
		const detail = "there is none; set RECKON_MODEL, or models.default in the configuration"
		found = append(found, agent.Diagnosis{Check: "model default", Health: agent.HealthWarning, Detail: detail})
	}
	for _, name := range slices.Sorted(maps.Keys(d.Models.ByName)) {
		health, detail := d.examineModel(ctx, d.Models.ByName[name])
		found = append(found, agent.Diagnosis{Check: "model " + name, Health: health, Detail: detail})
	}
	return found
}

func (d *Doctor) examineModel(ctx context.Context, m profile.Model) (agent.Health, string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	key, err := m.Key()
	if err != nil && d.Secrets.HasCredentials() {
		return agent.HealthOK, "not tried, since the credentials function gives each run its key"
	}
	if err != nil {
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

// examineConfiguration asks the MCP servers for their tools too.
func (d *Doctor) examineConfiguration(ctx context.Context) []agent.Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	served, _ := d.Catalog.Served(ctx, agent.Scope{}, mcp.Need{}) // the listing has each server's fault
	found := examineServers(served)
	for _, warning := range d.Planner.ConfigurationWarnings(served.Tools) {
		found = append(found, agent.Diagnosis{Check: "configuration", Health: agent.HealthWarning, Detail: warning})
	}
	return found
}
