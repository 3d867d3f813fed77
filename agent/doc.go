// Package agent is reckon's contract: the request that starts a run, the result that ends it,
// the status and events in between, the decisions that people make, and the tools, hooks and
// sandboxes that a worker's author can supply.
//
// The JSON form of these types is what travels through Temporal, so a caller in any language
// can use it.
package agent

// Names under which a worker serves runs in Temporal.
const (
	// WorkflowType is the workflow to start. Its id is the run's id, its input a [Request]
	// and its output a [Result].
	WorkflowType = "AgentRun"
	// DefaultTaskQueue is the queue that workers serve unless configured otherwise.
	DefaultTaskQueue = "reckon"
)
