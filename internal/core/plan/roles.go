package plan

import (
	"context"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/evidence"
)

const (
	maxDepth = 3
	maxRoles = 32
)

// Explore is the built-in role.
var Explore = agent.Role{
	Name:           "explore",
	Description:    "Answers a question about the workspace, with verified citations.",
	Instructions:   "Find out what you are asked by reading the workspace. Back each claim with a citation of the lines that show it.",
	ConcurrentSafe: true,
	OutputSchema:   evidence.Schema,
}

// Explores reports whether a role is the built-in one, and not another of the same name.
func Explores(role agent.Role) bool {
	return role.Name == Explore.Name && role.Instructions == Explore.Instructions
}

// ChooseRoles pins the roles that the run may delegate to. One from the request must be possible;
// one from the configuration is left out where it is not.
func (p *Plan) ChooseRoles(ctx context.Context, c *config.Config) error {
	declared := p.Request.Roles
	if p.Request.Hermetic {
		declared = nil
	}
	for _, role := range declared {
		if err := ctx.Err(); err != nil { // each schema may take a second to compile
			return err
		}
		if err := p.checkRole(role, c.Models); err != nil {
			return err
		}
	}
	ambient := slices.Clone(c.Roles)
	if p.Offers("read_file") {
		ambient = append(ambient, Explore)
	}
	p.Roles = slices.Clone(declared)
	for _, role := range ambient {
		_, taken := p.FindRole(role.Name)
		if taken && role.Name != Explore.Name {
			return Invalid("role %q is declared in the request and in the worker's configuration", role.Name)
		}
		if !taken && p.checkRole(role, c.Models) == nil {
			p.Roles = append(p.Roles, role)
		}
	}
	if len(declared)+len(c.Roles) > maxRoles {
		return Invalid("the request and the worker's configuration together have more than %d roles", maxRoles)
	}
	p.dropIdleTeamTools()
	if len(declared) > 0 && len(p.Roles) == 0 {
		p.Warn("the request declares roles, but the run lacks the tool delegate")
	}
	return nil
}

// dropIdleTeamTools takes away the tools and roles that the run could never use.
func (p *Plan) dropIdleTeamTools() {
	if !p.Offers(Delegate) {
		p.Roles = nil
	}
	childrenWrite := slices.ContainsFunc(p.Roles, func(role agent.Role) bool { return Writes(p.ToolsOf(role)) })
	mergesEarlier := p.InheritsWork && Writes(p.Tools)
	p.Tools = slices.DeleteFunc(p.Tools, func(s tools.Spec) bool {
		merges := s.Name == ChildMerge
		if mergesEarlier && (merges || s.Name == ChildResult) {
			return false
		}
		return s.Traits.Team && (len(p.Roles) == 0 || merges && !childrenWrite)
	})
}

func (p *Plan) checkRole(role agent.Role, models map[string]llm.Profile) error {
	for _, name := range role.Tools {
		spec, offered := p.Spec(name)
		if !offered {
			return Invalid("role %q has the tool %q, which its parent lacks", role.Name, name)
		}
		if role.ConcurrentSafe && spec.Class != agent.ClassRead {
			return Invalid("role %q is concurrent_safe, and so cannot have the tool %q", role.Name, name)
		}
	}
	if role.Timeout != nil && *role.Timeout <= 0 {
		return Invalid("role %q has a timeout that is not positive", role.Name)
	}
	if _, known := models[role.Model]; role.Model != "" && !known {
		return Invalid("role %q names the model profile %q; the worker has: %s", role.Name, role.Model, Choices(models))
	}
	if len(role.OutputSchema) > 0 {
		if _, err := schema.Compile(role.OutputSchema); err != nil {
			return Invalid("the output_schema of role %q is not a usable JSON Schema: %v", role.Name, err)
		}
	}
	if len(role.Checks) > 0 && !Writes(p.ToolsOf(role)) {
		return Invalid("role %q has checks, and so needs a workspace and a tool that changes it", role.Name)
	}
	return nil
}

// FindRole returns one of the roles that the run may delegate to.
func (p *Plan) FindRole(name string) (agent.Role, bool) {
	i := slices.IndexFunc(p.Roles, func(role agent.Role) bool { return role.Name == name })
	if i < 0 {
		return agent.Role{}, false
	}
	return p.Roles[i], true
}

// RolesWith names the roles that have all of some tools.
func (p *Plan) RolesWith(required []string) []string {
	var names []string
	for _, role := range p.Roles {
		has := namesOf(p.ToolsOf(role))
		if !slices.ContainsFunc(required, func(name string) bool { return !slices.Contains(has, name) }) {
			names = append(names, role.Name)
		}
	}
	return names
}

// ToolsOf returns the parent's tools that a child in this role gets. It adds none.
func (p *Plan) ToolsOf(role agent.Role) []tools.Spec {
	return slices.DeleteFunc(slices.Clone(p.Tools), func(s tools.Spec) bool { return !p.passesOn(s, role) })
}

func (p *Plan) passesOn(s tools.Spec, role agent.Role) bool {
	switch {
	case s.Traits.Own:
		return false
	case s.Traits.Team && (role.ConcurrentSafe || p.Depth+1 >= maxDepth):
		return false
	case role.ConcurrentSafe && s.Class != agent.ClassRead:
		return false
	case s.Name == LoadSkill && role.InheritSkills != nil && !*role.InheritSkills:
		return false
	case s.Name == LoadSkill && role.InheritSkills != nil:
		return true
	case (s.Name == LoadSkill || s.Name == ReadArtifact) && len(role.Tools) > 0:
		return true // skills have a key of their own, and any tool's result may be cut short
	case role.Tools != nil:
		return slices.Contains(role.Tools, s.Name)
	}
	return !s.Traits.MCP || role.InheritMCP
}
