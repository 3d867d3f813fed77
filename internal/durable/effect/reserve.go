package effect

import (
	"context"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/tools"
)

const reserveTimeout = 30 * time.Second

// acquireWithRoom waits out a full disk, which would otherwise use up a call's attempts at once.
func acquireWithRoom(ctx context.Context, path string) (held lock, err error) {
	err = disk.AwaitRoom(ctx, func() error {
		held, err = acquire(path)
		return err
	})
	return held, err
}

// reserve calls an action's Reserve. If that fails it returns an action that only says so, and
// the refusal is journalled as any other result is.
func reserve(ctx context.Context, action tools.Action) tools.Action {
	if action.Reserve == nil {
		return action
	}
	ctx, cancel := context.WithTimeout(ctx, reserveTimeout)
	defer cancel()
	if err := action.Reserve(ctx); err != nil {
		action.Do = func(context.Context) (tools.Result, error) {
			return tools.Result{}, fmt.Errorf("%w: %w", agent.ErrRejected, err)
		}
	}
	return action
}
