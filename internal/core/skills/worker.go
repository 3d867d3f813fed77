package skills

import (
	"path/filepath"
	"slices"

	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/workspace"
)

// workerDirs is the worker's directories of skills, opened for one search.
type workerDirs struct {
	config *config.Config
	opened []*workspace.Local
}

func (w *workerDirs) sources(p *plan.Plan) []prompt.SkillSource {
	var sources []prompt.SkillSource
	for _, dir := range w.config.Skills {
		files, err := w.open(w.followWithinRoot(dir))
		if err != nil {
			p.Warn("skills: %v", err)
			continue
		}
		sources = append(sources, prompt.SkillSource{Files: files, Dir: ".", Follow: w.open})
	}
	return sources
}

// followWithinRoot returns where a configured directory leads, if its links lie in one workspace root
// and lead to a place in it, as in a checkout. It returns any other directory as it is.
func (w *workerDirs) followWithinRoot(dir string) string {
	for _, root := range w.config.WorkspaceRoots {
		others := slices.DeleteFunc(w.config.WrittenByRuns(), func(top string) bool { return top == root })
		target, err := resolveTrusted(dir, others)
		if err == nil && liesIn(target, []string{root}) && !liesIn(target, []string{w.config.DataDir}) {
			return target
		}
	}
	return dir
}

// open follows only links that no model can have made, since runs may read what lies behind them.
func (w *workerDirs) open(dir string) (workspace.Files, error) {
	dir, err := resolveTrusted(dir, w.config.WrittenByRuns())
	if err != nil {
		return nil, err
	}
	opened, err := openDir(dir)
	if err != nil {
		return nil, err
	}
	w.opened = append(w.opened, opened)
	return opened, nil
}

// dropPrivate leaves out a skill whose directory, which runs may read, has the worker's own files in it.
func (w *workerDirs) dropPrivate(p *plan.Plan, found []prompt.Skill) []prompt.Skill {
	private := slices.Concat(w.config.PrivateFiles(), []string{w.config.DataDir})
	return slices.DeleteFunc(found, func(skill prompt.Skill) bool {
		for _, name := range private {
			if name, err := resolve(name); err == nil && filepath.IsAbs(skill.Dir) && workspace.Within(name, skill.Dir) {
				p.Warn("%s: skipped: it contains the worker's own %s", skill.Dir, name)
				return true
			}
		}
		return false
	})
}

func (w *workerDirs) close() {
	for _, dir := range w.opened {
		_ = dir.Close() // it was only read
	}
}
