package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/checkout"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/internal/workspace/snapshot"
	"github.com/reckon/reckon/policy"
)

// Local is the [Backend] for a directory on a worker's host: one of the operator's, or one that the
// worker makes in its data directory.
type Local struct {
	Config       *config.Config
	Host         string
	Store        *store.Store
	Vault        *snapshot.Vault
	Repositories *Repositories
	// ClosedPorts are the ports that commands may not reach even with the network on.
	ClosedPorts []int
}

// Serves implements [Backend].
func (*Local) Serves(w agent.Workspace) bool { return w.Sandbox == "" || w.Sandbox == "local" }

// Home implements [Backend]. A session stays on its host, unless that has been retired.
func (l *Local) Home(ctx context.Context, p *plan.Plan) (string, error) {
	named := p.Request.Workspace.Host
	home := l.Host
	err := l.Store.Read(ctx, func(tx *store.Tx) error {
		if session, known := tx.FindSession(p.Session); known {
			home = cmp.Or(session.Host, home)
		}
		home = cmp.Or(named, home)
		record, known := tx.FindHost(home)
		switch {
		case !known:
			return plan.Invalid("there is no host %q; `reckon host list` shows them", home)
		case record.Lost == nil:
			return nil
		case named != "":
			return agent.Errorf(agent.CodeHostLost, "host %s has been retired", home)
		case home == l.Host:
			return fmt.Errorf("%w: host %s has been retired", task.ErrHandBack, home)
		}
		home = l.Host
		return nil
	})
	return home, err
}

// Plan implements [Backend].
func (l *Local) Plan(ctx context.Context, p *plan.Plan) error {
	asked := p.Request.Workspace
	if err := CheckSessionStays(ctx, l.Store, p.Session, OnHost); err != nil {
		return err
	}
	root, err := l.root(p)
	if err != nil {
		return plan.Invalid("workspace: %v", err)
	}
	p.Host = l.Host
	p.Root = root
	p.Checkout = l.findCheckout(root, p.Request.Scope.Tenant)
	p.Writable, err = workspace.Bind(root, asked.Writable, asked.Exact)
	if err != nil {
		return plan.Invalid("workspace: %v", err)
	}
	return planTargets(ctx, p)
}

func (l *Local) root(p *plan.Plan) (string, error) {
	if asked := p.Request.Workspace.Root; asked != "" {
		return l.allowedRoot(asked, p.Request.Scope.Tenant)
	}
	managed := l.Config.Dir(config.Workspaces, p.Session)
	return managed, os.MkdirAll(managed, 0o700)
}

// findCheckout goes above a workspace only to where its request could have gone, or for a user's own
// worker to anywhere below their home. Many keep the home itself in git.
func (l *Local) findCheckout(root, tenant string) checkout.Checkout {
	home, _ := os.UserHomeDir()
	found := checkout.Find(root, func(above string) bool {
		if l.Config.Commands.Personal {
			return !workspace.Within(home, above) && !workspace.Within(above, l.Config.DataDir)
		}
		_, err := l.allowedRoot(above, tenant)
		return err == nil
	})
	if !workspace.Within(found.GitDir, root) && workspace.Within(found.GitDir, l.Config.DataDir) {
		found = checkout.Checkout{Top: found.Top}
	}
	if found.Top != "" && found.Top != root {
		found.Workspace = root
	}
	return found
}

// checkoutOf returns the repository around a run's workspace. A child's copy is no part of its parent's.
func (l *Local) checkoutOf(p *plan.Plan) checkout.Checkout {
	if workspace.Within(p.Root, l.Config.Dir(config.Copies)) {
		return checkout.Checkout{}
	}
	return p.Checkout
}

// isTenants reports whether a directory lies where a tenant may work.
func (l *Local) isTenants(root, tenant string) bool {
	own := policy.TenantLimits(l.Config.Tenants, tenant).WorkspaceRoots
	return own == nil || slices.ContainsFunc(own, func(top string) bool {
		top, err := filepath.EvalSymlinks(top)
		return err == nil && workspace.Within(root, top)
	})
}

func (l *Local) allowedRoot(root, tenant string) (string, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(root)
	switch {
	case !slices.ContainsFunc(l.Config.WorkspaceRoots, func(top string) bool { return workspace.Within(root, top) }):
		return "", fmt.Errorf("%s is not under a workspace root of host %s; add one with --workspace-root", root, l.Host)
	case !l.isTenants(root, tenant):
		return "", fmt.Errorf("%s is not under the workspace_roots of tenant %q", root, tenant)
	case workspace.Overlap(root, l.Config.DataDir):
		return "", fmt.Errorf("%s overlaps the data directory %s; choose another with --workspace or --data-dir", root, l.Config.DataDir)
	case err != nil || !info.IsDir():
		return "", fmt.Errorf("%s is not a directory", root)
	}
	for _, file := range l.Config.PrivateFiles() {
		if leadsInto(filepath.Dir(file), root) || leadsInto(file, root) {
			return "", fmt.Errorf("%s contains the worker's own %s, which a model must not reach; keep that file elsewhere", root, file)
		}
	}
	return root, nil
}

