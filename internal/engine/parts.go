package engine

import (
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/answer"
	"github.com/reckon/reckon/internal/core/decide"
	"github.com/reckon/reckon/internal/core/dispatch"
	"github.com/reckon/reckon/internal/core/doctor"
	"github.com/reckon/reckon/internal/core/feed"
	"github.com/reckon/reckon/internal/core/preflight"
	"github.com/reckon/reckon/internal/core/relay"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/sandbox"
	"github.com/reckon/reckon/internal/core/setup"
	"github.com/reckon/reckon/internal/core/skills"
	"github.com/reckon/reckon/internal/core/team"
	"github.com/reckon/reckon/internal/core/turn"
	"github.com/reckon/reckon/internal/system/fair"
)

// connectParts gives each part what it needs, and nothing more. Each comes after those that it uses.
func (e *Engine) connectParts() {
	o := e.options
	e.Runs = run.NewKeeper(run.Options{
		Config:  e.Config,
		Secrets: e.Secrets,
		Host:    e.Host.ID,
		Store:   e.Store,
		Journal: e.journal,
		Cluster: o.Cluster,
		Sites:   e.sites,
		Models:  e.models,
		Live:    e.live,
		Traits:  e.catalog.Traits,
		Metrics: o.Metrics,
	})
	e.connectGivers()
	e.connectSteps()
	e.connectOperators()
}

// connectGivers connects the parts that give tools and workspaces.
func (e *Engine) connectGivers() {
	o := e.options
	e.setup = &setup.Setup{Catalog: e.catalog, Repositories: e.repositories, Skills: skills.Finder{Config: e.Config}}
	e.team = &team.Team{
		Config:  e.Config,
		Store:   e.Store,
		Runs:    e.Runs,
		Catalog: e.catalog,
		Models:  e.models,
		Cluster: o.Cluster,
		Log:     o.Log,
	}
	e.Sandboxes = &sandbox.Manager{
		Config:    e.Config,
		Secrets:   e.Secrets,
		Store:     e.Store,
		Journal:   e.journal,
		Runs:      e.Runs,
		Providers: sandbox.NewProviders(e.Config, o.Sandboxes),
		Cluster:   o.Cluster,
		Log:       o.Log,
	}
}

// connectSteps connects the parts that a run goes through, in that order.
func (e *Engine) connectSteps() {
	o := e.options
	e.Planner = &preflight.Planner{
		Config:       e.Config,
		Secrets:      e.Secrets,
		Host:         e.Host.ID,
		Runs:         e.Runs,
		Catalog:      e.catalog,
		Models:       e.models,
		Sites:        e.sites,
		Repositories: e.repositories,
		Setup:        e.setup,
		Skills:       e.setup.Skills,
		Hooks:        e.hooks,
		Cluster:      o.Cluster,
		Metrics:      o.Metrics,
	}
	between := new(relay.Relay)
	e.Asker = &turn.Asker{
		Runs:     e.Runs,
		Models:   e.models,
		Hooks:    e.hooks,
		Cluster:  o.Cluster,
		Presence: e.Presence,
		Stops:    e.stops,
		Relay:    between,
		Previews: e.Config.ShowsPreviews(),
		Life:     e.life,
		Metrics:  o.Metrics,
		Log:      o.Log,
	}
	e.Dispatcher = &dispatch.Dispatcher{
		Config:       e.Config,
		Secrets:      e.Secrets,
		Host:         e.Host.ID,
		Store:        e.Store,
		Journal:      e.journal,
		Runs:         e.Runs,
		Catalog:      e.catalog,
		Hooks:        e.hooks,
		Stops:        e.stops,
		Relay:        between,
		ToolSlots:    fair.New(e.Config.ToolSlots()),
		CommandSlots: fair.New(e.Config.CommandSlots()),
		Metrics:      o.Metrics,
		Log:          o.Log,
	}
	e.Reviewer = &answer.Reviewer{
		Runs:         e.Runs,
		Catalog:      e.catalog,
		Hooks:        e.hooks,
		Repositories: e.repositories,
		Secrets:      e.Secrets,
		Log:          o.Log,
	}
}

// connectOperators connects the parts that serve people.
func (e *Engine) connectOperators() {
	o := e.options
	e.Desk = &decide.Desk{
		Store:      e.Store,
		Journal:    e.journal,
		Runs:       e.Runs,
		Dispatcher: e.Dispatcher,
		Sandboxes:  e.Sandboxes,
		Authorizer: o.Authorize,
		Cluster:    o.Cluster,
		Secrets:    e.Secrets,
		Metrics:    o.Metrics,
	}
	e.Admin = &admin.Admin{
		Config:     e.Config,
		Secrets:    e.Secrets,
		Host:       e.Host,
		Store:      e.Store,
		Journal:    e.journal,
		Vault:      e.vault,
		Runs:       e.Runs,
		Sandboxes:  e.Sandboxes,
		Cluster:    o.Cluster,
		Live:       e.live,
		Feeds:      &feed.Hub{Store: e.Store, Live: e.live, Alone: e.Presence.Alone, Log: o.Log},
		Authorizer: o.Authorize,
		Doctor: &doctor.Doctor{
			Config:  e.Config,
			Secrets: e.Secrets,
			Host:    e.Host,
			Store:   e.Store,
			Cluster: o.Cluster,
			Models:  e.models,
			Catalog: e.catalog,
			Planner: e.Planner,
		},
	}
}
