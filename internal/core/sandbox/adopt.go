package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// candidates lists the sandboxes that a create whose answer was lost may have made.
func (m *Manager) candidates(ctx context.Context, box store.Sandbox) ([]string, error) {
	service, err := m.Providers.find(box.Provider)
	if err != nil {
		return nil, err
	}
	listed, err := service.List(ctx, box.Metadata)
	var ids []string
	for _, info := range listed {
		if info.Metadata[labelCreation] == box.Metadata[labelCreation] {
			ids = append(ids, info.ID)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// offerCandidates keeps the list up to date, since a sandbox can show in listings late.
func (m *Manager) offerCandidates(ctx context.Context, box store.Sandbox) (wire.SandboxState, error) {
	candidates, listErr := m.candidates(ctx, box)
	var create store.Effect
	var parked store.Run
	var hasNews bool
	err := m.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(box.Session)
		create = tx.Effect(box.Effect)
		if listErr == nil && !slices.Equal(create.Candidates, candidates) {
			create.Candidates = candidates
			tx.NoteEffect(create)
			parked, hasNews = tx.FindHolder(box.Session)
		}
		return nil
	})
	if err == nil && hasNews {
		m.Cluster.Wake(parked.ID)
	}
	next := min(max(m.Store.Now().Sub(create.Started)/4, time.Second), time.Hour)
	return wire.SandboxState{Pending: []agent.Pending{create.Pending()}, Next: next}, err
}

// VerifyAdoption takes a person's id as a candidate, which the provider must bear out.
func (m *Manager) VerifyAdoption(ctx context.Context, create store.Effect, id string) error {
	var box store.Sandbox
	if err := json.Unmarshal(create.Intent, &box); err != nil {
		return agent.Errorf(agent.CodeConflict, "the record names no creation: %v", err)
	}
	service, err := m.Providers.need(box.Provider)
	if err != nil {
		return err
	}
	info, err := service.Get(ctx, id)
	if err != nil {
		return agent.Errorf(agent.CodeConflict, "the provider does not show sandbox %q: %v", id, err)
	}
	for key, value := range box.Metadata {
		if info.Metadata[key] != value {
			return agent.Errorf(agent.CodeConflict, "sandbox %s was not made by this create", id)
		}
	}
	if info.Paused {
		return agent.Errorf(agent.CodeConflict, "sandbox %s is not running", id)
	}
	return nil
}

// KillOrphans kills a provider's sandboxes that carry this store's label and that no session has.
func (m *Manager) KillOrphans(ctx context.Context, name string, dryRun bool) ([]agent.Orphan, error) {
	service, err := m.Providers.need(name)
	if err != nil {
		return nil, err
	}
	listed, err := service.List(ctx, map[string]string{labelStore: m.Store.ID})
	if err != nil {
		return nil, fmt.Errorf("list the sandboxes of %s: %w", name, err)
	}
	var orphans []agent.Orphan
	for _, info := range listed {
		// A creation is in the store before it is sent, so a record read now knows all that were listed.
		record, err := m.latest(ctx, text.Printable(info.Metadata[labelSession]))
		if err != nil {
			return orphans, err
		}
		if info.Metadata[labelStore] != m.Store.ID || mayBe(record, info) {
			continue
		}
		orphan := agent.Orphan{ID: info.ID, Provider: name}
		if !dryRun {
			if err := service.Kill(ctx, info.ID); err != nil {
				orphan.Error = text.Line(m.Secrets.Redact(err.Error()), 200)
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
