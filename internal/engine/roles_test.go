package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
)

func TestRoleInheritsOnlyWhatItAsksFor(t *testing.T) {
	parent := new(plan)
	for _, name := range []string{loadSkill, "mcp__db__query", "post", exitPlan} {
		parent.Tools = append(parent.Tools, tools.Spec{Definition: chat.Definition{Name: name}})
	}
	for want, role := range map[string]agent.Role{
		"load_skill post":                {},
		"load_skill mcp__db__query post": {InheritMCP: true},
		"post":                           {InheritSkills: new(false)},
		"mcp__db__query":                 {Tools: []string{"mcp__db__query", "absent", exitPlan}},
		"":                               {Tools: []string{}, InheritMCP: true},
	} {
		if got := (&plan{Tools: parent.toolsOf(role)}).toolNames(); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("the role %+v gets %q, want %q", role, got, want)
		}
	}
}
