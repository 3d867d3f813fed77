package workflows

import (
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Register adds reckon's workflows to a worker or a replayer.
func Register(to worker.WorkflowRegistry) {
	to.RegisterWorkflowWithOptions(agentRun, workflow.RegisterOptions{Name: agent.WorkflowType})
	to.RegisterWorkflowWithOptions(reconcileRun, workflow.RegisterOptions{Name: wire.WorkflowReconcile})
	to.RegisterWorkflowWithOptions(completeCall, workflow.RegisterOptions{Name: wire.WorkflowComplete})
	to.RegisterWorkflowWithOptions(toolActivity, workflow.RegisterOptions{Name: wire.WorkflowToolActivity})
	to.RegisterWorkflowWithOptions(sandboxOwner, workflow.RegisterOptions{Name: wire.WorkflowSandboxOwner})
	to.RegisterWorkflowWithOptions(deliver, workflow.RegisterOptions{Name: wire.WorkflowWebhook})
	to.RegisterWorkflowWithOptions(pingHost, workflow.RegisterOptions{Name: wire.WorkflowPingHost})
	to.RegisterWorkflowWithOptions(console, workflow.RegisterOptions{Name: wire.WorkflowConsole})
}
