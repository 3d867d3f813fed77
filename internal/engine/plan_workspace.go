package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/workspace"
)

func isLocal(w *agent.Workspace) bool { return w != nil && (w.Sandbox == "" || w.Sandbox == "local") }

func within(dir, top string) bool {
	return strings.HasPrefix(dir+"/", strings.TrimSuffix(top, "/")+"/")
}

// homeHost returns the host that must plan the run: the one with its workspace.
func (r *run) homeHost(ctx context.Context) (home string, err error) {
	w := r.plan.Request.Workspace
	if !isLocal(w) {
		return r.Host, nil
	}
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		session, _ := tx.Session(r.plan.Session)
		home = cmp.Or(w.Host, session.Host, r.Host)
		switch host, known := tx.Host(home); {
		case !known:
			return invalid("there is no host %q; `reckon host list` shows them", home)
		case host.Lost != nil && w.Host != "":
			return agent.Errorf(agent.CodeHostLost, "host %s has been retired", home)
		case host.Lost != nil && home == r.Host:
			return fmt.Errorf("%w: host %s has been retired", ErrHandBack, home)
		case host.Lost != nil:
			home = r.Host
		}
		return nil
	})
	return home, err
}

func (r *run) planWorkspace(ctx context.Context) (err error) {
	p, w := r.plan, r.plan.Request.Workspace
	if w == nil {
		return nil
	}
	if w.Git != nil {
		if err := r.checkRepository(*w.Git); err != nil {
			return invalid("workspace.git: %v", err)
		}
	}
	if !isLocal(w) {
		return r.planSandbox()
	}
	if p.Host = r.Host; w.Root == "" {
		p.Root = r.dir("workspaces", p.Session)
		err = os.MkdirAll(p.Root, 0o700)
	} else {
		p.Root, err = r.allowedRoot(w.Root)
	}
	if err == nil {
		p.Writable, err = workspace.Bind(p.Root, w.Writable, w.Exact)
	}
	if err != nil {
		return invalid("workspace: %v", err)
	}
	return r.planTargets(ctx)
}

func (r *run) allowedRoot(root string) (string, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return "", err
	}
	allowed := slices.ContainsFunc(r.Config.WorkspaceRoots, func(top string) bool { return within(root, top) })
	switch info, _ := os.Stat(root); {
	case !allowed:
		return "", fmt.Errorf("%s is not under a workspace root of host %s; add one with --workspace-root", root, r.Host)
	case within(r.Config.DataDir, root) || within(root, r.Config.DataDir):
		return "", fmt.Errorf("%s overlaps the data directory %s; choose another with --workspace or --data-dir", root, r.Config.DataDir)
	case info == nil || !info.IsDir():
		return "", fmt.Errorf("%s is not a directory", root)
	}
	for _, file := range r.privateFiles() {
		dir, _ := filepath.EvalSymlinks(filepath.Dir(file))
		if target, _ := filepath.EvalSymlinks(file); within(dir, root) || within(target, root) {
			return "", fmt.Errorf("%s contains the worker's own %s, which a model must not reach; keep that file elsewhere", root, file)
		}
	}
	return root, nil
}

// unmoved refuses a workspace whose path has come to lead elsewhere since its run began, as a
// run in a directory above it could arrange.
func unmoved(root string) error {
	if now, err := filepath.EvalSymlinks(root); err == nil && now != root {
		return agent.Errorf(agent.CodeSetupFailed, "the workspace %s has been replaced by a link", root)
	}
	return nil
}

// planTargets authorizes every target before any is written.
func (r *run) planTargets(ctx context.Context) error {
	files, err := workspace.Open(r.plan.Root, r.plan.Writable)
	if err != nil {
		return invalid("workspace: %v", err)
	}
	defer files.Close()
	for i, target := range r.plan.Request.Targets {
		clean, err := workspace.Clean(r.plan.Root, target)
		if err == nil {
			err = files.Writable(ctx, clean)
		}
		if err != nil {
			return invalid("target %q: %v", target, err)
		}
		r.plan.Request.Targets[i] = clean
	}
	return nil
}

func (r *run) planSkills(ctx context.Context) error {
	p, wanted := r.plan, r.plan.Request.Skills
	var sources []prompt.SkillSource
	add := func(root, dir string) {
		if files, err := workspace.Open(root, workspace.Limits{}); err == nil {
			sources = append(sources, prompt.SkillSource{Files: r.readable(files), Dir: dir})
			context.AfterFunc(ctx, func() { _ = files.Close() })
		} else {
			p.Warnings = append(p.Warnings, "skills: "+err.Error())
		}
	}
	if !p.Request.Hermetic && (wanted == nil || len(wanted) > 0) {
		if p.Root != "" {
			add(p.Root, ".agents/skills")
		}
		for _, dir := range r.Config.Skills {
			add(dir, ".")
		}
	}
	found, warnings, err := prompt.FindSkills(ctx, sources...)
	if err != nil {
		return invalid("skills: %v", err)
	}
	p.Warnings = append(p.Warnings, warnings...)
	known := map[string]bool{}
	for _, skill := range found {
		if known[skill.Name] = true; wanted == nil || slices.Contains(wanted, skill.Name) {
			p.Skills = append(p.Skills, skill)
		}
	}
	for _, name := range wanted {
		if !known[name] {
			return invalid("there is no skill %q; this run can have: %s", name, choices(known))
		}
	}
	return nil
}
