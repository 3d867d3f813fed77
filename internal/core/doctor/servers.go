package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools/mcp"
)

// examineServers reports each MCP server that did not list its tools.
func examineServers(served mcp.Listing) []agent.Diagnosis {
	var found []agent.Diagnosis
	for i, cause := range slices.Concat(served.Vital, served.Missing) {
		diagnosis := agent.Diagnosis{Check: "MCP servers", Health: agent.HealthWarning, Detail: cause.Error()}
		switch {
		case errors.Is(cause, mcp.ErrNoCredentials):
			diagnosis.Health = agent.HealthOK
			diagnosis.Detail = "not tried, since the credentials function gives each run its secret: " + cause.Error()
		case errors.Is(cause, context.DeadlineExceeded):
			diagnosis.Detail += fmt.Sprintf("; it had %s, and may only be slow to start", patience)
		case i < len(served.Vital):
			diagnosis.Health = agent.HealthFailing
			diagnosis.Detail = "runs fail without the required " + cause.Error()
		}
		found = append(found, diagnosis)
	}
	return found
}
