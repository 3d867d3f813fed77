package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

// A rule, a hook or a setting that loads and can have no effect is idle. Its author believes in a
// guard that is not there, and so is told: in the worker's log, by doctor, and in a run's warnings.

// maxIdleWarnings is how many of a run's warnings may be about idle guards.
const maxIdleWarnings = 5

// toolbox returns every tool that the worker has, whether or not a run is offered it. served are
// the tools that MCP servers have listed.
func (e *Engine) toolbox(served []tools.Tool) policy.Toolbox {
	// A rule for web_search is sound even on a worker that has none.
	box := policy.Toolbox{Schemas: map[string]json.RawMessage{"web_search": nil}}
	for name, tool := range e.catalog {
		box.Schemas[name] = tool.Schema
	}
	for name, build := range runTools {
		box.Schemas[name] = build(&run{Engine: e, plan: &plan{}}).Schema
	}
	box.Schemas[submitResult] = nil // each request has its own
	for _, tool := range served {
		box.Schemas[tool.Name] = tool.Schema
	}
	for _, server := range e.mcp.Prefixes() {
		if !slices.ContainsFunc(served, func(tool tools.Tool) bool { return strings.HasPrefix(tool.Name, server) }) {
			box.Unlisted = append(box.Unlisted, server)
		}
	}
	return box
}

// warnOfIdleGuards puts its warnings first, since a status shows only the first few.
func (r *run) warnOfIdleGuards(served []tools.Tool) {
	request := r.plan.Request
	box := r.toolbox(served)
	warnings := idleRules("the rule", policy.Rules{Ask: request.Tools.Ask, Deny: request.Tools.Deny}, box)
	warnings = append(warnings, idleRules("the worker's rule", r.Config.Permissions, box)...)
	if !request.Hermetic {
		warnings = append(warnings, r.hooks.Idle(box, r.roleNames(request.Roles))...)
	}
	if more := len(warnings) - maxIdleWarnings; more > 0 {
		warnings = append(warnings[:maxIdleWarnings], fmt.Sprintf("%d more rules or hooks never match", more))
	}
	for i, warning := range warnings {
		warnings[i] = r.Redact(warning)
	}
	r.plan.Warnings = append(warnings, r.plan.Warnings...)
}

// roleNames returns the roles of the worker, of its presets, and those declared.
func (e *Engine) roleNames(declared []agent.Role) []string {
	roles := slices.Concat(declared, e.Config.Roles, []agent.Role{explore})
	for _, preset := range e.Config.Agents {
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

// examineConfiguration asks the MCP servers for their tools too. The rules for a server that does
// not answer are given the benefit of the doubt.
func (e *Engine) examineConfiguration(ctx context.Context) []agent.Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	served, _ := e.mcp.Tools(ctx, agent.Scope{})
	var found []agent.Diagnosis
	for _, warning := range e.configurationWarnings(served) {
		found = append(found, agent.Diagnosis{Check: "configuration", Health: agent.HealthWarning, Detail: warning})
	}
	return found
}

// configurationWarnings names all that is idle in the worker's configuration.
func (e *Engine) configurationWarnings(served []tools.Tool) []string {
	box := e.toolbox(served)
	warnings := idleRules("the rule", e.Config.Permissions, box)
	for _, name := range slices.Sorted(maps.Keys(e.Config.Agents)) {
		set := e.Config.Agents[name].Tools
		rules := policy.Rules{Ask: set.Ask, Deny: set.Deny}
		if err := policy.CheckRules(rules); err != nil {
			warnings = append(warnings, fmt.Sprintf("agents.%s fails every run: %v", name, err))
		}
		warnings = append(warnings, idleRules("in agents."+name+", the rule", rules, box)...)
	}
	return slices.Concat(warnings, e.hooks.Idle(box, e.roleNames(nil)), e.idleRoles(box), e.idleSettings())
}

// idleRoles finds the worker's roles that every run would leave out.
func (e *Engine) idleRoles(box policy.Toolbox) []string {
	var warnings []string
	for _, role := range e.Config.Roles {
		for _, tool := range role.Tools {
			if _, known := box.Schemas[tool]; !known && !box.MayBeUnlisted(tool) {
				warnings = append(warnings, fmt.Sprintf("the role %q is never offered: %s", role.Name, noSuchTool(tool, box)))
			}
		}
		if _, known := e.models[role.Model]; role.Model != "" && !known {
			warnings = append(warnings, fmt.Sprintf("the role %q is never offered: there is no model profile %q", role.Name, role.Model))
		}
	}
	return warnings
}

func (e *Engine) idleSettings() []string {
	c := e.Config
	var warnings []string
	warn := func(idle bool, warning string) {
		if idle {
			warnings = append(warnings, warning)
		}
	}
	warn(len(c.Encryption.Keys) == 0 && (len(c.Encryption.Origins) > 0 || c.Encryption.TokenEnv != ""),
		"encryption has no keys, so nothing is encrypted")
	unconfined := job.Unconfined(c.Commands)
	warn(len(c.ClosedPorts) > 0 && unconfined != "", "closed_ports closes nothing: "+unconfined)
	for _, port := range c.ClosedPorts {
		warn(port < 1 || port > math.MaxUint16, fmt.Sprintf("closed_ports has %d, which is not a port", port))
	}
	warn(c.ApprovalTimeout < 0, "approval_timeout is negative, so approvals never expire")
	warn(c.Git.TokenEnv != "" && os.Getenv(c.Git.TokenEnv) == "" && e.Credentials == nil,
		"git.token_env names "+c.Git.TokenEnv+", which is not set, so git has no credential")
	return warnings
}
