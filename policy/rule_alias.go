package policy

import (
	"slices"
	"strings"
)

// Alias is Claude Code's name for some of reckon's tools. People bring their rules and hooks
// from there, so a name whose meaning is certain works here too.
type Alias struct {
	Name  string
	Tools []string
	// SameInput is set if a hook that was written for Name can read the tools' arguments, once
	// it is given their path as file_path.
	SameInput bool
	// alsoRuled are the further tools to which Claude Code applies a rule of this name.
	alsoRuled []string
}

var aliases = []Alias{
	{Name: "Bash", Tools: []string{shellTool}, SameInput: true},
	{Name: "Read", Tools: []string{readTool}, SameInput: true, alsoRuled: []string{"grep", "glob", "list_dir"}},
	{Name: "Write", Tools: []string{writeTool}, SameInput: true},
	{Name: "Edit", Tools: editingTools, SameInput: true, alsoRuled: []string{writeTool}},
	{Name: "MultiEdit", Tools: []string{"multi_edit"}, SameInput: true},
	{Name: "Grep", Tools: []string{"grep"}, SameInput: true},
	{Name: "Glob", Tools: []string{"glob"}, SameInput: true},
	{Name: "LS", Tools: []string{"list_dir"}, SameInput: true},
	{Name: "WebSearch", Tools: []string{"web_search"}, SameInput: true},
	{Name: "TodoWrite", Tools: []string{"todo_write"}, SameInput: true},
	{Name: "ExitPlanMode", Tools: []string{"exit_plan"}, SameInput: true},
	{Name: "Agent", Tools: []string{delegateTool}},
	{Name: "Task", Tools: []string{delegateTool}},
	{Name: "Skill", Tools: []string{"load_skill"}},
	{Name: "AskUserQuestion", Tools: []string{"ask_user"}},
}

// Aliases returns the names that stand for reckon's tools.
func Aliases() []Alias { return slices.Clone(aliases) }

// standsFor reports whether a rule that names alias speaks of tool.
func standsFor(alias, tool string) bool {
	return slices.ContainsFunc(aliases, func(a Alias) bool {
		return a.Name == alias && (slices.Contains(a.Tools, tool) || slices.Contains(a.alsoRuled, tool))
	})
}

// nativePattern translates the pattern of a rule that names an alias. Agent(Explore) names a
// role, and the built-in one is spelled in lower case here.
func nativePattern(alias, pattern string) string {
	if pattern == "" || !standsFor(alias, delegateTool) {
		return pattern
	}
	if strings.EqualFold(pattern, "explore") {
		pattern = "explore"
	}
	return "role=" + pattern
}
