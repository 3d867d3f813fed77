package remote

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// tries is how often a script that is safe to repeat is sent before its caller hears of trouble.
const tries = 4

// repeat is run for scripts that are safe to repeat: it rides out a brief outage.
func (w *Workspace) repeat(ctx context.Context, script string, args ...string) ([]byte, error) {
	return retry(ctx, func() ([]byte, error) { return w.run(ctx, script, args...) })
}

func retry(ctx context.Context, try func() ([]byte, error)) ([]byte, error) {
	attempt := func() ([]byte, error) {
		out, err := try()
		if errors.Is(err, ErrUnreachable) {
			return out, err
		}
		return out, backoff.Permanent(err)
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 4, MaxInterval: time.Second}
	out, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(pauses), backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(0))
	if err != nil && errors.Is(err, context.Cause(ctx)) {
		return nil, ctx.Err() // Callers know an ended context by its error, not by its cause.
	}
	return out, err
}
