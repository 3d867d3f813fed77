package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestFormThatRefersToItselfIsRefused(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "forms"}, nil)
	server.AddTool(&sdk.Tool{Name: "ask", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			form := json.RawMessage(`{"type":"object","properties":{"a":{"type":"string"}},"anyOf":[{"$ref":"#"},{}]}`)
			if _, err := req.Session.Elicit(ctx, &sdk.ElicitParams{Message: "Which?", RequestedSchema: form}); err != nil {
				return say("refused"), nil
			}
			return say("answered"), nil
		})
	pool := newPool(t, serve(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)))
	result := mustUse(t, pool, acme, "mcp__s__ask", nil)
	if result.Question != nil {
		result = mustUse(t, pool, acme, "mcp__s__ask", answer(t, result, "this"))
	}
	if result.Text != "refused" {
		t.Errorf("got %+v", result)
	}
}
