package client

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// untilCanceled is the patience of a [retry] that only its context ends.
const untilCanceled time.Duration = 0

// retry calls try until it succeeds, its error is [backoff.Permanent], or patience runs out. Once
// ctx has ended the error is ctx.Err(), and not its cause, as everywhere else in the client.
func retry(ctx context.Context, try func() error, pauses backoff.BackOff, patience time.Duration) error {
	operation := func() (struct{}, error) { return struct{}{}, try() }
	_, err := backoff.Retry(ctx, operation, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(patience))
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// doubling returns pauses that double from first up to longest.
func doubling(first, longest time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}
}
