package relay

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestCallLingersOnlyForATurnOnItsBusyWorkerAndOnlyBriefly(t *testing.T) {
	for name, c := range map[string]struct {
		others          int
		turnTakes, want time.Duration
	}{
		"no turn here":   {others: busy},
		"an idle worker": {0, 30 * time.Millisecond, 0},
		"a quick turn":   {busy, 30 * time.Millisecond, 30 * time.Millisecond},
		"a slow turn":    {busy, time.Minute, linger},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var r Relay
				for range c.others {
					r.BeginTurn("another", nil)
				}
				if c.turnTakes > 0 {
					time.AfterFunc(c.turnTakes, r.BeginTurn("execution", []string{"call"}))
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