func leadsInto(name, root string) bool {
	target, err := filepath.EvalSymlinks(name)
	return err == nil && workspace.Within(target, root)
}

// planTargets authorizes every target before any is written.
func planTargets(ctx context.Context, p *plan.Plan) error {
	opened, err := workspace.Open(p.Root, p.Writable)
	if err != nil {
		return plan.Invalid("workspace: %v", err)
	}
	defer opened.Close()
	for i, target := range p.Request.Targets {
		clean, err := workspace.Clean(p.Root, target)
		if err == nil {
			err = opened.Writable(ctx, clean)
		}
		if err != nil {
			return plan.Invalid("target %q: %v", target, err)
		}
		p.Request.Targets[i] = clean
	}
	return nil
}

// Confinement implements [Backend].
func (l *Local) Confinement(*plan.Plan) Confinement {
	commands := l.Config.Commands
	return Confinement{Lacking: job.Unconfined(commands), Exposure: job.Exposure(commands), Guarantees: job.Guarantees(commands)}
}

// CheckCommands implements [Backend].
func (l *Local) CheckCommands(p *plan.Plan) error { return l.place(p).Check() }

func (l *Local) place(p *plan.Plan) job.Place {
	return job.Place{
		Dir:         l.Config.Dir(config.Jobs, p.Session),
		Root:        p.Root,
		Home:        l.Config.Dir(config.Homes, p.Session),
		Checkout:    l.checkoutOf(p),
		Read:        slices.DeleteFunc(p.WorkerSkillDirs(), func(dir string) bool { return CheckUnmoved(dir) != nil }),
		DataDir:     l.Config.DataDir,
		Writable:    p.Writable.Writable,
		Hidden:      slices.Concat(l.Config.WorkspaceRoots, l.Config.PrivateFiles()),
		ClosedPorts: l.ClosedPorts,
		Config:      l.Config.Commands,
	}
}

// Open implements [Backend].
func (l *Local) Open(_ context.Context, p *plan.Plan) (Site, error) {
	if p.Host != l.Host {
		return nil, fmt.Errorf("%w: its workspace is on host %s", task.ErrHandBack, p.Host)
	}
	if err := CheckUnmoved(p.Root); err != nil {
		return nil, err
	}
	opened, err := workspace.Open(p.Root, p.Writable)
	if err != nil {
		return nil, agent.Errorf(agent.CodeSetupFailed, "the workspace cannot be opened: %v", err)
	}
	return &directory{Local: opened, Runner: job.NewLocal(l.place(p)), backend: l, plan: p}, nil
}

// Release implements [Backend]. A directory stays until it is collected.
func (*Local) Release(context.Context, *plan.Plan) error { return nil }

// CheckUnmoved refuses a workspace whose path has come to lead elsewhere since its run began, as a
// run in a directory above it could arrange.
func CheckUnmoved(root string) error {
	if now, err := filepath.EvalSymlinks(root); err == nil && now != root {
		return agent.Errorf(agent.CodeSetupFailed, "the workspace %s has been replaced by a link", root)
	}
	return nil
}

// directory is the [Site] of [Local].
type directory struct {
	*workspace.Local
	job.Runner
	backend *Local
	plan    *plan.Plan
}

func (d *directory) ReadingOnly() job.Runner {
	if d.backend.Confinement(d.plan).Lacking != "" {
		return d.Runner
	}
	return job.NewLocal(d.backend.place(d.plan).ReadingOnly())
}

// Surroundings implements [workspace.Surrounded]. A child's copy of a repository's subdirectory has
// those of its original, although its commands do not.
func (d *directory) Surroundings() workspace.Surroundings {
	found := d.backend.checkoutOf(d.plan)
	if d.plan.Checkout.Workspace != "" {
		found = d.plan.Checkout
	}
	around := workspace.Surroundings{Top: found.Top, GitDir: found.GitDir, Original: found.Workspace}
	if d.backend.Config.Commands.Personal {
		around.UserExcludes = func() string { return job.UserExcludesFile(d.plan.Root) }
	}
	return around
}

// Checkpoint makes none of a workspace that is over the limits.
func (d *directory) Checkpoint(ctx context.Context) (string, error) {
	var id string
	err := disk.AwaitRoom(ctx, func() (err error) {
		id, err = d.backend.Vault.Take(ctx, d.plan.Root)
		return err
	})
	if errors.Is(err, snapshot.ErrTooLarge) {
		return "", nil
	}
	return id, err
}

func (d *directory) Digest(ctx context.Context) (string, error) { return d.Checkpoint(ctx) }

func (d *directory) Fill(ctx context.Context, from *gitrepo.Repo, commit string) error {
	if from == nil {
		return nil
	}
	return from.Checkout(ctx, commit, d.plan.Root)
}

func (d *directory) Patch(ctx context.Context, base string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, PatchTimeout)
	defer cancel()
	repo, err := d.backend.Repositories.Open(ctx, d.plan)
	if err != nil {
		return nil, err
	}
	return repo.Patch(ctx, base, d.plan.Root)
}
