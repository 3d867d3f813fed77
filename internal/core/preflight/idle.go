package preflight

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

// A rule, a hook or a setting that loads and can have no effect is idle. Its author believes in a
// guard that is not there, and so is told: in the worker's log, by doctor, and in a run's warnings.

// maxIdleWarnings is how many of a run's warnings may be about idle guards.
const maxIdleWarnings = 5

// warnOfIdleGuards puts its warnings first, since a status shows only the first few.
func (pl *Planner) warnOfIdleGuards(p *plan.Plan, served []tools.Tool) {
	request := p.Request
	box := pl.Catalog.Toolbox(served)
	warnings := idleRules("the rule", policy.Rules{Ask: request.Tools.Ask, Deny: request.Tools.Deny}, box)
	warnings = append(warnings, idleRules("the worker's rule", pl.Config.Permissions, box)...)
	if !request.Hermetic {
		warnings = append(warnings, pl.Hooks.Idle(box, pl.roleNames(request.Roles))...)
	}
	if more := len(warnings) - maxIdleWarnings; more > 0 {
		warnings = append(warnings[:maxIdleWarnings], fmt.Sprintf("%d more rules or hooks never match", more))
	}
	for i, warning := range warnings {
		warnings[i] = pl.Secrets.Redact(warning)
	}
	p.Warnings = append(warnings, p.Warnings...)
}

// ConfigurationWarnings names all that is idle in the worker's configuration. served are the tools
// that MCP servers have listed. The rules for any other server are given the benefit of the doubt.
func (pl *Planner) ConfigurationWarnings(served []tools.Tool) []string {
	box := pl.Catalog.Toolbox(served)
	warnings := idleRules("the rule", pl.Config.Permissions, box)
	for _, name := range slices.Sorted(maps.Keys(pl.Config.Agents)) {
		set := pl.Config.Agents[name].Tools
		rules := policy.Rules{Ask: set.Ask, Deny: set.Deny}
		if err := policy.CheckRules(rules); err != nil {
			warnings = append(warnings, fmt.Sprintf("agents.%s fails every run: %v", name, err))
		}
		warnings = append(warnings, idleRules("in agents."+name+", the rule", rules, box)...)
	}
	return slices.Concat(warnings, pl.Hooks.Idle(box, pl.roleNames(nil)), pl.idleRoles(box), pl.idleSettings())
}

// roleNames returns the roles of the worker, of its presets, and those declared.
func (pl *Planner) roleNames(declared []agent.Role) []string {
	roles := slices.Concat(declared, pl.Config.Roles, []agent.Role{plan.Explore})
	for _, preset := range pl.Config.Agents {
		roles = append(roles, preset.Roles...)
	}
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = role.Name
	}
	return names
}

func idleRules(whose string, rules policy.Rules, box policy.Toolbox) []string {
	var warnings []string
	for _, idle := range policy.IdleRules(rules, box) {
		reason := idle.Reason
		if idle.Tool != "" {
			reason = noSuchTool(idle.Tool, box)
		}
		warnings = append(warnings, fmt.Sprintf("%s %q never matches: %s", whose, idle.Rule, reason))
	}
	return warnings
}

func noSuchTool(name string, box policy.Toolbox) string {
	similar := suggest.Similar(name, append(box.Names(), policy.PushTool))
	for _, alias := range policy.Aliases() {
		if strings.EqualFold(alias.Name, name) {
			similar = alias.Tools
		}
	}
	if len(similar) == 0 {
		return fmt.Sprintf("there is no tool %.80q", name)
	}
	return fmt.Sprintf("there is no tool %.80q; %s", name, suggest.Question(similar))
}

// idleRoles finds the worker's roles that every run would leave out.
func (pl *Planner) idleRoles(box policy.Toolbox) []string {
	var warnings []string
	for _, role := range pl.Config.Roles {
		for _, tool := range role.Tools {
			if _, known := box.Schemas[tool]; !known && !box.MayBeUnlisted(tool) {
				warnings = append(warnings, fmt.Sprintf("the role %q is never offered: %s", role.Name, noSuchTool(tool, box)))
			}
		}
		if _, known := pl.Models.ByName[role.Model]; role.Model != "" && !known {
			warnings = append(warnings, fmt.Sprintf("the role %q is never offered: there is no model profile %q", role.Name, role.Model))
		}
	}
	return warnings
}

func (pl *Planner) idleSettings() []string {
	c := pl.Config
	var warnings []string
	warn := func(idle bool, warning string) {
		if idle {
			warnings = append(warnings, warning)
		}
	}
	warn(len(c.Encryption.Keys) == 0 && (len(c.Encryption.Origins) > 0 || c.Encryption.TokenEnv != ""),
		"encryption has no keys, so nothing is encrypted")
	open := job.Lacks(c.Commands, confine.Ports)
	warn(len(c.ClosedPorts) > 0 && open != "", "closed_ports closes nothing: "+open)
	unlimited := job.Lacks(c.Commands, confine.Limits)
	warn(c.Commands.MaxMemoryMB+c.Commands.MaxProcesses > 0 && unlimited != "", "commands.max_memory_mb and max_processes limit nothing: "+unlimited)
	for _, port := range c.ClosedPorts {
		warn(port < 1 || port > math.MaxUint16, fmt.Sprintf("closed_ports has %d, which is not a port", port))
	}
	for _, token := range c.HTTP.Tokens {
		warn(token.Tenant != "" && len(c.WorkspaceRoots) > 0 && policy.TenantLimits(c.Tenants, token.Tenant).WorkspaceRoots == nil,
			fmt.Sprintf("the token %s is bound to a tenant, but may work in any directory under workspace_roots; set tenants.%s.workspace_roots", token.Name, token.Tenant))
	}
	warn(c.ApprovalTimeout < 0, "approval_timeout is negative, so approvals never expire")
	warn(c.Git.TokenEnv != "" && os.Getenv(c.Git.TokenEnv) == "" && !pl.Secrets.HasCredentials(),
		"git.token_env names "+c.Git.TokenEnv+", which is not set, so git has no credential")
	return warnings
}
