package mcp

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const longID = `{"id":1234567890123456789}`

func TestLongNumbersInStructuredContentStayExact(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "ids"}, nil)
	server.AddTool(&sdk.Tool{Name: "do", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: say("served").Content, StructuredContent: json.RawMessage(longID)}, nil
		})
	get := func(*http.Request) *sdk.Server { return server }
	sse := serve(t, sdk.NewSSEHandler(get, nil))
	sse.Type = "sse"
	for name, entry := range map[string]Server{
		"stdio":  newLedger(t).quirky("long id"),
		"sse":    sse,
		"events": served(t, server, false),
		"json":   serve(t, sdk.NewStreamableHTTPHandler(get, &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true})),
	} {
		pool := newPool(t, entry)
		if got := mustUse(t, pool, acme, "mcp__s__do", nil).Text; got != "served\n"+longID {
			t.Errorf("%s: the model is shown %q", name, got)
		}
		tool := remoteTool{pool: pool, scope: acme, server: "s"}
		tool.listed.Timeout = probeTimeout
		if got, err := tool.read(t.Context(), &sdk.CallToolParams{Name: "do"}); got.text != longID {
			t.Errorf("%s: a probe reads %q, %v", name, got.text, err)
		}
	}
}

func TestEventOverSeveralLinesIsReadExactlyAfterOneThatIsNoMessage(t *testing.T) {
	pool := newPool(t, serve(t, onCall(newLedger(t).handler(), func(w http.ResponseWriter, r *http.Request) {
		var request struct{ ID json.RawMessage }
		_ = json.NewDecoder(r.Body).Decode(&request)
		const event = ": hello\r\n\r\ndata: {'jsonrpc':'2.0','id':null}\n\n" +
			"data: {'jsonrpc':'2.0','id':ID,\r\nevent: message\r\ndata:'result':{'content':[],'structuredContent':" + longID + "}}\r\n\r\n"
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, strings.NewReplacer("'", `"`, "ID", string(request.ID)).Replace(event))
	})))
	if got := mustUse(t, pool, acme, "mcp__s__a_b", nil).Text; got != longID {
		t.Errorf("got %q", got)
	}
}
