package teams

import (
	"crypto/rand"
	"slices"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// The parent is reset to where it waited, without the signal by which its child said that it had ended.
func TestParentFindsAChildWhoseSignalItMissed(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	world := new(ledger)
	waiting := make(chan struct{})
	team := cast{"lead": {use("delegate", task("worker", "a"))}, "a": {held(use("post", posting{"once"}), waiting)}}
	h := rig.InProcess(t, team.respond, worker.Options{Tools: []agent.Tool{world.tool()}})
	run := h.Start(lead(""))
	var waitedAt int64
	rig.Eventually(t, "the parent waits for its child", func() bool {
		history := rig.History(t, h.Temporal, run.ID())
		started := slices.IndexFunc(history, func(e *historypb.HistoryEvent) bool {
			return e.GetEventType() == enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED
		})
		for i, event := range history {
			if started >= 0 && i > started && event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				waitedAt = event.GetEventId()
			}
		}
		return waitedAt > 0
	})
	close(waiting)
	rig.Result(t, run, agent.Succeeded)

	_, err := h.Temporal.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.ID()},
		WorkflowTaskFinishEventId: waitedAt, RequestId: rand.Text(),
		ResetReapplyExcludeTypes: []enumspb.ResetReapplyExcludeType{enumspb.RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL},
	})
	expect.NoError(t, err)
	rig.Result(t, run, agent.Succeeded)
	world.holds(t, "once")
}
