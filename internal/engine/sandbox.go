package engine

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/e2b"
)

// Keys of the metadata that ties a sandbox to its deployment, its session and its creation.
const (
	labelStore      = "reckon_store"
	labelSession    = "reckon_session"
	labelGeneration = "reckon_generation"
	labelCreation   = "reckon_creation"
)

func (e *Engine) provider(name string) (agent.SandboxProvider, error) {
	if provider, added := e.Sandboxes[name]; added {
		return provider, nil
	}
	if name != "e2b" {
		return nil, fmt.Errorf("there is no sandbox provider %q", name)
	}
	return e.e2b()
}

func (e *Engine) lease() time.Duration {
	return time.Duration(cmp.Or(e.Config.E2B.Lease, e2b.DefaultLease))
}

func (r *run) planSandbox() (err error) {
	p, w := r.plan, r.plan.Request.Workspace
	if _, err := r.provider(w.Sandbox); err != nil {
		return invalid("workspace.sandbox: %v", err)
	}
	if w.Root != "" || w.Host != "" || w.Exact {
		return agent.Errorf(agent.CodeUnenforceable, "workspace.root, host and exact do not apply to a remote sandbox")
	}
	p.Sandbox, p.Writable.Writable = p.Session, slices.Clone(w.Writable)
	for i, name := range w.Writable {
		if p.Writable.Writable[i], err = workspace.Clean("/", name); err != nil || path.IsAbs(name) {
			return invalid("workspace.writable: %q must be a relative path inside the workspace", name)
		} else if strings.HasSuffix(name, "/") {
			p.Writable.Writable[i] += "/"
		}
	}
	for i, name := range p.Request.Targets {
		if p.Request.Targets[i], err = workspace.Clean("/", name); err != nil || path.IsAbs(name) || !p.Writable.Allows(p.Request.Targets[i]) {
			return invalid("target %q must be a writable, relative path inside the workspace", name)
		}
	}
	return nil
}

func (r *run) tend(ctx context.Context) error {
	return r.Cluster.Tend(ctx, wire.TendInput{Session: r.plan.Sandbox, Store: r.Store.ID})
}

func (e *Engine) sandbox(ctx context.Context, session string) (store.Sandbox, error) {
	return store.Get(ctx, e.Store, func(tx *store.Tx) store.Sandbox {
		s, _ := tx.Sandbox(session)
		return s
	})
}

// changeSandbox changes a sandbox's record, unless a later generation has replaced it.
func (e *Engine) changeSandbox(ctx context.Context, s *store.Sandbox, change func(*store.Tx)) error {
	return e.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(s.Session)
		if now, _ := tx.Sandbox(s.Session); now.Generation == s.Generation {
			*s = now
			change(tx)
			tx.PutSandbox(*s)
		}
		return nil
	})
}

// bury records that a sandbox is known to be gone. So are its background jobs, then, and nobody
// need be asked whether they have stopped.
func (e *Engine) bury(ctx context.Context, s *store.Sandbox, note func()) error {
	var holder store.Run
	err := e.changeSandbox(ctx, s, func(tx *store.Tx) {
		note()
		s.Phase, holder = wire.PhaseClosed, sessionHolder(tx, s.Session)
		tx.EndSandboxJobs(s.Session)
	})
	if err == nil && holder.ID != "" && holder.Live() {
		e.Cluster.Wake(ctx, holder.ID)
	}
	return err
}

// kill closes a sandbox once its provider confirms that it is gone.
func (e *Engine) kill(ctx context.Context, s *store.Sandbox) error {
	provider, err := e.provider(s.Provider)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrHandBack, err)
	}
	if err := provider.Kill(ctx, s.ID); err != nil {
		return err
	}
	return e.bury(ctx, s, func() {})
}

// sameBinding refuses to go on in a sandbox that the worker's settings no longer describe.
func sameBinding(s store.Sandbox, name string, provider agent.SandboxProvider) error {
	if s.Provider == name && s.Binding == provider.Binding() {
		return nil
	}
	return agent.Errorf(agent.CodeSandboxFailed, "the session's sandbox was made as %q, and the worker would now make %q; `reckon sandbox close` it first", s.Binding, provider.Binding())
}
