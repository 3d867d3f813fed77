package teams

import (
	"crypto/rand"
	"net/http"
	"slices"
	"sync/atomic"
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

func TestChildThatHasReportedCannotBeResetIntoActing(t *testing.T) {
	t.Parallel()
	var world ledger
	var mended atomic.Bool
	end := make(chan struct{})
	team := cast{"lead": {use("delegate", task("worker", "pay")), held(say("done"), end)}, "pay": {use("post", posting{"once"}), say("paid")}}
	h := rig.InProcess(t, func(r request) reply {
		if r.Prompt() == "pay" && !mended.Load() {
			return reply{Status: http.StatusUnauthorized}
		}
		return team.respond(r)
	}, worker.Options{Tools: []agent.Tool{world.tool()}})
	run := h.Start(lead("", agent.Role{Name: "worker"}))
	id := childIDs(reached(t, h.Model, "lead", 1))[0]
	heard(t, h.Model, "lead", "side effects: none")

	mended.Store(true)
	history := rig.History(t, h.Temporal, id)
	first := slices.IndexFunc(history, func(e *historypb.HistoryEvent) bool {
		return e.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
	})
	_, err := h.Temporal.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id},
		WorkflowTaskFinishEventId: history[first].GetEventId(), RequestId: rand.Text(),
	})
	expect.NoError(t, err)
	if result := rig.Result(t, h.Client.Get(id), agent.Failed); result.Error.Code != agent.CodeSessionMoved {
		t.Errorf("the child ended with %v", result.Error)
	}
	close(end)
	rig.Result(t, run, agent.Succeeded)
	world.holds(t)
}
