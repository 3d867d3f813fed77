package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
)

func TestServerThatIsDownFailsOnlyThoseWhoNeedIt(t *testing.T) {
	up := serve(t, newLedger(t).handler())
	for name, tc := range map[string]struct {
		required bool
		need     Need
		fails    bool
		missing  int
	}{
		"optional":               {missing: 1},
		"named":                  {need: Need{Named: []string{"mcp__gone__x"}}, fails: true},
		"required":               {required: true, fails: true},
		"required but ruled out": {required: true, need: Need{Named: []string{"mcp__s__pid"}, Only: true}},
	} {
		pool, err := NewPool(map[string]Server{"s": up, "gone": {Command: "no-such-server", Required: tc.required}}, nil, zap.NewNop())
		if err != nil {
			t.Fatal(err)
		}
		listing, err := pool.List(t.Context(), acme, tc.need)
		pool.Close()
		if (err != nil) != tc.fails || len(listing.Missing) != tc.missing || len(listing.Tools) != 15 {
			t.Errorf("%s: %d tools, missing %v, error %v", name, len(listing.Tools), listing.Missing, err)
		}
	}
}

func TestServerThatHangsIsWaitedForOnlyOnce(t *testing.T) {
	t.Parallel()
	var back atomic.Bool
	next := newLedger(t).handler()
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		methodOf(r) // a server notices a hang-up only once it has read the body
		if !back.Load() {
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	}))
	server.StartupTimeout = agent.Duration(2 * stalledPatience)
	pool := newPool(t, server)
	for _, want := range []string{"did not list its tools within", "has not answered since"} {
		if _, err := listAll(t, pool); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	back.Store(true)
	for {
		if all, _ := listAll(t, pool); len(all) > 0 {
			return
		}
	}
}

func TestExpiredSessionIsMendedBeforeTheCallIsSent(t *testing.T) {
	const withID = `{"jsonrpc":"2.0","id":ID,"error":{"code":-32000,"message":"no valid session"}}`
	for _, refusal := range []struct {
		status int
		body   string
	}{
		{404, ""}, {404, withID}, {400, withID}, {200, withID}, {401, ""}, {410, ""}, {500, "oops"},
		{400, strings.Replace(withID, "ID", "null", 1)},
	} {
		t.Run(fmt.Sprint(refusal.status), func(t *testing.T) {
			calls := newLedger(t)
			next := calls.handler()
			var latest, expired atomic.Value
			var sent atomic.Int32
			pool := newPool(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if methodOf(r) == "tools/call" {
					sent.Add(1)
				}
				session := r.Header.Get("Mcp-Session-Id")
				if session != expired.Load() {
					latest.Store(session)
					next.ServeHTTP(w, r)
					return
				}
				var request struct{ ID json.RawMessage }
				_ = json.NewDecoder(r.Body).Decode(&request)
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(refusal.status)
				_, _ = io.WriteString(w, strings.Replace(refusal.body, "ID", string(request.ID), 1))
			})))
			mustUse(t, pool, acme, "mcp__s__a_b", nil)
			expired.Store(latest.Load())
			mustUse(t, pool, acme, "mcp__s__a_b", nil)
			if sent.Load() != 2 || calls.count("a_b") != 2 {
				t.Errorf("two calls were sent %d times, and ran %d times", sent.Load(), calls.count("a_b"))
			}
		})
	}
}

func TestChangedListIsSeenBeforeTheCallIsSent(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		calls := newLedger(t)
		server := fixture(string(calls))
		entry := served(t, server, stateless)
		entry.Trusted = true
		pool := newPool(t, entry)
		mustUse(t, pool, acme, "mcp__s__pid", nil)

		add := func(name string) {
			server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
				func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return say("ran"), nil })
		}
		wantRefused := func(name, reason string) {
			result, err := use(t.Context(), pool, acme, "mcp__s__"+name, `{}`, nil)
			if outcome(result, err) != "rejected" || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s: got %+v, %v", name, result, err)
			}
		}
		server.RemoveTools("a_b")
		wantRefused("a_b", "no longer has")
		wantRefused("a_b", "no longer has")
		add("env")
		wantRefused("env", "now of class effect")
		add("new")
		mustUse(t, pool, acme, "mcp__s__new", nil)
	}
}
