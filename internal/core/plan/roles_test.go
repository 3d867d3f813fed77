package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
)

func TestRoleInheritsOnlyWhatItAsksFor(t *testing.T) {
	parent := new(Plan)
	traits := map[string]tools.Traits{"mcp__db__query": {MCP: true}, "exit_plan": {Own: true}}
	for _, name := range []string{LoadSkill, "mcp__db__query", "post", "exit_plan"} {
		parent.Tools = append(parent.Tools, tools.Spec{Definition: chat.Definition{Name: name}, Traits: traits[name]})
	}
	for want, role := range map[string]agent.Role{
		"load_skill post":                {},
		"load_skill mcp__db__query post": {InheritMCP: true},
		"post":                           {InheritSkills: new(false)},
		"load_skill":                     {Tools: []string{}, InheritSkills: new(true)},
		"load_skill mcp__db__query":      {Tools: []string{"mcp__db__query", "absent", "exit_plan"}},
		"":                               {Tools: []string{}, InheritMCP: true},
	} {
		if got := namesOf(parent.ToolsOf(role)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("the role %+v gets %q, want %q", role, got, want)
		}
	}
}
