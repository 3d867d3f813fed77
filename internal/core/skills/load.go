package skills

import (
	"context"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// maxTextFile bounds a file that load_skill reads.
const maxTextFile = 1 << 20

type nameInput struct {
	Name string `json:"name"`
}

// fileInput is for a run with no workspace, which has no other tool that reads files.
type fileInput struct {
	Name string `json:"name"`
	File string `json:"file,omitempty" jsonschema:"a file of the skill's to read instead"`
}

// Tool returns load_skill.
func Tool(r *run.Run) tools.Tool {
	const description = "Load a skill's instructions."
	tool := catalog.Inward(plan.LoadSkill, description, func(ctx context.Context, _ tools.Call, in fileInput) (tools.Result, error) {
		skill, err := named(r.Plan, in.Name)
		if err != nil {
			return tools.Result{}, err
		}
		if in.File != "" {
			return readFile(ctx, r, skill, in.File)
		}
		return load(ctx, r, skill)
	})
	if r.Plan.HasWorkspace() {
		tool.Definition = tools.Define[nameInput](plan.LoadSkill, description)
	}
	tool.Traits.Exact = true
	tool.Unfit = len(r.Plan.Skills) == 0 && !r.Plan.AwaitsSkills
	return tool
}

func named(p *plan.Plan, name string) (prompt.Skill, error) {
	var names []string
	for _, skill := range p.Skills {
		if strings.EqualFold(skill.Name, name) {
			return skill, nil
		}
		names = append(names, skill.Name)
	}
	return prompt.Skill{}, fmt.Errorf("there is no skill %.200q in this run; %s", name, suggest.Instead(name, names))
}

func load(ctx context.Context, r *run.Run, skill prompt.Skill) (tools.Result, error) {
	var dir, note string
	switch {
	case r.Plan.Sandbox != "":
		var leftOut int
		err := r.AtSite(ctx, func(at site.Site) (err error) {
			dir, leftOut, err = placeInSandbox(ctx, r, at, skill)
			return err
		})
		if ctx.Err() != nil {
			return tools.Result{}, ctx.Err()
		}
		if leftOut > 0 {
			note = fmt.Sprintf("\n%d of its files were not copied there: credentials, links that lead outside it, or files that a permission rule withholds.", leftOut)
		}
		if err != nil { // the instructions may be of use by themselves
			dir = skill.Dir
			note = fmt.Sprintf("\nThe skill's files are not available in the sandbox: %v", err)
		}
	case r.Plan.Root == "":
	case path.IsAbs(skill.Dir):
		dir = skill.Dir
	default:
		dir = path.Join(r.Plan.Root, skill.Dir)
	}
	return tools.Result{Text: prompt.LoadedSkill(skill, dir) + note, Keep: true, Whole: true}, nil
}

func readFile(ctx context.Context, r *run.Run, skill prompt.Skill, file string) (tools.Result, error) {
	dir, err := openDir(skill.Dir)
	if err != nil {
		return tools.Result{}, err
	}
	defer dir.Close()
	files := r.Readable(dir)
	name, err := workspace.Clean(skill.Dir, file)
	if err == nil {
		name, err = files.Resolve(ctx, name)
	}
	if err != nil {
		return tools.Result{}, err
	}
	if policy.IsCredential(name) {
		return tools.Result{}, fmt.Errorf("%s is a credential file", file)
	}
	content, err := workspace.ReadFile(ctx, files, name, maxTextFile)
	if err != nil {
		return tools.Result{}, err
	}
	if !utf8.Valid(content) {
		return tools.Result{}, fmt.Errorf("%s is not text", file)
	}
	return tools.Result{Text: string(content)}, nil
}
