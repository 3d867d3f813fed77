package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// TendSandbox does what a session's sandbox needs now. All that it does can be repeated.
func (e *Engine) TendSandbox(ctx context.Context, task Task, in wire.TendInput) (wire.SandboxState, error) {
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
		state.Next, err = time.Second, e.watchCreate(ctx, s)
	case wire.PhaseUnknown:
		state, err = e.offerCandidates(ctx, s)
	case wire.PhaseReady, wire.PhaseClosing:
		state.Next, err = e.upkeep(ctx, &s, task.Attempt > 1)
	case wire.PhaseClosed:
	}
	state.Phase, state.Generation, state.SandboxID, state.Paused, state.RunKey = s.Phase, s.Generation, s.ID, s.Paused, s.RunKey
	return state, err
}

// watchCreate inspects a create that no run is left to inspect.
func (e *Engine) watchCreate(ctx context.Context, s store.Sandbox) error {
	if live, err := e.inUse(ctx, s.Session); live || err != nil {
		return err
	}
	create, err := store.Get(ctx, e.Store, func(tx *store.Tx) store.Effect {
		create, _ := tx.Effect(s.Effect)
		return create
	})
	if err == nil {
		_, err = e.journal.Inspect(ctx, create, nil, create.Deadline)
	}
	return err
}

// inUse reports whether a run has the session. One that was terminated is ended first.
func (e *Engine) inUse(ctx context.Context, session string) (bool, error) {
	holder, err := store.Get(ctx, e.Store, func(tx *store.Tx) store.Run { return sessionHolder(tx, session) })
	if err != nil || holder.ID == "" || !holder.Live() {
		return false, err
	}
	freed, err := e.evictClosed(ctx, []store.Run{holder})
	return !freed, err
}

// upkeep renews, pauses or closes a sandbox, and returns how long it can then be left alone.
// After a try that was cut short, it may have been left paused under a run.
func (e *Engine) upkeep(ctx context.Context, s *store.Sandbox, cutShort bool) (next time.Duration, err error) {
	provider, err := e.provider(s.Provider)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrHandBack, err)
	}
	if _, err := e.inUse(ctx, s.Session); err != nil {
		return 0, err
	}
	// The decision is committed before it is acted on, in turn with any run that takes the session.
	err = e.changeSandbox(ctx, s, func(tx *store.Tx) {
		if s.Phase != wire.PhaseReady {
			return
		}
		holder := sessionHolder(tx, s.Session)
		s.ChargeTo(tx, holder)
		var need policy.SandboxNeed
		need, next = policy.Upkeep(e.sandboxUse(tx, holder), time.Now())
		s.Paused, s.Due = s.Paused || need == policy.PauseSandbox, time.Now().Add(next)
		if need == policy.CloseSandbox {
			s.Phase = wire.PhaseClosing
		}
	})
	switch {
	case err != nil || s.Phase == wire.PhaseClosed:
		return 0, err
	case s.Phase == wire.PhaseClosing:
		return 0, e.kill(ctx, s)
	case s.Paused:
		err = provider.Pause(ctx, s.ID)
		if now, unread := e.sandbox(ctx, s.Session); err == nil && unread == nil && !now.Paused {
			err = provider.Resume(ctx, s.ID, e.lease()) // a run came back for it meanwhile
		}
	case cutShort:
		err = provider.Resume(ctx, s.ID, e.lease())
	default:
		err = provider.Renew(ctx, s.ID, e.lease())
	}
	if errors.Is(err, agent.ErrSandboxNotFound) {
		return 0, e.bury(ctx, s, func() { s.Vanished = s.Phase == wire.PhaseReady || s.Vanished })
	}
	return next, err
}

// ownerGrace is how late an owner may be before a worker stands in for it.
const ownerGrace = 5 * time.Second

// sweepSandboxes looks after the sandboxes whose owner is late, because it was terminated or
// because nothing serves its task queue any more.
func (e *Engine) sweepSandboxes(ctx context.Context) error {
	open, err := store.Get(ctx, e.Store, (*store.Tx).OpenSandboxes)
	for _, s := range open {
		_, foreign := e.provider(s.Provider)
		exists := s.Phase == wire.PhaseReady || s.Phase == wire.PhaseClosing
		if foreign == nil && exists && min(time.Since(s.Due), time.Since(s.Charged)) > ownerGrace {
			err = errors.Join(err, e.standIn(ctx, s.Session))
		}
	}
	return err
}

// standIn does an owner's work once, and leaves the rest to the owner.
func (e *Engine) standIn(ctx context.Context, session string) error {
	tending := wire.TendInput{Session: session, Store: e.Store.ID}
	brief, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, _ = e.TendSandbox(brief, Task{}, tending)
	return e.Cluster.Tend(ctx, tending)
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
