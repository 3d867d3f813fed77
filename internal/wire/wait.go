package wire

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/converter"

	"github.com/reckon/reckon/agent"
)

const (
	// SignalComplete gives a call that waits for its tool a result.
	SignalComplete = "complete"
	// WorkflowComplete does so for a run that has closed. Its input is a [LateCompletion].
	WorkflowComplete = "CompleteCall"
	// WorkflowToolActivity runs the activity of a [Work].
	WorkflowToolActivity = "ToolActivity"
)

// Wait is what the workflow must know of a call whose work goes on without a worker.
type Wait struct {
	Pending agent.Pending `json:"pending"`
	// Left is the time until the call is overdue, and Recheck that until the work is worth another
	// look. Zero means never.
	Left    time.Duration `json:"left,omitempty"`
	Recheck time.Duration `json:"recheck,omitempty"`
	// Start is work that has yet to be started, which only the given execution may do.
	Start     *Work  `json:"start,omitempty"`
	Execution string `json:"execution,omitempty"`
}

// Work is a user's workflow or activity that serves a call. Either runs as a child workflow, whose id
// Temporal lets nobody use twice.
type Work struct {
	// ID is the child's workflow id, and Key the call's.
	ID        string          `json:"id"`
	Key       string          `json:"key"`
	Workflow  string          `json:"workflow,omitempty"`
	Activity  string          `json:"activity,omitempty"`
	TaskQueue string          `json:"task_queue,omitempty"`
	Class     agent.Class     `json:"class"`
	Timeout   time.Duration   `json:"timeout,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
}

// WorkState is what Temporal's record says of a workflow.
type WorkState int

// The states of a workflow.
const (
	// WorkAbsent means that Temporal has no such workflow.
	WorkAbsent WorkState = iota
	WorkRunning
	WorkCompleted
	WorkFailed
	// WorkCutShort means canceled, terminated or timed out.
	WorkCutShort
)

// WorkOutcome is how far a workflow has come.
type WorkOutcome struct {
	State WorkState
	// Text is its result, or why it has none.
	Text string
	// ErrorType is that of the application error with which it failed.
	ErrorType string
}

// PayloadText shows a workflow's or an activity's result to a model: a string as it is, and anything
// else as it was encoded.
func PayloadText(result converter.RawValue) string {
	return JSONText(result.Payload().GetData())
}

// JSONText returns the content of a JSON string, and other data as it is.
func JSONText(data []byte) string {
	said := string(data)
	_ = json.Unmarshal(data, &said) // what is not a string stays
	return said
}

// Completion is an [agent.Completion] as it is read, with any JSON for its result.
type Completion struct {
	ID     string          `json:"id"`
	Result json.RawMessage `json:"result,omitempty"`
	Failed bool            `json:"failed,omitempty"`
	By     string          `json:"by,omitempty"`
}

// LateCompletion is the input of the workflow [WorkflowComplete].
type LateCompletion struct {
	RunID string `json:"run_id"`
	Completion
}

// CheckLateCompletion says why a payload is not a [LateCompletion], or returns nil.
func CheckLateCompletion(payload []byte) *agent.Error {
	if err := Decode(payload, new(LateCompletion)); err != nil {
		return agent.Errorf(agent.CodeMalformed, "%v", err)
	}
	return nil
}
