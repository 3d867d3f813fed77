package main

import (
	"encoding/json"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/workflows"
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
	request := agent.Request{Instructions: "Choose the team for this ticket.", Prompt: ticket.Text, OutputSchema: routing}
	result, err := workflows.RunAgent(ctx, request, workflows.ChildOptions{
		ID:        workflow.GetInfo(ctx).WorkflowExecution.ID + "-agent",
		TaskQueue: ticket.AgentQueue,
		// A run allows a retry only if it failed for a passing reason, and changed nothing.
		Retries: 2,
	})
	if err != nil {
		return "", err
	}
	if result.Outcome != agent.Succeeded {
		return fmt.Sprintf("a person, since the agent's outcome is %s (%s)", result.Outcome, result.Error.Code), nil
	}
	var choice struct{ Team string }
	err = json.Unmarshal(result.Output, &choice)
	return choice.Team, err
}
