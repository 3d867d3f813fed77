package wire

import "github.com/reckon/reckon/agent"

// TenantHeader narrows an HTTP request to one tenant, whose name it has escaped as in a query.
const TenantHeader = "Reckon-Tenant"

// Started is the HTTP API's reply to a request.
type Started struct {
	// RunID names the run that has the prompt.
	RunID string `json:"run_id"`
}

// HTTPFailure is the body of each of its errors.
type HTTPFailure struct {
	Error agent.Error `json:"error"`
}

// HTTPAck is its reply to a decision.
type HTTPAck struct {
	agent.Ack
	// Error repeats a refusal, in the form of any other error.
	Error *agent.Error `json:"error,omitempty"`
}
