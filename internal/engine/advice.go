package engine

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/policy"
)

// foreignNames are what other agents call our tools, where the spelling gives no clue. A model
// that was trained on those reaches for them.
var foreignNames = map[string]string{
	"bash":  "run_command",
	"shell": "run_command",
	"exec":  "run_command",
	"ls":    "list_dir",
	"cat":   "read_file",
	"view":  "read_file",
	"task":  delegate,
}

func (p *plan) offers(tool string) bool {
	_, offered := p.spec(tool)
	return offered
}

// unknownTool is the error for a call to a tool that the run lacks.
func (p *plan) unknownTool(name string) error {
	advice := suggest.Instead(name, p.toolNames())
	if ours := foreignNames[strings.ToLower(name)]; p.offers(ours) {
		advice = suggest.Question([]string{ours})
	}
	if len(p.Tools) == 0 {
		advice = "it has none, so answer in text"
	}
	return fmt.Errorf("there is no tool %q in this run; %s", name, advice)
}

// mayName reports whether an error may mention a file that the model did not ask for. It may only
// if no rule would stop, or ask about, reading the file or finding it.
func (r *run) mayName(name string) bool {
	for _, tool := range []string{"read_file", "list_dir", "glob"} {
		authority := policy.Authority{Tools: []string{tool}, Rules: r.rules()}
		call := policy.Call{Tool: tool, Class: agent.ClassRead, Arguments: mustJSON(fill{Path: name}), Paths: []string{name, path.Dir(name)}}
		if policy.Authorize(authority, call).Permit != policy.Allow {
			return false
		}
	}
	return true
}

func (r *run) runningJobs(ctx context.Context) ([]string, error) {
	jobs, err := store.Get(ctx, r.Store, func(tx *store.Tx) []store.Job { return tx.RunningJobs(r.plan.Session) })
	var ids []string
	for _, j := range jobs {
		if j.RunKey == r.key {
			ids = append(ids, j.ID)
		}
	}
	return ids, err
}

// unknownChild is the error for an id that none of a run's children has.
func unknownChild(id string, children []store.Child) error {
	if len(children) == 0 {
		return fmt.Errorf("this run has no child %.200q, nor any other; delegate starts one", id)
	}
	ids := make([]string, len(children))
	for i, child := range children {
		ids[i] = child.ID
	}
	return fmt.Errorf("this run has no child %.200q; it has: %s", id, suggest.List(ids))
}

// unknownSkill is the error for a name that none of the run's skills has.
func (p *plan) unknownSkill(name string) error {
	names := make([]string, len(p.Skills))
	for i, skill := range p.Skills {
		names[i] = skill.Name
	}
	return fmt.Errorf("there is no skill %.200q in this run; %s", name, suggest.Instead(name, names))
}
