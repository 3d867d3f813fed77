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
	"github.com/reckon/reckon/internal/workspace/remote"
)

// reachPatience is how long a sandbox may stay silent before the run gives up on it.
const reachPatience = 20 * time.Second

// enterSandbox opens the run's remote workspace, and resumes it if it was paused.
func (r *run) enterSandbox(ctx context.Context) (*remote.Workspace, error) {
	s, err := r.sandbox(ctx, r.plan.Sandbox)
	switch {
	case err != nil:
		return nil, err
	case s.Vanished:
		return nil, r.mourn(ctx, s)
	case s.Phase != wire.PhaseReady:
		return nil, agent.Errorf(agent.CodeSandboxLost, "the session's sandbox is %s", cmp.Or(s.Phase, "missing"))
	}
	provider, err := r.provider(s.Provider)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrHandBack, err)
	}
	if err := sameBinding(s, s.Provider, provider); err != nil {
		return nil, err
	}
	opened, err := r.reach(ctx, provider, s)
	if errors.Is(err, agent.ErrSandboxNotFound) {
		return nil, r.mourn(ctx, s)
	} else if err != nil && !errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil {
		return nil, agent.Errorf(agent.CodeSandboxFailed, "sandbox %s cannot be used: %v", s.ID, err)
	}
	return opened, err
}

// reach rides out a brief outage. A sandbox that does not answer may also have just been paused.
func (r *run) reach(ctx context.Context, provider agent.SandboxProvider, s store.Sandbox) (*remote.Workspace, error) {
	options := remote.Options{Env: r.Config.Commands.Env, Writable: r.plan.Writable.Writable}
	for until, asleep := time.Now().Add(reachPatience), s.Paused; ; asleep = true {
		if asleep {
			if err := r.rouse(ctx, provider, s); err != nil {
				return nil, err
			}
		}
		opened, err := remote.Open(ctx, provider.Open(s.ID), options)
		if !errors.Is(err, remote.ErrUnreachable) || time.Now().After(until) {
			return opened, err
		}
	}
}

// rouse resumes a sandbox, whose lease then runs again. The record changes first, so that an
// owner whose pause lands late sees it and undoes that.
func (r *run) rouse(ctx context.Context, provider agent.SandboxProvider, s store.Sandbox) error {
	err := r.changeSandbox(ctx, &s, func(*store.Tx) {
		if s.Paused {
			s.Paused, s.Charged, s.Due = false, time.Now(), time.Time{}
		}
	})
	if err != nil {
		return err
	}
	if err := provider.Resume(ctx, s.ID, r.lease()); errors.Is(err, agent.ErrSandboxNotFound) {
		return err // any other failure shows as silence, and is tried again
	}
	_ = r.tend(ctx) // the worker's sweep stands in for an owner that is missing
	return nil
}

// mourn records that a sandbox has vanished, and returns the error that says so.
func (r *run) mourn(ctx context.Context, s store.Sandbox) error {
	if !s.Mourned {
		if err := r.bury(ctx, &s, func() { s.Vanished, s.Mourned = true, true }); err != nil {
			return err
		}
	}
	return sandboxLost(s)
}

func sandboxLost(s store.Sandbox) error {
	return agent.Errorf(agent.CodeSandboxLost, "sandbox %s is gone, and its files with it; the session's next run gets a new one", s.ID)
}
