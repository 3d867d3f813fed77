package loop

import (
	"context"

	"github.com/reckon/reckon/agent"
)

type order struct {
	ID string `json:"id"`
}

// refunds is the effect "refund", whose result is the given one.
func refunds(result string) agent.Tool {
	return agent.NewTool("refund", "", func(context.Context, agent.Call, order) (string, error) { return result, nil })
}
