package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// TendSandbox does what a session's sandbox needs now. All that it does can be repeated.
func (e *Engine) TendSandbox(ctx context.Context, _ Task, in wire.Tending) (wire.SandboxState, error) {
	if err := e.serves(in.Store); err != nil {
		return wire.SandboxState{}, err
	}
	s, err := e.sandbox(ctx, in.Session)
	if err != nil || s.Generation == 0 {
		return wire.SandboxState{Phase: wire.PhaseClosed}, err
	}
	var state wire.SandboxState
	switch s.Phase {
	case wire.PhaseCreating:
		state.Next = 2 * time.Second
	case wire.PhaseUnknown:
		state, err = e.offerCandidates(ctx, s)
	case wire.PhaseReady, wire.PhaseClosing:
		state.Next, err = e.upkeep(ctx, &s)
	case wire.PhaseClosed:
	}
	state.Phase, state.Generation, state.SandboxID, state.Paused, state.RunKey = s.Phase, s.Generation, s.ID, s.Paused, s.RunKey
	return state, err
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

// upkeep renews, pauses or closes a sandbox, and returns how long it can then be left alone.
func (e *Engine) upkeep(ctx context.Context, s *store.Sandbox) (next time.Duration, err error) {
	provider, err := e.provider(s.Provider)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrHandBack, err)
	}
	holder, err := store.Get(ctx, e.Store, func(tx *store.Tx) store.Run { return sessionHolder(tx, s.Session) })
	if err == nil && holder.ID != "" && holder.Live() {
		_, err = e.evictClosed(ctx, []store.Run{holder})
	}
	if err != nil {
		return 0, err
	}
	// The decision is committed before it is acted on, in turn with any run that takes the session.
	err = e.changeSandbox(ctx, s, func(tx *store.Tx) {
		holder := sessionHolder(tx, s.Session)
		s.ChargeTo(tx, holder)
		var need policy.SandboxNeed
		need, next = policy.Upkeep(e.sandboxUse(tx, holder), time.Now())
		if s.Paused = s.Paused || need == policy.PauseSandbox; need == policy.CloseSandbox && s.Phase == wire.PhaseReady {
			s.Phase = wire.PhaseClosing
		}
	})
	switch {
	case err != nil || s.Phase == wire.PhaseClosed:
		return 0, err
	case s.Phase == wire.PhaseClosing:
		if err := provider.Kill(ctx, s.ID); err != nil {
			return 0, err
		}
		return 0, e.changeSandbox(ctx, s, func(*store.Tx) { s.Phase = wire.PhaseClosed })
	case s.Paused:
		err = provider.Pause(ctx, s.ID)
		if now, unread := e.sandbox(ctx, s.Session); err == nil && unread == nil && !now.Paused {
			err = provider.Resume(ctx, s.ID, e.lease()) // a run came back for it meanwhile
		}
	default:
		err = provider.Renew(ctx, s.ID, e.lease())
	}
	if errors.Is(err, agent.ErrSandboxNotFound) {
		return 0, e.changeSandbox(ctx, s, func(*store.Tx) { s.Phase, s.Vanished = wire.PhaseClosed, true })
	}
	return next, err
}

func sessionHolder(tx *store.Tx, id string) store.Run {
	session, _ := tx.Session(id)
	holder, _ := tx.Run(session.Owner)
	return holder
}

func (e *Engine) sandboxUse(tx *store.Tx, holder store.Run) policy.SandboxUse {
	c := e.Config.Sandboxes
	use := policy.SandboxUse{Lease: e.lease(), PauseAfter: cmp.Or(time.Duration(c.PauseAfter), 5*time.Minute), Ended: holder.Ended}
	switch {
	case holder.ID == "":
		use.Ended = time.Now() // the session has been deleted
	case holder.Scope.Session != "":
		use.Idle = cmp.Or(time.Duration(c.Idle), 10*time.Minute)
	}
	if len(holder.Reserved) == 0 { // its children share the sandbox
		use.WaitingSince = waitingSince(tx, holder)
	}
	return use
}
