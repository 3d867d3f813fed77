package main

import (
	"encoding/json"
	"errors"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
)

// Ticket is the input of [Triage].
type Ticket struct {
	Text string
	// AgentQueue is the task queue that reckon's workers serve.
	AgentQueue string
}

var routing = json.RawMessage(`{
	"type": "object", "required": ["team"],
	"properties": {"team": {"enum": ["billing", "shipping", "support"]}}
}`)

// Triage asks an agent which team a ticket is for, and leaves it to a person if the agent fails.
func Triage(ctx workflow.Context, ticket Ticket) (string, error) {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: workflow.GetInfo(ctx).WorkflowExecution.ID + "-agent",
		TaskQueue:  ticket.AgentQueue,
		// A run allows a retry only if it failed for a passing reason, and changed nothing.
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 3},
		// The default terminates a run, which then cannot stop its actions and report on them.
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation: true,
	})
	request := agent.Request{Instructions: "Choose the team for this ticket.", Prompt: ticket.Text, OutputSchema: routing}

	var result agent.Result
	err := workflow.ExecuteChildWorkflow(ctx, agent.WorkflowType, request).Get(ctx, &result)
	// A run that failed or ended unknown carries its whole result as the error's first detail.
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Details(&result) == nil {
		return fmt.Sprintf("a person, since the agent's outcome is %s (%s)", result.Outcome, result.Error.Code), nil
	} else if err != nil {
		return "", err
	}
	var choice struct{ Team string }
	err = json.Unmarshal(result.Output, &choice)
	return choice.Team, err
}
