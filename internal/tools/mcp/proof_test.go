package mcp

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/internal/tools"
)

// stateless speaks protocol 2026-07-28, which gives some JSON-RPC errors an HTTP status.
func (l ledger) stateless() http.Handler {
	server := fixture(string(l))
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
}

func TestErrorCodeAfterActingIsUnknownOnEveryTransport(t *testing.T) {
	for _, tool := range []string{"invalid", "unfound"} {
		for transport, server := range map[string]func(ledger) Server{
			"stdio":     ledger.stdio,
			"sessions":  func(l ledger) Server { return serve(t, l.handler()) },
			"stateless": func(l ledger) Server { return serve(t, l.stateless()) },
		} {
			calls := newLedger(t)
			result, err := use(t.Context(), newPool(t, server(calls)), acme, "mcp__s__"+tool, `{}`, nil)
			if got := outcome(result, err); got != "unknown" || calls.count(tool) != 1 {
				t.Errorf("%s over %s: %s (%v) after %d calls", tool, transport, got, err, calls.count(tool))
			}
		}
	}
}

func TestStatusIsProofOnlyIfTheCallWasNotTakenUp(t *testing.T) {
	const (
		reply = `{"jsonrpc":"2.0","id":3,"error":{"code":-32000,"message":"the bank said no"}}`
		// The TypeScript SDK's answer to a session that it does not know.
		noSession = `{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"Session not found"}}`
	)
	for name, tc := range map[string]struct {
		handler    func(ledger) http.Handler
		status     int
		body, want string
	}{
		"expired session":       {ledger.handler, 404, noSession, "rejected"},
		"404 with a reply":      {ledger.handler, 404, reply, "unknown"},
		"404 without a session": {ledger.stateless, 404, "", "unknown"},
		"403 with a reply":      {ledger.handler, 403, reply, "unknown"},
		"see other":             {ledger.handler, 303, "", "unknown"},
	} {
		pool := newPool(t, serve(t, onCall(tc.handler(newLedger(t)), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/")
			w.WriteHeader(tc.status)
			_, _ = io.WriteString(w, tc.body)
		})))
		result, err := use(t.Context(), pool, acme, "mcp__s__a_b", `{}`, nil)
		if got := outcome(result, err); got != tc.want {
			t.Errorf("%s: %s (%v), want %s", name, got, err, tc.want)
		}
	}
}

func TestUndeliveredAnswerDoesNotDenyThatTheToolBegan(t *testing.T) {
	web := httptest.NewServer(newLedger(t).stateless())
	pool := newPool(t, Server{URL: web.URL})
	reply := answer(t, mustUse(t, pool, acme, "mcp__s__ask", nil), "3")
	action, err := prepare(t.Context(), pool, acme, "mcp__s__ask", `{}`, reply)
	web.Close()
	if err != nil {
		t.Fatal(err)
	}

	result, err := action.Do(t.Context())
	if outcome(result, err) != "failed" || !strings.Contains(err.Error(), "had begun") {
		t.Errorf("got %v", err)
	}
}

func TestAnswerThatCannotBePreparedSaysThatTheToolBegan(t *testing.T) {
	web := httptest.NewServer(newLedger(t).stateless())
	pool := newPool(t, Server{URL: web.URL})
	tool, _, err := pool.Tool(t.Context(), acme, "mcp__s__ask")
	if err != nil {
		t.Fatal(err)
	}
	reply := answer(t, mustUse(t, pool, acme, "mcp__s__ask", nil), "3")
	web.Close()
	pool.Close()

	_, err = tool.Prepare(t.Context(), tools.Call{Reply: reply})
	if err == nil || !strings.Contains(err.Error(), "had begun") {
		t.Errorf("got %v", err)
	}
}
