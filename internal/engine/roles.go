package engine

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/evidence"
)

// Bounds on a tree of agents.
const (
	maxDepth        = 3
	maxLiveChildren = 8
	maxChildren     = 256
	maxRoles        = 32
)

var explore = agent.Role{
	Name:           "explore",
	Description:    "Answers a question about the workspace, with verified citations.",
	Instructions:   "Find out what you are asked by reading the workspace. Back each claim with a citation of the lines that show it.",
	ConcurrentSafe: true,
	OutputSchema:   evidence.Schema,
}

// planRoles pins the roles that the run may delegate to. One from the request must be possible;
// one from the configuration is left out where it is not.
func (r *run) planRoles(ctx context.Context) error {
	p, declared := r.plan, r.plan.Request.Roles
	if p.Request.Hermetic {
		declared = nil
	}
	for _, role := range declared {
		if err := ctx.Err(); err != nil { // each schema may take a second to compile
			return err
		}
		if err := r.checkRole(role); err != nil {
			return err
		}
	}
	ambient := slices.Clone(r.Config.Roles)
	if _, reads := p.spec("read_file"); reads {
		ambient = append(ambient, explore)
	}
	p.Roles = slices.Clone(declared)
	for _, role := range ambient {
		_, taken := p.role(role.Name)
		if taken && role.Name != explore.Name {
			return invalid("role %q is declared in the request and in the worker's configuration", role.Name)
		} else if !taken && r.checkRole(role) == nil {
			p.Roles = append(p.Roles, role)
		}
	}
	if len(declared)+len(r.Config.Roles) > maxRoles {
		return invalid("the request and the worker's configuration together have more than %d roles", maxRoles)
	}
	if p.dropIdleTeamTools(); len(declared) > 0 && len(p.Roles) == 0 {
		p.Warnings = append(p.Warnings, "the request declares roles, but the run lacks the tool delegate")
	}
	return nil
}

// dropIdleTeamTools takes away the tools and roles that the run could never use.
func (p *plan) dropIdleTeamTools() {
	if _, delegates := p.spec(delegate); !delegates {
		p.Roles = nil
	}
	merges := slices.ContainsFunc(p.Roles, func(role agent.Role) bool { return writes(p.toolsOf(role)) })
	p.Tools = slices.DeleteFunc(p.Tools, func(s tools.Spec) bool {
		return len(p.Roles) == 0 && slices.Contains(teamTools, s.Name) || s.Name == childMerge && !merges
	})
}

// explores reports whether a role is the built-in one, and not another of the same name.
func explores(role agent.Role) bool {
	return role.Name == explore.Name && role.Instructions == explore.Instructions
}

func (r *run) checkRole(role agent.Role) error {
	for _, name := range role.Tools {
		spec, offered := r.plan.spec(name)
		if !offered {
			return invalid("role %q has the tool %q, which its parent lacks", role.Name, name)
		}
		if role.ConcurrentSafe && spec.Class != agent.ClassRead {
			return invalid("role %q is concurrent_safe, and so cannot have the tool %q", role.Name, name)
		}
	}
	if role.Timeout != nil && *role.Timeout <= 0 {
		return invalid("role %q has a timeout that is not positive", role.Name)
	}
	if _, known := r.models[role.Model]; role.Model != "" && !known {
		return invalid("role %q names the model profile %q; the worker has: %s", role.Name, role.Model, choices(r.models))
	}
	if _, err := schema.Compile(role.OutputSchema); len(role.OutputSchema) > 0 && err != nil {
		return invalid("the output_schema of role %q is not a usable JSON Schema: %v", role.Name, err)
	}
	if r.plan.Sandbox != "" && writes(r.plan.toolsOf(role)) {
		return agent.Errorf(agent.CodeUnenforceable, "role %q writes or runs commands, and a remote sandbox cannot give it a copy of the workspace", role.Name)
	}
	return nil
}

func (p *plan) role(name string) (agent.Role, bool) {
	if i := slices.IndexFunc(p.Roles, func(role agent.Role) bool { return role.Name == name }); i >= 0 {
		return p.Roles[i], true
	}
	return agent.Role{}, false
}

// toolsOf returns the parent's tools that a child in this role gets. It adds none.
func (p *plan) toolsOf(role agent.Role) []tools.Spec {
	return slices.DeleteFunc(slices.Clone(p.Tools), func(s tools.Spec) bool {
		switch {
		case s.Name == submitResult, s.Name == exitPlan, s.Name == toolSearch, s.Name == reportToParent:
			return true
		case slices.Contains(teamTools, s.Name) && (role.ConcurrentSafe || p.Depth+1 >= maxDepth):
			return true
		case role.ConcurrentSafe && s.Class != agent.ClassRead, s.Name == loadSkill && role.InheritSkills != nil && !*role.InheritSkills:
			return true
		case role.Tools != nil:
			return !slices.Contains(role.Tools, s.Name)
		}
		return strings.HasPrefix(s.Name, mcpPrefix) && !role.InheritMCP
	})
}

// writes reports whether any of the tools can change a workspace. A merge does not count, since
// it takes a child that writes, and a child has no tool that its parent lacks.
func writes(specs []tools.Spec) bool {
	return slices.ContainsFunc(specs, func(s tools.Spec) bool {
		return s.InWorkspace && s.Class != agent.ClassRead && !slices.Contains(teamTools, s.Name)
	})
}

// delegatesConcurrently reports whether a call to delegate names a read-only role.
func (p *plan) delegatesConcurrently(arguments string) bool {
	var in delegation
	_ = json.Unmarshal([]byte(arguments), &in)
	role, _ := p.role(in.Role)
	return role.ConcurrentSafe
}
