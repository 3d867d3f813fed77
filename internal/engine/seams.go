package engine

import (
	"errors"

	"github.com/reckon/reckon/internal/core/answer"
	"github.com/reckon/reckon/internal/core/builtin"
	"github.com/reckon/reckon/internal/core/jobs"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/tools/commands"
	"github.com/reckon/reckon/internal/tools/files"
)

// addTools fills the catalog. A new kind of tool is one more line here.
func (e *Engine) addTools() error {
	c := e.catalog
	c.AddChores(e.setup.Chores()...)
	c.AddChores(e.Reviewer.Chores()...)
	c.AddChores(e.Sandboxes.Chore(), jobs.Chore())
	return errors.Join(
		c.Add(files.Tools(e.Secrets.Redactor)...),
		c.Add(commands.Tools()...),
		c.AddBuilders(builtin.Tools()...),
		c.AddBuilders(answer.SubmitResult),
		c.AddBuilders(e.team.Tools()...),
		c.AddWebSearch(e.Config.WebSearch),
		c.AddRemoteAgents(e.Config.RemoteAgents),
		c.AddTemporalTools(e.Config.TemporalTools, e.options.Cluster),
		c.AddGoTools(e.options.Tools, e.options.Cluster),
		c.AddUnlessTaken(e.Planner.HandoffTool),
	)
}

// addWorkspaces offers the kinds of workspace. A new kind is one more line here, before the sandboxes.
func (e *Engine) addWorkspaces() {
	e.sites.Add(e.localWorkspaces())
	e.sites.Add(e.Sandboxes)
}

func (e *Engine) localWorkspaces() *site.Local {
	return &site.Local{
		Config:       e.Config,
		Host:         e.Host.ID,
		Store:        e.Store,
		Vault:        e.vault,
		Repositories: e.repositories,
		ClosedPorts:  e.options.ClosedPorts,
	}
}
