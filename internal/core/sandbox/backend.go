package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// reachPatience is how long a sandbox may stay silent before the run gives up on it.
const reachPatience = 20 * time.Second

// Serves implements [site.Backend]. It takes any name, so it must be added last. [Manager.Plan] refuses
// a name that no provider has.
func (*Manager) Serves(w agent.Workspace) bool { return w.Sandbox != "" }

// Home implements [site.Backend]. Any worker can reach a sandbox.
func (m *Manager) Home(ctx context.Context, p *plan.Plan) (string, error) {
	return "", site.CheckSessionStays(ctx, m.Store, p.Session, site.InSandbox)
}

// Plan implements [site.Backend].
func (m *Manager) Plan(_ context.Context, p *plan.Plan) error {
	asked := p.Request.Workspace
	if _, err := m.Providers.find(asked.Sandbox); err != nil {
		return plan.Invalid("workspace.sandbox: %v", err)
	}
	if asked.Root != "" || asked.Host != "" || asked.Exact {
		return agent.Errorf(agent.CodeUnenforceable, "workspace.root, host and exact do not apply to a remote sandbox")
	}
	p.Sandbox = p.Session
	p.Writable.Writable = slices.Clone(asked.Writable)
	for i, name := range asked.Writable {
		if name == "" {
			return plan.Invalid("workspace.writable: %q: the path is empty", name)
		}
		clean, err := workspace.Clean("/", name)
		if err != nil || path.IsAbs(name) {
			return plan.Invalid("workspace.writable: %q must be a relative path inside the workspace", name)
		}
		if strings.HasSuffix(name, "/") || clean == "." {
			clean += "/"
		}
		p.Writable.Writable[i] = clean
	}
	for i, name := range p.Request.Targets {
		clean, err := workspace.Clean("/", name)
		if err != nil || path.IsAbs(name) || !p.Writable.Allows(clean) {
			return plan.Invalid("target %q must be a writable, relative path inside the workspace", name)
		}
		p.Request.Targets[i] = clean
	}
	return nil
}

// Confinement implements [site.Backend]. Whether a write-set can bind commands shows only once there
// is a sandbox, so [Manager.Open] refuses a run where it cannot.
func (*Manager) Confinement(*plan.Plan) site.Confinement {
	return site.Confinement{Lacking: "a remote sandbox does not restrict what they write", HoldsToWriteSet: true}
}

// CheckCommands implements [site.Backend].
func (*Manager) CheckCommands(*plan.Plan) error { return nil }

// Release implements [site.Backend]. A child leaves its parent's sandbox alone.
func (m *Manager) Release(ctx context.Context, p *plan.Plan) error {
	if p.Sandbox != p.Session {
		return nil
	}
	return m.StandIn(ctx, p.Sandbox)
}

// Open implements [site.Backend]. It resumes a sandbox that was paused.
func (m *Manager) Open(ctx context.Context, p *plan.Plan) (site.Site, error) {
	opened, err := m.open(ctx, p)
	if err != nil {
		return nil, err
	}
	if p.Parent == "" && p.Writable.Writable != nil && p.RunsCommands() {
		err = opened.CheckConfinement(ctx)
	}
	if errors.Is(err, remote.ErrCannotConfine) {
		return nil, agent.Errorf(agent.CodeUnenforceable, "workspace.writable cannot bind commands: %v; leave them out with tools.only", err)
	}
	if err != nil {
		return nil, err
	}
	return remoteSite{opened}, nil
}

func (m *Manager) open(ctx context.Context, p *plan.Plan) (*remote.Workspace, error) {
	box, err := m.latest(ctx, p.Sandbox)
	switch {
	case err != nil:
		return nil, err
	case box.Vanished:
		return nil, m.reportLost(ctx, box)
	case box.Phase != wire.PhaseReady:
		return nil, agent.Errorf(agent.CodeSandboxLost, "the session's sandbox is %s", cmp.Or(box.Phase, "missing"))
	}
	service, err := m.Providers.need(box.Provider)
	if err != nil {
		return nil, err
	}
	if err := checkBinding(box, box.Provider, service); err != nil {
		return nil, err
	}
	opened, err := m.reach(ctx, service, box, remote.Options{Env: m.Config.Commands.Env, Writable: p.Writable.Writable})
	switch {
	case err == nil && p.Copy != "":
		return opened.InCopy(p.Copy), nil
	case err == nil:
		return opened, nil
	case errors.Is(err, agent.ErrSandboxNotFound):
		return nil, m.reportLost(ctx, box)
	case errors.Is(err, store.ErrUnavailable), ctx.Err() != nil:
		return nil, err
	}
	return nil, agent.Errorf(agent.CodeSandboxFailed, "sandbox %s cannot be used: %v", box.ID, err)
}

// reach rides out a brief outage. A sandbox that does not answer may also have just been paused.
func (m *Manager) reach(ctx context.Context, service agent.SandboxProvider, box store.Sandbox, options remote.Options) (*remote.Workspace, error) {
	until := time.Now().Add(reachPatience)
	mayBePaused := box.Paused
	for {
		if mayBePaused {
			if err := m.resume(ctx, service, box); err != nil {
				return nil, err
			}
		}
		opened, err := remote.Open(ctx, service.Open(box.ID), options)
		if !errors.Is(err, remote.ErrUnreachable) || time.Now().After(until) {
			return opened, err
		}
		mayBePaused = true
	}
}

// resume wakes a sandbox, whose lease then runs again. The record changes first, so that an owner
// whose pause lands late sees it and undoes that.
func (m *Manager) resume(ctx context.Context, service agent.SandboxProvider, box store.Sandbox) error {
	err := m.change(ctx, &box, func(*store.Tx) {
		m.noteLease(&box)
		if box.Paused {
			box.Paused = false
			box.Charged = time.Now()
			box.Due = time.Time{}
		}
	})
	if err != nil {
		return err
	}
	if err := service.Resume(ctx, box.ID, m.lease()); errors.Is(err, agent.ErrSandboxNotFound) {
		return err // any other failure shows as silence, and is tried again
	}
	m.nudgeOwner(ctx, box.Session)
	return nil
}

// remoteSite is the [site.Site] in a sandbox.
type remoteSite struct{ *remote.Workspace }

func (s remoteSite) ReadingOnly() job.Runner { return s.Workspace }
func (remoteSite) Close() error              { return nil }

// Fill also judges the write-set, which needs the files. Every run does it before its model is asked.
func (s remoteSite) Fill(ctx context.Context, from *gitrepo.Repo, commit string) error {
	if from != nil {
		bundle, writer := io.Pipe()
		defer bundle.Close()
		go func() { writer.CloseWithError(from.Bundle(ctx, commit, writer)) }()
		if err := s.Seed(ctx, bundle, commit); err != nil {
			return err
		}
	}
	if err := s.Baseline(ctx); err != nil {
		return err
	}
	err := s.CheckWriteSet(ctx)
	if errors.Is(err, remote.ErrVoidEntry) {
		return plan.Invalid("%v", err)
	}
	return err
}

// Patch needs no base, since the sandbox has its own baseline.
func (s remoteSite) Patch(ctx context.Context, _ string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, site.PatchTimeout)
	defer cancel()
	return s.Workspace.Patch(ctx)
}
