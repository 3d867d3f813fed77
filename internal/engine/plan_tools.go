package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

const runCommand = "run_command"

var (
	exactTools   = []string{"read_file", "list_dir", "write_file", "edit_file", "edit_file_hashed"}
	commandTools = []string{runCommand, "run_python"}
	teamTools    = []string{delegate, childResult, childControl, childMerge}
)

// planTools pins the run's tools: those that the worker has and the run can use, narrowed by
// the request.
func (r *run) planTools(ctx context.Context) error {
	p, set := r.plan, r.plan.Request.Tools
	if set.Profile == agent.ProfileReasoning || set.Only != nil && len(set.Only) == 0 {
		p.Skills = nil
		r.warnOfIdleGuards(nil)
		return r.planRoles(ctx)
	}
	served, err := r.servedTools(ctx)
	if err != nil {
		return err
	}
	r.warnOfIdleGuards(served)
	available := r.availableTools(served)
	for _, name := range set.Only {
		if _, known := available[name]; !known {
			return invalid("tools.only names %q; this run can have: %s", name, choices(available))
		}
	}
	var deferrable []string
	for _, name := range slices.Sorted(maps.Keys(available)) {
		tool := available[name]
		if slices.Contains(set.Only, name) || set.Only == nil && !tool.optIn || name == submitResult || name == exitPlan {
			p.Tools = append(p.Tools, tool.Spec)
			if tool.ambient {
				deferrable = append(deferrable, name)
			}
		}
	}
	if len(p.Tools) > cmp.Or(r.Config.MaxTools, 64) && len(deferrable) > 0 {
		p.Deferred, p.Tools = deferrable, append(p.Tools, runTools[toolSearch](r).Spec)
	}
	if _, offered := p.spec(loadSkill); !offered {
		p.Skills = nil
	}
	return r.planRoles(ctx)
}

// servedTools asks the MCP servers for their tools, unless the run can have none of them.
func (r *run) servedTools(ctx context.Context) ([]tools.Tool, error) {
	request := r.plan.Request
	fromMCP := func(name string) bool { return strings.HasPrefix(name, mcpPrefix) }
	if request.Hermetic || request.Tools.Only != nil && !slices.ContainsFunc(request.Tools.Only, fromMCP) {
		return nil, nil
	}
	listed, err := r.mcp.Tools(ctx, request.Scope)
	if err != nil {
		return nil, agent.Errorf(agent.CodeToolUnavailable, "%v", err)
	}
	return r.plan.withUsableSchemas(listed), nil
}

func (r *run) availableTools(served []tools.Tool) map[string]entry {
	p, request := r.plan, r.plan.Request
	available := maps.Clone(r.catalog)
	for name, build := range runTools {
		available[name] = build(r)
	}
	for _, tool := range served {
		available[tool.Name] = entry{Tool: tool, ambient: true}
	}
	exact := request.Workspace != nil && request.Workspace.Exact
	maps.DeleteFunc(available, func(name string, tool entry) bool {
		switch name {
		case submitResult:
			return len(request.OutputSchema) == 0 || exact
		case exitPlan:
			return !request.Tools.Plan || exact
		case loadSkill:
			return len(p.Skills) == 0
		case delegate, childResult, childControl:
			return request.Hermetic
		case toolSearch, reportToParent:
			return true // added where they are needed
		case childMerge:
			return request.Hermetic || p.Root == ""
		}
		return exact && !slices.Contains(exactTools, name) ||
			tool.InWorkspace && !p.hasWorkspace() ||
			request.Hermetic && tool.ambient
	})
	return available
}

func (p *plan) runsCommands() bool {
	offered := slices.ContainsFunc(p.Tools, func(s tools.Spec) bool { return slices.Contains(commandTools, s.Name) })
	return offered || p.scripted()
}

// scripted reports whether the request itself names commands to run.
func (p *plan) scripted() bool {
	return p.hasWorkspace() && len(p.Request.Checks)+len(p.Request.Workspace.Setup) > 0
}

// mutates reports whether the run may change its workspace.
func (p *plan) mutates() bool {
	if writable := p.Writable.Writable; writable != nil && len(writable) == 0 {
		return false
	}
	return p.scripted() || len(p.Request.Targets) > 0 || writes(p.Tools)
}

// planAuthority refuses limits that could not be enforced, rather than pretend.
func (r *run) planAuthority(context.Context) error {
	p, request := r.plan, r.plan.Request
	if err := policy.CheckRules(policy.Rules{Ask: request.Tools.Ask, Deny: request.Tools.Deny}); err != nil {
		return invalid("tools: %v", err)
	}
	unconfined := job.Unconfined(r.Config.Commands)
	if p.Sandbox != "" {
		unconfined = "a remote sandbox does not restrict what they write"
	}
	if p.Root != "" && p.runsCommands() && (unconfined == "" || p.Writable.Writable == nil) {
		if err := r.place().Check(); err != nil {
			return agent.Errorf(agent.CodeUnenforceable, "%v", err)
		}
	}
	if reason := r.unconfined(); reason != "" && p.runsCommands() {
		p.Warnings = append(p.Warnings, "commands cannot be confined here ("+reason+"), so each needs approval unless commands.confine is false")
	}
	for _, target := range request.Targets {
		call := policy.Call{Tool: "write_file", Class: agent.ClassEffect, Arguments: mustJSON(fill{Path: target}), Paths: []string{target}}
		authority := policy.Authority{Tools: []string{call.Tool}, Rules: r.rules()}
		if judged := policy.Authorize(authority, call); judged.Permit == policy.Deny {
			return invalid("target %q: %s", target, judged.Reason)
		}
	}
	if err := r.planPush(); err != nil {
		return err
	}
	if p.Writable.Writable == nil {
		return nil
	}
	if unconfined != "" && p.runsCommands() {
		return agent.Errorf(agent.CodeUnenforceable, "workspace.writable cannot bind commands: %s; leave them out with tools.only", unconfined)
	}
	for _, spec := range p.Tools {
		if (r.catalog[spec.Name].ambient || strings.HasPrefix(spec.Name, mcpPrefix)) && spec.Class != agent.ClassRead {
			return agent.Errorf(agent.CodeUnenforceable, "workspace.writable cannot bind the tool %s; leave it out with tools.only, or set hermetic", spec.Name)
		}
	}
	return nil
}
