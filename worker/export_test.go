package worker

// What these return shows only in a run, which needs a real Temporal server.
var (
	ClosedPorts  = closedPorts
	WithDefaults = withDefaults
)
