// Package relay tells a turn that was sent ahead, along with the last calls of the step before it, how
// those have ended. It knows only of its own worker's calls. The turn still looks for their results in
// the store.
package relay

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Patience is the longest that a turn waits for calls.
	Patience = 5 * time.Second
	// quick is the longest that a call may take for its tool to be thought quick.
	quick = time.Second
	// linger is the longest that a call which has ended waits for the turn.
	linger = 250 * time.Millisecond
	// busy is how many turns under way make a worker busy.
	busy = 4
)

// Relay is ready to use.
type Relay struct {
	mutex sync.Mutex
	calls map[string]*Call
	// slow has the tools whose last call took long or needed more of the workflow, with that call's id.
	slow map[string]string
	// turns counts those that were sent ahead and are under way.
	turns atomic.Int64
}

// Call is one dispatch, which may be yet to begin.
type Call struct {
	// Ended is closed once Plain is set. That means that the call has entered its run, which the turn
	// then need not do, and that the workflow has nothing more to do about it.
	Ended chan struct{}
	Plain bool
	// Here is set once it has begun on this worker.
	Here atomic.Bool

	// turn is nil unless one on this worker waits for it.
	turn atomic.Pointer[Turn]
}

// Call returns the record of an execution's call, whichever side asks first.
func (r *Relay) Call(execution, id string) *Call {
	key := execution + " " + id
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.calls == nil {
		r.calls = map[string]*Call{}
	}
	if r.calls[key] == nil {
		r.calls[key] = &Call{Ended: make(chan struct{})}
		time.AfterFunc(Patience, func() {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			delete(r.calls, key)
		})
	}
	return r.calls[key]
}

// Begin returns the function to call at the end of a dispatch. Only the first dispatch counts.
func (c *Call) Begin() (end func(plain bool)) {
	if c.Here.Swap(true) {
		return func(bool) {}
	}
	return func(plain bool) {
		c.Plain = plain
		close(c.Ended)
	}
}

// Learn notes how a dispatch has gone.
func (r *Relay) Learn(tool, id string, plain bool, took time.Duration) {
	const mostTools = 10_000 // requests can make names up
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.slow == nil || len(r.slow) >= mostTools {
		r.slow = map[string]string{}
	}
	if !plain || took > quick {
		r.slow[tool] = id
	} else if r.slow[tool] != id { // that call's last dispatch is quick only because the waiting is over
		delete(r.slow, tool)
	}
}

// IsSlow reports whether a turn that is sent ahead of a call of this tool is likely to be wasted.
func (r *Relay) IsSlow(tool string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.slow[tool] != ""
}
