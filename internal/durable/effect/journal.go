// Package effect is the protocol by which an action happens at most once: claim it, act, and
// record the receipt; and if the worker is lost on the way, find out from evidence what happened.
package effect

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/stops"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/trail"
)

// ErrLost means that only an inspection can tell what became of an attempt.
var ErrLost = errors.New("the attempt's outcome needs inspection")

// ErrStale is the [ErrLost] of an attempt that was sent before the store last started. The store
// may have lost its fence, so it did nothing, and may be sent again.
var ErrStale = fmt.Errorf("%w: the store has started again since the call was sent", ErrLost)

// Journal runs and inspects effects for one worker.
type Journal struct {
	Options
	draining atomic.Bool
	left     chan struct{}        // closed by Leave
	woken    map[string]time.Time // the sweeper's: the notes that it has acted on, by path
}

// Options are what a [Journal] works with.
type Options struct {
	Store *store.Store
	// Dir holds the host's locks and spooled receipts.
	Dir  string
	Host string
	// Place tells this data directory from its copies.
	Place  string
	Trails *trail.Trails
	Stops  *stops.Watcher
	// Redact takes secrets out of text before it is written anywhere.
	Redact func(string) string
	// Wake tells a run that an effect it may be parked on has been settled.
	Wake func(runID string)
	// Warn shows a warning in a run's status.
	Warn func(runID, warning string)
	// Recovered counts an effect that was settled after its attempt was lost.
	Recovered func(how string)
	Log       *zap.Logger
}

// Open returns the journal of a host.
func Open(options Options) (*Journal, error) {
	return &Journal{Options: options, left: make(chan struct{}), woken: map[string]time.Time{}}, os.MkdirAll(options.Dir, 0o700)
}

// Present is an open effect as a person is shown it.
func (j *Journal) Present(open store.Effect) *agent.Pending {
	pending := open.Pending()
	pending.Arguments = j.Redact(pending.Arguments)
	return &pending
}

// Drain makes the journal refuse new claims. Actions under way go on.
func (j *Journal) Drain() { j.draining.Store(true) }

// Leave stops watching the work that outlives a worker, and frees its locks for the next one. Other
// actions go on, since interrupting one would lose its outcome. It may be called only once.
func (j *Journal) Leave() { close(j.left) }
