package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

func (e *Engine) candidates(ctx context.Context, s store.Sandbox) (ids []string, err error) {
	provider, err := e.provider(s.Provider)
	if err != nil {
		return nil, err
	}
	listed, err := provider.List(ctx, s.Metadata)
	for _, info := range listed {
		ids = append(ids, info.ID)
	}
	slices.Sort(ids)
	return ids, err
}

// offerCandidates keeps the list up to date, since a sandbox can show in listings late.
func (e *Engine) offerCandidates(ctx context.Context, s store.Sandbox) (wire.SandboxState, error) {
	candidates, unlisted := e.candidates(ctx, s)
	var create store.Effect
	var parked store.Run
	err := e.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(s.Session)
		if create, _ = tx.Effect(s.Effect); unlisted == nil && !slices.Equal(create.Candidates, candidates) {
			create.Candidates = candidates
			tx.PutEffect(create)
			session, _ := tx.Session(s.Session)
			parked, _ = tx.Run(session.Owner)
		}
		return nil
	})
	if err == nil && parked.ID != "" {
		e.Cluster.Wake(ctx, parked.ID)
	}
	return wire.SandboxState{Pending: []agent.Pending{create.Pending()}, Next: min(max(time.Since(create.Started)/4, time.Second), time.Hour)}, err
}

// verifyAdoption takes a person's id as a candidate, which the provider must bear out.
func (e *Engine) verifyAdoption(ctx context.Context, create store.Effect, id string) error {
	var s store.Sandbox
	if err := json.Unmarshal(create.Intent, &s); err != nil {
		return agent.Errorf(agent.CodeConflict, "the record names no creation: %v", err)
	}
	provider, err := e.provider(s.Provider)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrHandBack, err)
	}
	info, err := provider.Get(ctx, id)
	if err != nil {
		return agent.Errorf(agent.CodeConflict, "the provider does not show sandbox %q: %v", id, err)
	}
	for key, value := range s.Metadata {
		if info.Metadata[key] != value {
			return agent.Errorf(agent.CodeConflict, "sandbox %s was not made by this create", id)
		}
	}
	if info.Paused {
		return agent.Errorf(agent.CodeConflict, "sandbox %s is not running", id)
	}
	return nil
}
