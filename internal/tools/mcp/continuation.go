package mcp

import (
	"context"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// The pause before a call is continued doubles from the first of these to the second.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// asksToContinue reports whether a server has ended a request only to be asked again with its state.
func asksToContinue(result *sdk.CallToolResult) bool {
	return result.NeedsInput() && len(result.InputRequests) == 0 && result.RequestState != ""
}

// hasOnlyState reports whether a reply has a state and no result, though it does not ask to go on.
// To send the call again might repeat it, and to report an empty success might be false.
func hasOnlyState(result *sdk.CallToolResult) bool {
	return result.RequestState != "" && len(result.Content) == 0 && result.StructuredContent == nil && !result.IsError
}

// continueCall sends the next request of a call. The tool has begun, and may be at work in the
// meantime, so an error leaves the outcome unknown.
func (x *exchange) continueCall(ctx context.Context) (*exchange, error) {
	pause := min(max(2*x.pause, firstPause), longestPause)
	select {
	case <-time.After(pause):
	case <-ctx.Done():
		return nil, fmt.Errorf("MCP server %s had not finished the call: %w", x.conn.id.server, ctx.Err())
	}
	params := &sdk.CallToolParams{Name: x.params.Name, Arguments: x.params.Arguments, RequestState: x.result.RequestState}
	next, err := x.conn.send(params, x.intent)
	if err != nil {
		return nil, notContinued(x.conn.failure(err))
	}
	next.pause = pause
	return next, nil
}

func notContinued(cause error) error {
	return fmt.Errorf("the tool had begun, and could not be asked for the rest: %w", cause)
}
