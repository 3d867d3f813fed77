package workflows_test

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/workflows"
)

// recordings returns the histories that each release recorded, by file. See "Upgrades" in
// docs/deployment.md.
func recordings(t *testing.T) map[string]*historypb.History {
	paths, _ := filepath.Glob("testdata/*/*.json.gz")
	histories := map[string]*historypb.History{}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		unpacked, err := gzip.NewReader(file)
		if err == nil {
			histories[path], err = client.HistoryFromJSON(unpacked, client.HistoryJSONOptions{})
		}
		_ = file.Close() // it was only read
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
	}
	return histories
}

func TestRecordedHistoriesReplay(t *testing.T) {
	for path, history := range recordings(t) {
		replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
		if err != nil {
			t.Fatal(err)
		}
		workflows.Register(replayer)
		started := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
		original := workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()}
		if err := replayer.ReplayWorkflowHistoryWithOptions(logs.Temporal(zap.NewNop()), history, worker.ReplayWorkflowHistoryOptions{OriginalExecution: original}); err != nil {
			t.Errorf("%s would stall after an upgrade; put the change behind workflow.GetVersion: %v", path, err)
		}
	}
}

func TestRecordingsCoverEveryFeature(t *testing.T) {
	seen := map[string]bool{}
	for _, history := range recordings(t) {
		for _, event := range history.GetEvents() {
			seen[event.GetEventType().String()] = true
			seen[event.GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName()] = true
			seen[event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()] = true
			seen[event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName()] = true
			seen[event.GetWorkflowExecutionUpdateAcceptedEventAttributes().GetAcceptedRequest().GetInput().GetName()] = true
		}
	}
	for _, feature := range []string{
		agent.WorkflowType, wire.WorkflowReconcile, wire.WorkflowSandboxOwner, wire.WorkflowConsole,
		string(wire.CallTool), string(wire.Compact), string(wire.Inspect), string(wire.PingHost), string(wire.Notify), string(wire.Conclude),
		string(wire.Halt), string(wire.Report), string(wire.TendSandbox), string(wire.ReadEvents),
		wire.SignalReconcile, wire.SignalApprove, wire.SignalAnswer, wire.SignalSteer, wire.SignalHostLost, wire.SignalChild,
		"MarkerRecorded", "TimerFired", "ActivityTaskTimedOut", "WorkflowExecutionContinuedAsNew", "WorkflowExecutionCanceled", "WorkflowExecutionFailed",
	} {
		if !seen[feature] {
			t.Errorf("no recorded history has %s", feature)
		}
	}
}
