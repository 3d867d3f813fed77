// Package skills finds a run's skills, in its workspace and in the worker's directories, and gives the
// run their instructions and their files.
package skills

import (
	"context"
	"errors"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// workspaceDirs are where a workspace keeps its skills. Of two with one name, the earlier wins.
var workspaceDirs = []string{".agents/skills", ".claude/skills"}

// Finder finds the skills of one worker's runs.
type Finder struct{ Config *config.Config }

// Plan notes a run's skills in its plan. A clone or a sandbox has no files yet, so its plan is only
// marked for [Finder.Complete].
func (f Finder) Plan(ctx context.Context, r *run.Run) error {
	p := r.Plan
	wanted := p.Request.Skills
	if p.Request.Hermetic || wanted != nil && len(wanted) == 0 {
		return choose(p, nil)
	}
	if p.Sandbox != "" || p.Git() != nil {
		p.AwaitsSkills = true
		return nil
	}
	return f.find(ctx, r, p)
}

// Complete returns the run's plan with the skills that it awaits. The workspace must have its files.
func (f Finder) Complete(ctx context.Context, r *run.Run) (*plan.Plan, error) {
	p, err := r.Plan.Clone()
	if err != nil {
		return nil, err
	}
	p.AwaitsSkills = false
	if p.Offers(plan.LoadSkill) {
		if err := f.find(ctx, r, p); err != nil {
			return nil, err
		}
	}
	if len(p.Skills) == 0 {
		p.Tools = slices.DeleteFunc(p.Tools, func(s tools.Spec) bool { return s.Name == plan.LoadSkill })
	}
	p.WriteSystemPrompt()
	return p, nil
}

func (f Finder) find(ctx context.Context, r *run.Run, p *plan.Plan) error {
	var sources []prompt.SkillSource
	if p.HasWorkspace() {
		opened, err := openWorkspace(ctx, r)
		if err != nil {
			return err
		}
		defer opened.Close()
		for _, dir := range workspaceDirs {
			sources = append(sources, prompt.SkillSource{Files: r.Readable(opened), Dir: dir, IsWorkspace: true})
		}
	}
	own := &workerDirs{config: f.Config}
	defer own.close()

	found, warnings, err := prompt.FindSkills(ctx, slices.Concat(sources, own.sources(p))...)
	if errors.Is(err, remote.ErrUnreachable) || errors.Is(err, agent.ErrSandboxNotFound) {
		return err
	}
	if err != nil {
		return plan.Invalid("skills: %v", err)
	}
	p.Warnings = append(p.Warnings, warnings...)
	return choose(p, own.dropPrivate(p, found))
}

type openFiles interface {
	workspace.Files
	Close() error
}

// openWorkspace opens a local one without its limits, so that an exact workspace has skills too.
func openWorkspace(ctx context.Context, r *run.Run) (openFiles, error) {
	if r.Plan.Root == "" {
		return r.OpenSite(ctx)
	}
	opened, err := workspace.Open(r.Plan.Root, workspace.Limits{})
	if err != nil {
		return nil, plan.Invalid("skills: %v", err)
	}
	return opened, nil
}

func choose(p *plan.Plan, found []prompt.Skill) error {
	wanted := p.Request.Skills
	known := map[string]bool{}
	for _, skill := range found {
		known[skill.Name] = true
		if wanted == nil && !skill.Manual || slices.Contains(wanted, skill.Name) {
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
