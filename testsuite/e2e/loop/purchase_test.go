package loop

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestResetBuysNoReplyOrSummaryAgain(t *testing.T) {
	w := setUp(t, reader(8, 100, remark), tools(pages()), window(8000))
	run := w.Start(agent.Request{Prompt: "go"})
	want, asked := rig.Result(t, run, agent.Succeeded), len(w.Model.Requests())
	history := rig.History(t, w.Temporal, run.ID())
	first := slices.IndexFunc(history, func(e *historypb.HistoryEvent) bool { return e.GetWorkflowTaskCompletedEventAttributes() != nil })
	_, err := w.Temporal.ResetWorkflowExecution(w.ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.ID()}, WorkflowTaskFinishEventId: history[first].GetEventId(),
	})
	expect.NoError(t, err)
	if diff := cmp.Diff(want, w.wait(run)); diff != "" || len(w.summaries()) == 0 {
		t.Errorf("after %d summaries: %s", len(w.summaries()), diff)
	}
	w.wantRequests(asked)
}
