package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/internal/workspace/remote"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

// guideBudget is how many bytes of AGENTS.md one call may bring into the context, and maxGuides
// how many such files a session reads.
const (
	guideBudget = 32 << 10
	maxGuides   = 32
)

// site is a run's workspace, opened.
type site struct {
	files workspace.Files
	jobs  job.Runner
	// remote is nil for a workspace on this host.
	remote *remote.Workspace
	close  func()
}

func (r *run) openSite(ctx context.Context) (site, error) {
	if r.plan.Sandbox != "" {
		w, err := r.enterSandbox(ctx)
		return site{w, w, w, func() {}}, err
	}
	if r.plan.Host != r.Host {
		return site{}, fmt.Errorf("%w: its workspace is on host %s", ErrHandBack, r.plan.Host)
	}
	if err := unmoved(r.plan.Root); err != nil {
		return site{}, err
	}
	local, err := workspace.Open(r.plan.Root, r.plan.Writable)
	if err != nil {
		return site{}, agent.Errorf(agent.CodeSetupFailed, "the workspace cannot be opened: %v", err)
	}
	return site{files: local, jobs: job.NewLocal(r.place()), close: func() { _ = local.Close() }}, nil
}

// atSite opens the workspace for the length of one function.
func (r *run) atSite(ctx context.Context, do func(site) error) error {
	opened, err := r.openSite(ctx)
	if err != nil {
		return err
	}
	defer opened.close()
	return do(opened)
}

func (r *run) place() job.Place {
	hidden := slices.Concat(r.Config.WorkspaceRoots, r.privateFiles())
	return job.Place{
		Dir: r.dir("jobs", r.plan.Session), Root: r.plan.Root, Home: r.dir("homes", r.plan.Session), DataDir: r.Config.DataDir,
		Writable: r.plan.Writable.Writable, Hidden: hidden, ClosedPorts: r.ClosedPorts, Config: r.Config.Commands,
	}
}

// privateFiles are the worker's own that may lie outside its data directory.
func (e *Engine) privateFiles() (files []string) {
	if e.Config.File != "" {
		files = append(files, e.Config.File)
	}
	if !strings.Contains(e.Config.Store, "://") {
		files = append(files, e.Config.Store)
	}
	return files
}

// unconfined says why the run's commands cannot be confined, unless the operator accepts that.
func (r *run) unconfined() string {
	if confine := r.Config.Commands.Confine; r.plan.Root == "" || confine != nil && !*confine {
		return ""
	}
	return job.Unconfined(r.Config.Commands)
}

// checkpoint records a local workspace. One that is over the limits has no checkpoints.
func (r *run) checkpoint(ctx context.Context) (string, error) {
	if r.plan.Root == "" {
		return "", nil
	}
	var id string
	err := disk.AwaitRoom(ctx, func() (err error) {
		id, err = r.vault.Take(ctx, r.plan.Root)
		return err
	})
	if errors.Is(err, snapshot.ErrTooLarge) {
		return "", nil
	}
	return id, err
}

func (r *run) showLocalGuides(ctx context.Context) error {
	if r.plan.Host != r.Host {
		return nil // a child's preflight can run anywhere; its first call in the workspace makes up for it
	}
	return r.atSite(ctx, func(s site) error {
		_, session, err := r.record(ctx)
		if err != nil {
			return err
		}
		return r.showGuides(ctx, s, session, nil)
	})
}

// showGuides tells the model of the AGENTS.md files that govern paths, and that it has not seen.
func (r *run) showGuides(ctx context.Context, at site, session store.Session, paths []string) error {
	if r.plan.Request.Hermetic || len(session.Guides) >= maxGuides {
		return nil
	}
	known := func(file string) bool { return slices.Contains(session.Guides, file) }
	budget := min(guideBudget, r.window().Size/2) // about an eighth of a small window
	// A guide that cannot be read is no reason to fail a call that has succeeded.
	guides, _ := prompt.Guides(ctx, r.readable(at.files), paths, known, budget)
	if len(guides) == 0 {
		return nil
	}
	return r.change(ctx, func(s *state) error {
		for _, guide := range guides {
			if !slices.Contains(s.session.Guides, guide.Path) {
				s.session.Guides = append(s.session.Guides, guide.Path)
				s.Tell(r.key, fmt.Sprint("guide ", s.run.Compacted, guide.Path), chat.Message{Role: chat.User, Text: r.Redact(guide.Text)})
			}
		}
		return nil
	})
}
