package relay

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestCallLingersOnlyForATurnOnItsWorkerAndOnlyBriefly(t *testing.T) {
	for name, c := range map[string]struct{ turnTakes, want time.Duration }{
		"no turn here": {},
		"a quick turn": {30 * time.Millisecond, 30 * time.Millisecond},
		"a slow turn":  {time.Minute, linger},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var r Relay
				if c.turnTakes > 0 {
					ended := make(chan struct{})
					time.AfterFunc(c.turnTakes, func() { close(ended) })
					r.Call("execution", "call").Expect(ended)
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
