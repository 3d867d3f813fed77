package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// stepping is a server whose tool replies by the state that it is sent. states are those so far.
func stepping(replies map[string]*sdk.CallToolResult) (handler http.Handler, states func() []string) {
	var mu sync.Mutex
	var seen []string
	server := sdk.NewServer(&sdk.Implementation{Name: "steps"}, nil)
	server.AddTool(&sdk.Tool{Name: "a_b", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			mu.Lock()
			defer mu.Unlock()
			seen = append(seen, request.Params.RequestState)
			return replies[request.Params.RequestState], nil
		})
	handler = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	return handler, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func goOn(state string) *sdk.CallToolResult {
	return &sdk.CallToolResult{RequestState: state, InputRequests: sdk.InputRequestMap{}}
}

func TestCallGoesOnWithTheServersState(t *testing.T) {
	handler, states := stepping(map[string]*sdk.CallToolResult{"": goOn("1"), "1": goOn("2"), "2": say("done")})
	got := mustUse(t, newPool(t, serve(t, handler)), acme, "mcp__s__a_b", nil).Text
	if got != "done" || !slices.Equal(states(), []string{"", "1", "2"}) {
		t.Errorf("got %q after the states %q", got, states())
	}
}

func TestStateInACompleteReplyIsNeitherSuccessNorSentBack(t *testing.T) {
	handler, states := stepping(map[string]*sdk.CallToolResult{"": {RequestState: "1"}})
	result, err := use(t.Context(), newPool(t, serve(t, handler)), acme, "mcp__s__a_b", `{}`, nil)
	if outcome(result, err) != "unknown" || len(states()) != 1 {
		t.Errorf("got %+v, %v after the states %q", result, err, states())
	}
}

func TestRefusedContinuationDoesNotDenyThatTheToolBegan(t *testing.T) {
	handler, _ := stepping(map[string]*sdk.CallToolResult{"": goOn("1")})
	var requests atomic.Int32
	pool := newPool(t, serve(t, onCall(handler, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})))
	result, err := use(t.Context(), pool, acme, "mcp__s__a_b", `{}`, nil)
	if outcome(result, err) != "unknown" || requests.Load() != 2 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}
