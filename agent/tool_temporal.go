package agent

// RejectedErrorType is the type of the Temporal application error with which a workflow or an
// activity that serves as a tool says that nothing happened, as [ErrRejected] does for a function.
const RejectedErrorType = "Rejected"

// TemporalTarget is the Temporal code behind a tool. It has a Workflow or an Activity, in any
// language. The call's arguments are its one input, and what it returns is the result.
type TemporalTarget struct {
	Workflow string
	Activity string
	// TaskQueue is where it is served. Empty means the run's own.
	TaskQueue string
}

// WorkflowTool makes a tool that runs a workflow as a child of the run, once for each call. The
// schema comes from In, as for [NewTool]. The workflow has no time limit but that of [WithTimeout].
func WorkflowTool[In any](name, description, workflow string, options ...ToolOption) Tool {
	tool := describeTool[In](name, description)
	tool.Temporal.Workflow = workflow
	return tool.with(options)
}

// ActivityTool makes a tool that runs an activity, whose activity id is the call's key. The schema
// comes from In, as for [NewTool]. Of class [ClassEffect] it gets one attempt, and its outcome is
// unknown after a timeout or an error that is not marked non-retryable.
func ActivityTool[In any](name, description, activity string, options ...ToolOption) Tool {
	tool := describeTool[In](name, description)
	tool.Temporal.Activity = activity
	return tool.with(options)
}

// OnTaskQueue names the queue that serves a [WorkflowTool] or an [ActivityTool].
func OnTaskQueue(queue string) ToolOption { return func(t *Tool) { t.Temporal.TaskQueue = queue } }
