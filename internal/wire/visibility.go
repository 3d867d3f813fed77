package wire

import (
	"context"
	"strings"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// Quote returns a value as a string in a query of Temporal's lists.
func Quote(value string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
}

// Namespace returns a connection's. The SDK has no way to ask, but fills it into a request before it sends that.
func Namespace(temporal client.Client) string {
	unsent, cancel := context.WithCancel(context.Background())
	cancel()
	request := new(workflowservice.ListWorkflowExecutionsRequest)
	_, _ = temporal.ListWorkflow(unsent, request)
	return request.GetNamespace()
}
