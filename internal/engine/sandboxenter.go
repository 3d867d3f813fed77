package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/remote"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/wire"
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
	// The record changes first, so that an owner whose pause lands late sees it and undoes that.
	asleep := s.Paused
	if asleep {
		if err := r.changeSandbox(ctx, &s, func(*store.Tx) { s.Paused, s.Charged, s.Due = false, time.Now(), time.Time{} }); err != nil {
			return nil, err
		}
		defer func() { _ = r.tend(ctx) }() // the worker's sweep stands in for an owner that is missing
	}
	opened, err := r.reach(ctx, provider, s.ID, asleep)
	if errors.Is(err, agent.ErrSandboxNotFound) {
		return nil, r.mourn(ctx, s)
	} else if err != nil && ctx.Err() == nil {
		return nil, agent.Errorf(agent.CodeSandboxFailed, "sandbox %s cannot be used: %v", s.ID, err)
	}
	return opened, err
}

// reach rides out a brief outage. A sandbox that does not answer may also have been paused.
func (r *run) reach(ctx context.Context, provider agent.SandboxProvider, id string, asleep bool) (*remote.Workspace, error) {
	options := remote.Options{Env: r.Config.Commands.Env, Writable: r.plan.Writable.Writable}
	for until := time.Now().Add(reachPatience); ; asleep = true {
		if asleep {
			if err := provider.Resume(ctx, id, r.lease()); errors.Is(err, agent.ErrSandboxNotFound) {
				return nil, err
			}
		}
		opened, err := remote.Open(ctx, provider.Open(id), options)
		if !errors.Is(err, remote.ErrUnreachable) || time.Now().After(until) {
			return opened, err
		}
	}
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
