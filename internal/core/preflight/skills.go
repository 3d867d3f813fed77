package preflight

import (
	"context"
	"slices"

	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/workspace"
)

func (pl *Planner) planSkills(ctx context.Context, r *run.Run) error {
	p := r.Plan
	wanted := p.Request.Skills
	var dirs []string
	if !p.Request.Hermetic && (wanted == nil || len(wanted) > 0) {
		dirs = pl.Config.Skills
		if p.Root != "" {
			dirs = slices.Concat([]string{p.Root}, dirs)
		}
	}
	var sources []prompt.SkillSource
	for i, dir := range dirs {
		opened, err := workspace.Open(dir, workspace.Limits{})
		if err != nil {
			p.Warn("skills: %v", err)
			continue
		}
		defer opened.Close()
		source := prompt.SkillSource{Files: opened, Dir: "."}
		if dir == p.Root {
			source.Files = r.Readable(opened) // rules speak only of the workspace
		}
		if i == 0 && p.Root != "" {
			source.Dir = ".agents/skills"
		}
		sources = append(sources, source)
	}
	found, warnings, err := prompt.FindSkills(ctx, sources...)
	if err != nil {
		return plan.Invalid("skills: %v", err)
	}
	p.Warnings = append(p.Warnings, warnings...)
	return chooseSkills(p, found)
}

func chooseSkills(p *plan.Plan, found []prompt.Skill) error {
	wanted := p.Request.Skills
	known := map[string]bool{}
	for _, skill := range found {
		known[skill.Name] = true
		if wanted == nil || slices.Contains(wanted, skill.Name) {
			p.Skills = append(p.Skills, skill)
		}
	}
	for _, name := range wanted {
		if !known[name] {
			return plan.Invalid("there is no skill %q; this run can have: %s", name, plan.Choices(known))
		}
	}
	return nil
}
