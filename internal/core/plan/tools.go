package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/internal/tools"
)

// The built-in tools that other parts of a run refer to.
const (
	SubmitResult   = "submit_result"
	LoadSkill      = "load_skill"
	ReadArtifact   = "read_artifact"
	ToolSearch     = "tool_search"
	Delegate       = "delegate"
	ChildResult    = "child_result"
	ChildMerge     = "child_merge"
	ReportToParent = "report_to_parent"
)

const defaultMaxTools = 64

// Spec returns what the run has pinned about one of its tools.
func (p *Plan) Spec(name string) (tools.Spec, bool) {
	i := slices.IndexFunc(p.Tools, func(s tools.Spec) bool { return s.Name == name })
	if i < 0 {
		return tools.Spec{}, false
	}
	return p.Tools[i], true
}

// Offers reports whether the run has a tool.
func (p *Plan) Offers(name string) bool {
	_, offered := p.Spec(name)
	return offered
}

// ToolNames lists the run's tools.
func (p *Plan) ToolNames() []string { return namesOf(p.Tools) }

func namesOf(specs []tools.Spec) []string {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	return names
}

// Writes reports whether any of the tools can change a workspace. A merge does not count, since
// it takes a child that writes, and a child has no tool that its parent lacks.
func Writes(specs []tools.Spec) bool {
	return slices.ContainsFunc(specs, func(s tools.Spec) bool {
		return s.InWorkspace && s.Class != agent.ClassRead && !s.Traits.Team
	})
}

// WantsNoTools reports whether the request rules out every tool.
func (p *Plan) WantsNoTools() bool {
	set := p.Request.Tools
	return set.Profile == agent.ProfileReasoning || set.Only != nil && len(set.Only) == 0
}

// ChooseTools pins those of the worker's tools that the run can use, narrowed by the request. Past
// maxTools, the operator's are deferred behind search, which is the tool that finds them.
func (p *Plan) ChooseTools(all []tools.Tool, search tools.Spec, maxTools int) error {
	usable := map[string]tools.Spec{}
	for _, tool := range all {
		if !tool.Unfit && p.canUse(tool.Spec) {
			usable[tool.Name] = tool.Spec
		}
	}
	only := p.Request.Tools.Only
	for _, name := range only {
		if _, known := usable[name]; !known {
			return Invalid("tools.only names %q; this run can have: %s", name, Choices(usable))
		}
	}
	var deferrable []string
	for _, name := range slices.Sorted(maps.Keys(usable)) {
		spec := usable[name]
		wanted := slices.Contains(only, name) || only == nil && !spec.Traits.OptIn || spec.External
		if !wanted && !spec.Traits.Own {
			continue
		}
		p.Tools = append(p.Tools, spec)
		if spec.Traits.Ambient {
			deferrable = append(deferrable, name)
		}
	}
	if len(p.Tools) > cmp.Or(maxTools, defaultMaxTools) && len(deferrable) > 0 {
		p.Deferred = deferrable
		p.Tools = append(p.Tools, search)
	}
	return nil
}

func (p *Plan) canUse(spec tools.Spec) bool {
	switch {
	case p.IsExact() && !spec.Traits.Exact:
		return false
	case spec.InWorkspace && !p.HasWorkspace():
		return false
	}
	return !p.Request.Hermetic || !spec.Traits.Ambient && !spec.Traits.Team
}

// WithUsableSchemas leaves out, with a warning, each tool whose schema is over the limits. The
// model could not be told its parameters, and its calls could not be checked.
func (p *Plan) WithUsableSchemas(listed []tools.Tool) []tools.Tool {
	return slices.DeleteFunc(listed, func(tool tools.Tool) bool {
		err := schema.CheckLimits(tool.Schema)
		if err != nil {
			p.Warn("the tool %s is left out, because its schema cannot be used: %v", tool.Name, err)
		}
		return err != nil
	})
}

// foreignNames are what other agents call our tools, where the spelling gives no clue. A model
// that was trained on those reaches for them.
var foreignNames = map[string]string{
	"bash":  "run_command",
	"shell": "run_command",
	"exec":  "run_command",
	"ls":    "list_dir",
	"cat":   "read_file",
	"view":  "read_file",
	"task":  Delegate,
}

// UnknownTool is the error for a call to a tool that the run lacks.
func (p *Plan) UnknownTool(name string) error {
	advice := suggest.Instead(name, p.ToolNames())
	if ours := foreignNames[strings.ToLower(name)]; p.Offers(ours) {
		advice = suggest.Question([]string{ours})
	}
	if len(p.Tools) == 0 {
		advice = "it has none, so answer in text"
	}
	return fmt.Errorf("there is no tool %q in this run; %s", name, advice)
}
