package examples

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestHarnessTerminatesItsOwnWorkflowsAndNoOthers(t *testing.T) {
	t.Parallel()
	respond := func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Prompt() == "lead" {
			return testsuite.Use("delegate", `{"role": "clerk", "task": "pay"}`)
		}
		return testsuite.Use("pay", nil)
	}
	pay := agent.Tool{Name: "pay", Schema: []byte(`{"type": "object"}`), Run: neverCalled}
	options := worker.Options{Tools: []agent.Tool{pay}}
	options.Config.Permissions.Ask = []string{"pay"}
	outer := rig.InProcess(t, respond, options)
	queue := outer.Options.Config.TaskQueue + "-shared"
	options.Config.TaskQueue = queue
	start := func(t *testing.T, temporal temporalclient.Client, id string) {
		_, err := temporal.ExecuteWorkflow(t.Context(), temporalclient.StartWorkflowOptions{ID: id, TaskQueue: queue}, wire.WorkflowConsole)
		expect.NoError(t, err)
	}
	bystander := queue + "-bystander"
	start(t, outer.Temporal, bystander)

	left := []string{queue + "-console", queue + "-owner"}
	t.Run("inner", func(t *testing.T) {
		h := rig.InProcess(t, respond, options)
		run := h.Start(agent.Request{Prompt: "lead", Roles: []agent.Role{{Name: "clerk"}}})
		child := rig.State(t, run, agent.StateNeedsApproval).Pending[0].RunID
		start(t, h.Temporal, left[0])
		unserved := temporalclient.StartWorkflowOptions{TaskQueue: queue + "-unserved"}
		_, err := h.Temporal.SignalWithStartWorkflow(t.Context(), left[1], wire.SignalWake, nil, unserved, wire.WorkflowSandboxOwner)
		expect.NoError(t, err)
		left = append(left, run.ID(), child)
	})

	for _, id := range append(left, bystander) {
		described, err := outer.Temporal.DescribeWorkflowExecution(t.Context(), id, "")
		expect.NoError(t, err)
		status := described.GetWorkflowExecutionInfo().GetStatus()
		if terminated := status == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED; terminated == strings.HasSuffix(id, "bystander") {
			t.Errorf("%s is %s", id, status)
		}
	}
}

func neverCalled(context.Context, agent.Call, json.RawMessage) (string, error) {
	return "", agent.ErrRejected
}
