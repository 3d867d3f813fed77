package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
)

// leaseSlack is how much later than it was recorded a lease may begin, since its request takes time.
const leaseSlack = 2 * time.Minute

// ErrOtherEndpoint means that only a worker with a sandbox's old settings can tell whether it is gone.
var ErrOtherEndpoint = errors.New("if no worker has its settings any more, use `reckon sandbox close --abandon`")

// located is a provider that knows which part of a binding says where its sandboxes are. Only E2B's is.
type located interface {
	// SameService reports whether the provider could find a sandbox that was made under a binding.
	SameService(binding string) bool
}

// keeperOf returns the provider of a sandbox, if that can be believed when it says that the sandbox is gone.
// One that has been pointed at another endpoint would say so of any.
func (m *Manager) keeperOf(ctx context.Context, box store.Sandbox) (agent.SandboxProvider, error) {
	service, err := m.Providers.need(box.Provider)
	if err != nil || box.Binding == service.Binding() || hasRunOut(box) {
		return service, err
	}
	if known, can := service.(located); can && known.SameService(box.Binding) {
		return service, nil
	}
	if _, err := service.Get(ctx, box.ID); err != nil {
		return nil, fmt.Errorf("%w: sandbox %s was made as %q, and may live on there; this worker has %q; %w",
			task.ErrHandBack, box.ID, box.Binding, service.Binding(), ErrOtherEndpoint)
	}
	return service, nil
}

// hasRunOut reports whether a sandbox must have ended by itself. One that is paused never does.
func hasRunOut(box store.Sandbox) bool {
	return !box.Paused && !box.LeaseEnd.IsZero() && time.Since(box.LeaseEnd) > leaseSlack
}

// checkBinding refuses to go on in a sandbox that the worker's settings no longer describe.
func checkBinding(box store.Sandbox, name string, service agent.SandboxProvider) error {
	if box.Provider == name && box.Binding == service.Binding() {
		return nil
	}
	return agent.Errorf(agent.CodeSandboxFailed,
		"the session's sandbox was made as %q, and the worker would now make %q; `reckon sandbox close` it first", box.Binding, service.Binding())
}
