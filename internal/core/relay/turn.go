package relay

import (
	"context"
	"sync"
	"time"
)

// Temporal wakes a workflow for each activity that ends, but only once for those that end together. And
// a workflow that has sent a turn ahead has nothing to do before that ends. So a call lingers a moment
// for its turn, which saves most quick rounds a workflow task and holds no run up.

// Turn is one that was sent ahead, and is under way on this worker.
type Turn struct {
	relay *Relay
	// releasing closes released, at which the turn's calls stop lingering.
	releasing sync.Once
	released  chan struct{}
}

// BeginTurn notes that a turn waits for some calls. It must be ended.
func (r *Relay) BeginTurn(execution string, ids []string) *Turn {
	t := &Turn{relay: r, released: make(chan struct{})}
	r.turns.Add(1)
	for _, id := range ids {
		r.Call(execution, id).turn.Store(t)
	}
	return t
}

// Asking notes that the turn now calls its model. Temporal can take the calls' ends meanwhile, and on a worker
// that is not busy it has the time to.
func (t *Turn) Asking() {
	if t.relay.turns.Load() < busy {
		t.release()
	}
}

// End is called once.
func (t *Turn) End() {
	t.relay.turns.Add(-1)
	t.release()
}

func (t *Turn) release() { t.releasing.Do(func() { close(t.released) }) }

// Linger returns at once unless a turn on this worker waits for the call.
func (c *Call) Linger(ctx context.Context) {
	t := c.turn.Load()
	if t == nil {
		return
	}
	select {
	case <-t.released:
	case <-ctx.Done():
	case <-time.After(linger):
	}
}
