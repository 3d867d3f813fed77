// Package sandbox is the life of a session's remote workspace: it is created as an effect, kept alive,
// paused while its run waits for a person, and closed. Its [Manager] is a [site.Backend].
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/e2b"
)

// Keys of the metadata that ties a sandbox to its deployment, its session and its creation.
const (
	labelStore      = "reckon_store"
	labelSession    = "reckon_session"
	labelGeneration = "reckon_generation"
	labelCreation   = "reckon_creation"
)

// Providers gives the services that make sandboxes, by the name that a request has for each. One that
// the worker is not set up for gives an error.
type Providers map[string]func() (agent.SandboxProvider, error)

// NewProviders returns E2B, and those that the worker's program adds.
func NewProviders(c *config.Config, added map[string]agent.SandboxProvider) Providers {
	providers := Providers{"e2b": sync.OnceValues(func() (agent.SandboxProvider, error) { return e2b.New(c.E2B) })}
	for name, service := range added {
		providers[name] = func() (agent.SandboxProvider, error) { return service, nil }
	}
	return providers
}

func (p Providers) find(name string) (agent.SandboxProvider, error) {
	open, known := p[name]
	if !known {
		return nil, fmt.Errorf("there is no sandbox provider %q", name)
	}
	return open()
}

// need is find for a provider that a plan or a record names. Another worker may have what this one lacks.
func (p Providers) need(name string) (agent.SandboxProvider, error) {
	service, err := p.find(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", task.ErrHandBack, err)
	}
	return service, nil
}

// Duty names the care of a usable provider's sandboxes. Workers whose settings differ cannot open each
// other's sandboxes, so each setting is a duty of its own.
func (p Providers) Duty(name string) string {
	duty := "sandboxes of " + name
	if service, err := p.find(name); err == nil {
		duty += " " + text.Digest(service.Binding())[:16]
	}
	return duty
}

// Usable names those that the worker is set up for.
func (p Providers) Usable() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(name string) bool {
		_, err := p.find(name)
		return err != nil
	})
}

// Manager looks after sandboxes for one worker.
type Manager struct {
	Config    *config.Config
	Secrets   *config.Secrets
	Store     *store.Store
	Journal   *effect.Journal
	Runs      *run.Keeper
	Providers Providers
	Cluster   task.Cluster
	Log       *zap.Logger
}

func (m *Manager) lease() time.Duration {
	return time.Duration(cmp.Or(m.Config.E2B.Lease, e2b.DefaultLease))
}

// noteLease goes before each request that gives a sandbox a lease.
func (m *Manager) noteLease(box *store.Sandbox) {
	if end := time.Now().Add(m.lease()); end.After(box.LeaseEnd) {
		box.LeaseEnd = end
	}
}

// startOwner wakes the workflow that looks after a session's sandbox, and starts it if need be.
func (m *Manager) startOwner(ctx context.Context, session string) error {
	return m.Cluster.Tend(ctx, wire.TendInput{Session: session, Store: m.Store.ID})
}

// nudgeOwner is startOwner where the work can go on without one, since the sweep stands in for it.
func (m *Manager) nudgeOwner(ctx context.Context, session string) {
	if err := m.startOwner(ctx, session); err != nil {
		m.Log.Warn("a sandbox's owner could not be woken", zap.String("session", session), m.Secrets.LogField(err))
	}
}

// latest reads the record of a session's sandbox. Its generation is 0 if there has been none.
func (m *Manager) latest(ctx context.Context, session string) (store.Sandbox, error) {
	return store.Get(ctx, m.Store, func(tx *store.Tx) store.Sandbox {
		box, _ := tx.FindSandbox(session)
		return box
	})
}

// change reads a sandbox's record again and changes it, unless a later generation has replaced it.
func (m *Manager) change(ctx context.Context, box *store.Sandbox, do func(*store.Tx)) error {
	return m.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(box.Session)
		changeLocked(tx, box, do)
		return nil
	})
}

func changeLocked(tx *store.Tx, box *store.Sandbox, do func(*store.Tx)) {
	if now, made := tx.FindSandbox(box.Session); made && now.Generation == box.Generation {
		*box = now
		do(tx)
		tx.PutSandbox(*box)
	}
}

// markClosed records that a sandbox is known to be gone. So are its background jobs, then, and nobody
// need be asked whether they have stopped. how adds to the record.
func (m *Manager) markClosed(ctx context.Context, box *store.Sandbox, how func()) error {
	var holder store.Run
	var held bool
	record := func(tx *store.Tx) {
		how()
		box.Phase = wire.PhaseClosed
		tx.EndSandboxJobs(box.Session)
		tx.ExpireCopies(box.Session)
		holder, held = tx.FindHolder(box.Session)
	}
	err := m.Store.Write(ctx, func(tx *store.Tx) error {
		tx.LockWithDescendants(box.Session)
		changeLocked(tx, box, record)
		return nil
	})
	if err == nil && held && holder.Live() {
		m.Cluster.Wake(holder.ID)
	}
	return err
}

// reportLost records that a sandbox has vanished, and returns the error that tells its run so.
func (m *Manager) reportLost(ctx context.Context, box store.Sandbox) error {
	if box.LossReported {
		return errLost(box)
	}
	err := m.markClosed(ctx, &box, func() {
		box.Vanished = true
		box.LossReported = true
	})
	return cmp.Or(err, errLost(box))
}

func errLost(box store.Sandbox) error {
	return agent.Errorf(agent.CodeSandboxLost, "sandbox %s is gone, and its files with it; the session's next run gets a new one", box.ID)
}

// Kill closes a sandbox once its provider confirms that it is gone.
func (m *Manager) Kill(ctx context.Context, box *store.Sandbox) error {
	service, err := m.keeperOf(ctx, *box)
	if err != nil {
		return err
	}
	if err := service.Kill(ctx, box.ID); err != nil {
		return err
	}
	return m.markClosed(ctx, box, func() {})
}

// Abandon closes a sandbox on a person's word. If it lives on, it is an orphan. Its session must be at
// rest, since a job that is still open would be recorded as ended.
func (m *Manager) Abandon(ctx context.Context, box *store.Sandbox, evidence string) error {
	return m.markClosed(ctx, box, func() { box.Abandoned = evidence })
}
