package admin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/sandbox"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// ListSandboxes returns a page of the sandboxes that are not closed.
func (a *Admin) ListSandboxes(ctx context.Context, c Caller, after string) (wire.Page[agent.SessionSandbox], error) {
	open := map[string]agent.SessionSandbox{}
	err := a.Store.Read(ctx, func(tx *store.Tx) error {
		for _, box := range tx.OpenSandboxes() {
			user := userOf(tx, box)
			if box.Phase == wire.PhaseClosed || !c.Sees(user.Scope.Tenant) {
				continue
			}
			open[box.Session] = agent.SessionSandbox{
				ID:         box.ID,
				Provider:   box.Provider,
				Phase:      string(box.Phase),
				Generation: box.Generation,
				Paused:     box.Paused,
				Scope:      user.Scope,
				RunID:      user.ID,
			}
		}
		return nil
	})
	return pageOf(open, wire.Paging{After: after}), err
}

// userOf returns the last run of a sandbox's session or, if that has been deleted, the run that made it.
func userOf(tx *store.Tx, box store.Sandbox) store.Run {
	if holder, held := tx.FindHolder(box.Session); held {
		return holder
	}
	return tx.Run(box.RunKey)
}

// CloseSandbox kills the sandbox of a session at rest, and returns once that is confirmed.
func (a *Admin) CloseSandbox(ctx context.Context, c Caller, id string) (wire.None, error) {
	closing, err := a.takeForClosing(ctx, c, id, byKilling)
	if err != nil || closing == nil {
		return wire.None{}, err
	}
	err = a.Sandboxes.Kill(ctx, closing)
	if errors.Is(err, sandbox.ErrOtherEndpoint) {
		return wire.None{}, agent.Errorf(agent.CodeConflict, "the sandbox is left closing: %v", err)
	}
	return wire.None{}, err
}

// AbandonSandbox records the sandbox of a session at rest as closed, and does not ask its provider.
func (a *Admin) AbandonSandbox(ctx context.Context, c Caller, in wire.AbandonInput) (wire.None, error) {
	if err := c.mustBeOperator(); err != nil {
		return wire.None{}, err
	}
	evidence := text.Line(a.Secrets.Redact(strings.TrimSpace(in.Evidence)), 1<<10)
	if evidence == "" {
		return wire.None{}, plan.Invalid("abandoning a sandbox needs evidence: say how you know that it is gone, or no longer needed")
	}
	closing, err := a.takeForClosing(ctx, c, in.Sandbox, byAbandoning)
	if err != nil || closing == nil {
		return wire.None{}, err
	}
	return wire.None{}, a.Sandboxes.Abandon(ctx, closing, evidence)
}

// closure is how a sandbox is to be closed.
type closure int

const (
	byKilling closure = iota
	byAbandoning
)

// takeForClosing keeps runs out of a sandbox. It returns nil for one that is closed already.
//
// A kill that is under way may be finished whatever is open, since it proves that the sandbox's jobs
// have ended. To abandon proves nothing, so each job must have been settled first.
func (a *Admin) takeForClosing(ctx context.Context, c Caller, id string, how closure) (closing *store.Sandbox, err error) {
	err = a.writeUnhindered(ctx, func(tx *store.Tx) error {
		all := tx.Sandboxes()
		i := slices.IndexFunc(all, func(box store.Sandbox) bool { return box.ID == id && id != "" })
		if i < 0 || !c.Sees(userOf(tx, all[i]).Scope.Tenant) {
			return agent.Errorf(agent.CodeNotFound, "no session has a sandbox %q", id)
		}
		tx.Lock(all[i].Session)
		box, made := tx.FindSandbox(all[i].Session)
		if !made || box.ID != id {
			return nil // an earlier generation, and so closed
		}
		if box.Phase == wire.PhaseReady || box.Phase == wire.PhaseClosing && how == byAbandoning {
			if session, kept := tx.FindSession(box.Session); kept {
				if err := c.mustBeAtRest(tx, session); err != nil {
					return err
				}
			}
		}
		if box.Phase == wire.PhaseReady {
			beginClosing(tx, &box)
		}
		if box.Phase == wire.PhaseClosing {
			closing = &box
		}
		return nil
	})
	return closing, err
}

func beginClosing(tx *store.Tx, box *store.Sandbox) {
	tx.ChargeSandbox(box)
	box.Phase = wire.PhaseClosing
	tx.PutSandbox(*box)
}

// SweepSandboxes kills the sandboxes that carry this store's label and that no session has.
func (a *Admin) SweepSandboxes(ctx context.Context, c Caller, in wire.SweepInput) ([]agent.Orphan, error) {
	if err := c.mustBeOperator(); err != nil {
		return nil, err
	}
	used, err := store.Get(ctx, a.Store, (*store.Tx).SandboxProviders)
	orphans := []agent.Orphan{}
	for _, name := range used {
		found, failure := a.Sandboxes.KillOrphans(ctx, name, in.DryRun)
		orphans = append(orphans, found...)
		err = errors.Join(err, failure)
	}
	return orphans, err
}
