package loop

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/telemetry"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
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
	must(t, err)
	if diff := cmp.Diff(want, w.wait(run)); diff != "" || len(w.summaries()) == 0 {
		t.Errorf("after %d summaries: %s", len(w.summaries()), diff)
	}
	w.wantRequests(asked)
}

// Temporal runs an activity again if its answer is lost. Here every one of them is.
func TestRepeatedActivityBuysNoReplyOrSummaryAgain(t *testing.T) {
	t.Parallel()
	ctx, dir, task := t.Context(), t.TempDir(), engine.Task{WorkflowID: "run", Execution: "execution", Position: store.NewPosition(nil)}
	model := testsuite.NewModel(t, reader(8, 100, remark))
	e, err := engine.New(ctx, engine.Options{
		Config: worker.Config{DataDir: dir, Store: filepath.Join(dir, "store.db"), Models: map[string]worker.Model{
			"default": {Model: "scripted", BaseURL: model.URL, ContextWindow: 8000},
		}},
		Tools: []agent.Tool{pages()}, Cluster: engine.Cluster{Unindexed: func(context.Context) string { return "" }},
		Metrics: telemetry.NewMetrics(), Log: zap.NewNop(),
	})
	must(t, err)
	defer e.Close()

	opened := twice(t, task, e.Preflight, wire.Opening{Key: "key", Request: json.RawMessage(`{"prompt": "go"}`)})
	var reply wire.Reply
	var steps, summaries int
	for !reply.Final {
		steps++
		asking := wire.Asking{Ref: opened.Ref, Step: steps}
		for reply = twice(t, task, e.AskModel, asking); reply.Full; reply = twice(t, task, e.AskModel, asking) {
			twice(t, task, e.Compact, asking)
			asking.Compactions++
			summaries++
		}
		for _, call := range reply.Calls {
			twice(t, task, e.CallTool, wire.Dispatch{Ref: opened.Ref, Call: call, Attempt: 1})
		}
	}
	if asked := len(model.Requests()); summaries == 0 || asked != steps+summaries || reply.Usage.ModelCalls != asked {
		t.Errorf("%d steps and %d summaries took %d requests, and the usage is %+v", steps, summaries, asked, reply.Usage)
	}
}

func twice[In, Out any](t *testing.T, task engine.Task, activity func(context.Context, engine.Task, In) (Out, error), in In) Out {
	t.Helper()
	first, err := activity(t.Context(), task, in)
	must(t, err)
	second, err := activity(t.Context(), task, in)
	must(t, err)
	if diff := cmp.Diff(first, second, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%+v got another answer the second time: %s", in, diff)
	}
	return second
}
