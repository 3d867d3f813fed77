package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// ListSandboxes returns a page of the sandboxes that are not closed.
func (c Console) ListSandboxes(ctx context.Context, after string) (wire.Page[agent.SessionSandbox], error) {
	all, err := store.Get(ctx, c.Store, func(tx *store.Tx) map[string]agent.SessionSandbox {
		open := map[string]agent.SessionSandbox{}
		for _, s := range tx.OpenSandboxes() {
			if user := sandboxUser(tx, s); s.Phase != wire.PhaseClosed && c.Caller.Sees(user.Scope.Tenant) {
				open[s.Session] = agent.SessionSandbox{
					ID: s.ID, Provider: s.Provider, Phase: string(s.Phase), Generation: s.Generation, Paused: s.Paused, Scope: user.Scope, RunID: user.ID,
				}
			}
		}
		return open
	})
	return pageOf(all, after), err
}

func sandboxUser(tx *store.Tx, s store.Sandbox) store.Run {
	user := sessionHolder(tx, s.Session)
	if user.ID == "" {
		user, _ = tx.Run(s.RunKey)
	}
	return user
}

// pageOf returns the values whose keys follow after, in the order of the keys.
func pageOf[T any](all map[string]T, after string) (page wire.Page[T]) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return key <= after })
	if len(keys) > pageItems {
		keys, page.Next = keys[:pageItems], keys[pageItems-1]
	}
	for _, key := range keys {
		page.Items = append(page.Items, all[key])
	}
	return page
}

// CloseSandbox kills the sandbox of a session at rest, and returns once that is confirmed.
func (c Console) CloseSandbox(ctx context.Context, id string) (wire.None, error) {
	var s store.Sandbox
	err := c.unhindered(ctx, func(tx *store.Tx) error {
		all := tx.Sandboxes()
		i := slices.IndexFunc(all, func(s store.Sandbox) bool { return s.ID == id && id != "" })
		if i < 0 || !c.Caller.Sees(sandboxUser(tx, all[i]).Scope.Tenant) {
			return agent.Errorf(agent.CodeNotFound, "no session has a sandbox %q", id)
		}
		tx.Lock(all[i].Session)
		if s, _ = tx.Sandbox(all[i].Session); s.ID != id {
			s = store.Sandbox{} // an earlier generation, and so closed
		}
		if s.Phase != wire.PhaseReady {
			return nil
		}
		session, _ := tx.Session(s.Session)
		if err := c.atRest(tx, session); err != nil {
			return err
		}
		s.ChargeTo(tx, sessionHolder(tx, s.Session))
		s.Phase = wire.PhaseClosing
		tx.PutSandbox(s)
		return nil
	})
	if err != nil || s.Phase != wire.PhaseClosing {
		return wire.None{}, err
	}
	return wire.None{}, c.kill(ctx, &s)
}

// SweepSandboxes kills the sandboxes that carry this store's label and that no session has.
func (c Console) SweepSandboxes(ctx context.Context, in wire.SweepInput) ([]agent.Orphan, error) {
	if err := c.asOperator(); err != nil {
		return nil, err
	}
	records, err := store.Get(ctx, c.Store, (*store.Tx).Sandboxes)
	used := map[string]bool{}
	for _, s := range records {
		used[s.Provider] = true
	}
	orphans := []agent.Orphan{}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		found, failure := c.sweepProvider(ctx, name, in.DryRun)
		orphans, err = append(orphans, found...), errors.Join(err, failure)
	}
	return orphans, err
}

func (c Console) sweepProvider(ctx context.Context, name string, dryRun bool) (orphans []agent.Orphan, err error) {
	provider, err := c.provider(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrHandBack, err)
	}
	listed, err := provider.List(ctx, map[string]string{labelStore: c.Store.ID})
	if err != nil {
		return nil, fmt.Errorf("list the sandboxes of %s: %w", name, err)
	}
	for _, info := range listed {
		// A creation is in the store before it is sent, so a record read now knows all that were listed.
		record, err := c.sandbox(ctx, text.Printable(info.Metadata[labelSession]))
		if err != nil {
			return orphans, err
		}
		if info.Metadata[labelStore] != c.Store.ID || mayBe(record, info) {
			continue
		}
		orphan := agent.Orphan{ID: info.ID, Provider: name}
		if !dryRun {
			if err := provider.Kill(ctx, info.ID); err != nil {
				orphan.Error = text.Line(c.Redact(err.Error()), 200)
			}
			orphan.Killed = orphan.Error == ""
		}
		orphans = append(orphans, orphan)
	}
	return orphans, nil
}

// mayBe reports whether a sandbox is the one in a session's latest record, or may turn out to be.
func mayBe(record store.Sandbox, info agent.SandboxInfo) bool {
	switch record.Phase {
	case wire.PhaseReady, wire.PhaseClosing:
		return record.ID == info.ID
	case wire.PhaseCreating, wire.PhaseUnknown:
		return info.Metadata[labelGeneration] == strconv.Itoa(record.Generation)
	default:
		return false
	}
}
