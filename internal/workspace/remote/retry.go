package remote

import (
	"context"
	"errors"
	"time"
)

// tries is how often a script that is safe to repeat is sent before its caller hears of trouble.
const tries = 4

// repeat is run for scripts that are safe to repeat: it rides out a brief outage.
func (w *Workspace) repeat(ctx context.Context, script string, args ...string) ([]byte, error) {
	for try, pause := 1, 50*time.Millisecond; ; try, pause = try+1, pause*4 {
		out, err := w.run(ctx, script, args...)
		if !errors.Is(err, ErrUnreachable) || try == tries {
			return out, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}
