package tools

import (
	"context"
	"encoding/json"
	"time"
)

// DefaultWait is how long a run waits for a completion, unless the tool says otherwise.
const DefaultWait = 24 * time.Hour

// Wait stands in for the result of a call whose work goes on without a worker.
type Wait struct {
	// For is how long the run waits. Zero means as long as the tool's [Awaiter] sees the work go on.
	For time.Duration `json:"for,omitempty"`
}

// Awaiter looks after work that a call has begun, and that the run waits for without a worker.
// Any worker may call either method, any number of times.
type Awaiter interface {
	// Check takes a short look. Its finding is Running, or else has the work's result.
	Check(ctx context.Context, call Call, handle Handle) (Finding, error)
	// Cancel asks the work to stop, and then is like Check.
	Cancel(ctx context.Context, call Call, handle Handle) (Finding, error)
}

// Handle names a piece of work to its [Awaiter].
type Handle struct {
	// State is the action's Intent, or the result's Follow.
	State json.RawMessage
	// Since is when the work was asked for.
	Since time.Time
	// Seen is set once the work has been found running.
	Seen bool
}
