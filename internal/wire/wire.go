// Package wire holds the names and payloads that pass between workflows, activities and
// clients. They are recorded in histories, so a change must keep old ones readable.
package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

// Op names an activity together with its input and output types.
type Op[In, Out any] string

// None is the input or output of an activity that has none.
type None struct{}

// Names of a run's query and signals. Each decision is also an update of the same name.
const (
	QueryStatus     = "status"
	SignalReconcile = "reconcile"
	SignalApprove   = "approve"
	SignalAnswer    = "answer"
	SignalSteer     = "steer"
	SignalHostLost  = "host_lost"
	// SignalWake tells a parked run that the store has news for it.
	SignalWake = "reckon.wake"
	// SignalWarn carries a warning for a run's status.
	SignalWarn = "reckon.warn"
)

// WorkflowPingHost succeeds if a worker serves the queue of the host that is its input.
const WorkflowPingHost = "PingHost"

// WorkflowReconcile decides an effect that a closed run left open. Its input is a
// reconciliation with a run_id.
const WorkflowReconcile = "ReconcileRun"

// MemoStatus holds a run's status as of its last change of state, for readers with no worker.
const MemoStatus = "status"

// MemoScope holds the scope that a client started a run with, from before a worker has seen it.
const MemoScope = "scope"

// Keyword search attributes.
const (
	AttributeState   = "ReckonState"
	AttributeOutcome = "ReckonOutcome"
	AttributeTenant  = "ReckonTenant"
	AttributeSession = "ReckonSession"
	AttributeHost    = "ReckonHost"
)

// Types of application error.
const (
	// ErrorFailed and ErrorUnknown end a workflow, with the result as the first detail. From
	// an activity, ErrorFailed ends the run, with an agent.Error as the first detail.
	ErrorFailed   = "Failed"
	ErrorUnknown  = "Unknown"
	ErrorCanceled = "Canceled"
	// ErrorStalled means that the store could not be reached. It uses up no tries.
	ErrorStalled = "Stalled"
	// ErrorHandedBack means that the worker lacks the run's store or tool, and did nothing.
	ErrorHandedBack = "HandedBack"
	// ErrorRefused ends the dispatch of a call that was denied or refused, so that Temporal's UI shows it
	// as that. The call has its result, and the third detail is the output.
	ErrorRefused = "Refused"
	// ErrorWorkerGone is what one worker fails another's activity with. Like a timeout, it proves nothing.
	ErrorWorkerGone = "WorkerGone"
)

// HostQueue names the task queue that only one host serves.
func HostQueue(shared, host string) string { return shared + "@" + host }

// SharedQueue is the inverse of [HostQueue], and leaves a shared queue's name as it is.
func SharedQueue(queue, host string) string { return strings.TrimSuffix(queue, "@"+host) }

// ConsoleQueue names the task queue of the consoles' activities, which so have slots of their own.
func ConsoleQueue(shared string) string { return shared + "@console" }

const (
	// DefaultHeartbeat is the heartbeat timeout of reckon's activities, unless the configuration sets one.
	DefaultHeartbeat = time.Minute
	// TaskTimeout is how long a workflow is held up by a worker that dies with its task. Nobody else can
	// fail such a task.
	TaskTimeout = 3 * time.Second
	// UrgentPriority is that of the work for which a person is waiting. Temporal's default is 3.
	UrgentPriority = 1
)

// Live is the latest of a model's text or a call's output.
type Live struct {
	Turn    int `json:"turn"`
	Attempt int `json:"attempt"`
	// ID and Tool are empty for model text.
	ID   string `json:"id,omitempty"`
	Tool string `json:"tool,omitempty"`
	// Text is the last 8 KiB at most, and Offset is where that begins.
	Offset int    `json:"offset"`
	Text   string `json:"text"`
}

// RequestDigest is equal for requests that mean the same, however their JSON was written.
func RequestDigest(r agent.Request) string {
	// A request that came from JSON encodes, and what has been encoded decodes, so nothing here fails.
	var tree any
	encoded, _ := json.Marshal(r)
	_ = json.Unmarshal(encoded, &tree)
	sorted, _ := json.Marshal(tree)
	return text.Digest(sorted)
}

// Decode reads a decision's JSON, and refuses a field that it does not have.
func Decode[T any](payload []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("cannot read the payload: %s; its fields are %s", text.Line(err.Error(), 300), fieldNames(reflect.TypeFor[T]()))
	}
	return nil
}

func fieldNames(payload reflect.Type) string {
	var names []string
	for _, field := range reflect.VisibleFields(payload) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
