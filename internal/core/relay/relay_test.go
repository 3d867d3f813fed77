package relay

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestCallLingersOnlyForATurnOnItsWorkerAndOnlyBriefly(t *testing.T) {
	const asking = 5 * time.Millisecond
	for name, c := range map[string]struct {
		others          int
		asksAfter, want time.Duration
	}{
		"no turn here":   {others: busy},
		"an idle worker": {0, 30 * time.Millisecond, 30 * time.Millisecond},
		"a busy worker":  {busy, 30 * time.Millisecond, 30*time.Millisecond + asking},
		"a slow turn":    {busy, time.Minute, linger},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var r Relay
				for range c.others {
					r.BeginTurn("another", nil)
				}
				if c.asksAfter > 0 {
					turn := r.BeginTurn("execution", []string{"call"})
					time.AfterFunc(c.asksAfter, turn.Asking)
					time.AfterFunc(c.asksAfter+asking, turn.End)
				}
				began := time.Now()
				r.Call("execution", "call").Linger(t.Context())
				if took := time.Since(began); took != c.want {
					t.Errorf("it lingered for %v, want %v", took, c.want)
				}
			})
		})
	}
}
