package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
)

const newSessionWords = "ran in a new one"

// inBackground makes a call of a_b, and returns a function that waits for its end.
func inBackground(t *testing.T, pool *Pool) func() (tools.Result, error) {
	var result tools.Result
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = use(t.Context(), pool, acme, "mcp__s__a_b", `{}`, nil)
	}()
	return func() (tools.Result, error) {
		<-done
		return result, err
	}
}

// gate holds requests until it is opened.
type gate struct{ reached, open chan struct{} }

func newGate() gate { return gate{make(chan struct{}, 1), make(chan struct{})} }

func (g gate) before(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		g.reached <- struct{}{}
		select {
		case <-g.open:
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

func TestRefusedRequestLeavesOtherCallsInFlight(t *testing.T) {
	for _, method := range []string{"tools/list", "tools/call"} {
		for _, status := range []int{200, 400, 401, 404} {
			t.Run(fmt.Sprint(method, status), func(t *testing.T) {
				next := newLedger(t).handler()
				slow := newGate()
				var refuse atomic.Bool
				pool := newPool(t, serve(t, onCall(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if methodOf(r) != method || !refuse.Swap(false) {
						next.ServeHTTP(w, r)
						return
					}
					w.Header().Set("Content-Type", "application/json")
					w.WriteHeader(status)
					_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no"}}`)
				}), slow.before(next))))
				await := inBackground(t, pool)
				<-slow.reached
				refuse.Store(true)
				_, _ = use(t.Context(), pool, acme, "mcp__s__pid", `{}`, nil) // it is there to be refused
				close(slow.open)
				if result, err := await(); result.Text != "a_b" {
					t.Errorf("got %+v, %v", result, err)
				}
			})
		}
	}
}

func TestSessionOutlastsAPassingFaultAndItsLossIsTold(t *testing.T) {
	for _, tc := range []struct {
		status   int
		sessions int32
	}{{0, 1}, {429, 1}, {503, 1}, {404, 2}} {
		next := newLedger(t).handler()
		var fail atomic.Bool
		var sessions atomic.Int32
		pool := newPool(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if methodOf(r) == "initialize" {
				sessions.Add(1)
			}
			switch {
			case methodOf(r) != "tools/list" || !fail.Swap(false):
				next.ServeHTTP(w, r)
			case tc.status == 0:
				panic(http.ErrAbortHandler)
			default:
				w.WriteHeader(tc.status)
			}
		})))
		mustUse(t, pool, acme, "mcp__s__a_b", nil)
		fail.Store(true)
		told := strings.Contains(mustUse(t, pool, acme, "mcp__s__a_b", nil).Text, newSessionWords)
		if sessions.Load() != tc.sessions || told != (tc.sessions > 1) {
			t.Errorf("%d: %d sessions, and told is %t", tc.status, sessions.Load(), told)
		}
		if got := mustUse(t, pool, acme, "mcp__s__a_b", nil).Text; got != "a_b" {
			t.Errorf("%d: the next result is %q", tc.status, got)
		}
	}
}

func TestProcessThatRefusesAListingIsKept(t *testing.T) {
	pool := newPool(t, newLedger(t).quirky("lists once"))
	first := mustUse(t, pool, acme, "mcp__s__do", nil).Text
	if second := mustUse(t, pool, acme, "mcp__s__do", nil).Text; second != first {
		t.Errorf("the processes are %s and %s", first, second)
	}
}

func TestProcessIsNotKilledInACallThatWasGivenUp(t *testing.T) {
	t.Parallel()
	server := newLedger(t).quirky("second call lasts")
	server.StartupTimeout = agent.Duration(2 * time.Second)
	pool := newPool(t, server)
	pid, _ := strconv.Atoi(mustUse(t, pool, acme, "mcp__s__do", nil).Text)
	first, err := pool.connect(t.Context(), acme, "s")
	if err != nil {
		t.Fatal(err)
	}
	action, err := prepare(t.Context(), pool, acme, "mcp__s__do", `{}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if result, err := action.Do(ctx); outcome(result, err) != "unknown" {
		t.Fatalf("got %+v, %v", result, err)
	}
	got := mustUse(t, pool, acme, "mcp__s__do", nil).Text
	if !strings.Contains(got, newSessionWords) || first.ctx.Err() != nil || syscall.Kill(pid, 0) != nil {
		t.Errorf("got %q, and the first connection's end is %v", got, context.Cause(first.ctx))
	}
}

func TestBusyServerHoldsUpNoListing(t *testing.T) {
	t.Parallel()
	next := newLedger(t).handler()
	slow := newGate()
	var busy atomic.Bool
	server := serve(t, onCall(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if methodOf(r) == "tools/list" && busy.Load() {
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	}), slow.before(next)))
	pool := newPool(t, server)
	await := inBackground(t, pool)
	<-slow.reached
	busy.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), server.startupTimeout()/2)
	defer cancel()
	if listing, err := pool.List(ctx, acme, Need{}); len(listing.Tools) != 15 {
		t.Errorf("got %+v, %v", listing, err)
	}
	close(slow.open)
	if _, err := await(); err != nil {
		t.Error(err)
	}
}

func TestCallKeepsItsConnectionBetweenItsRequests(t *testing.T) {
	handler, _ := stepping(map[string]*sdk.CallToolResult{"": goOn("1"), "1": goOn("2"), "2": say("done")})
	first := newGate()
	var requests atomic.Int32
	pool := newPool(t, serve(t, onCall(handler, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			first.before(handler)(w, r)
			return
		}
		handler.ServeHTTP(w, r)
	})))
	await := inBackground(t, pool)
	<-first.reached
	c, err := pool.connect(t.Context(), acme, "s")
	if err != nil {
		t.Fatal(err)
	}
	x := c.asker() // the only call in flight
	close(first.open)
	<-x.done
	pool.retire(c)
	if result, err := await(); result.Text != "done" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestCallHasItsParameterHeadersWhileAListingIsUnderWay(t *testing.T) {
	const takes = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"},
		"where":{"type":"object","properties":{"shard":{"type":"integer","x-mcp-header":"Shard"},"live":{"type":"boolean","x-mcp-header":"Live"}}}}}`
	server := sdk.NewServer(&sdk.Implementation{Name: "regions"}, nil)
	server.AddTool(&sdk.Tool{Name: "do", InputSchema: json.RawMessage(takes)},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return say("ran"), nil })
	next := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	for _, region := range []string{"west", "Zürich", " west", "=?base64?x?="} {
		slow := newGate()
		var hold atomic.Bool
		pool := newPool(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if methodOf(r) == "tools/list" && hold.Load() {
				slow.before(next)(w, r)
				return
			}
			next.ServeHTTP(w, r)
		})))
		action, err := prepare(t.Context(), pool, acme, "mcp__s__do", `{"region":"`+region+`","where":{"shard":7.0,"live":true}}`, nil)
		if err != nil {
			t.Fatal(err)
		}
		hold.Store(true)
		go func() { _, _ = listAll(t, pool) }()
		<-slow.reached
		if result, err := action.Do(t.Context()); result.Text != "ran" {
			t.Errorf("%q: got %+v, %v", region, result, err)
		}
		close(slow.open)
	}
}

func TestSessionThatIsRefusedOnlyAtACallIsReplaced(t *testing.T) {
	next := newLedger(t).handler()
	var expired atomic.Value
	pool := newPool(t, serve(t, onCall(next, func(w http.ResponseWriter, r *http.Request) {
		session := r.Header.Get("Mcp-Session-Id")
		expired.CompareAndSwap(nil, session)
		if expired.Load() == session {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		next.ServeHTTP(w, r)
	})))
	if result, err := use(t.Context(), pool, acme, "mcp__s__a_b", `{}`, nil); outcome(result, err) != "rejected" {
		t.Errorf("got %+v, %v", result, err)
	}
	mustUse(t, pool, acme, "mcp__s__a_b", nil)
}

func TestServerThatHangsOnceOpenHoldsUpOnlyOneRun(t *testing.T) {
	t.Parallel()
	next := newLedger(t).handler()
	reopening := newGate()
	var hung atomic.Bool
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch method := methodOf(r); {
		case hung.Load() && method == "server/discover":
			reopening.before(next)(w, r)
		case hung.Load() && (method == "tools/list" || method == "initialize"):
			<-r.Context().Done()
		default:
			next.ServeHTTP(w, r)
		}
	}))
	server.StartupTimeout = agent.Duration(3 * stalledPatience)
	pool := newPool(t, server)
	mustUse(t, pool, acme, "mcp__s__a_b", nil)
	hung.Store(true)
	go func() { _, _ = listAll(t, pool) }()
	<-reopening.reached
	if _, err := listAll(t, pool); err == nil || !strings.Contains(err.Error(), "has not answered since") {
		t.Errorf("got %v", err)
	}
}

func TestRepeatAndProbeWaitForTheEndOfAProcessThatMayHaveTheCall(t *testing.T) {
	t.Parallel()
	for name, followUp := range map[string]func(context.Context, remoteTool) error{
		"repeat": func(ctx context.Context, tool remoteTool) error {
			_, err := tool.connect(ctx)
			return err
		},
		"probe": func(ctx context.Context, tool remoteTool) error {
			_, err := tool.read(ctx, &sdk.CallToolParams{Name: "do"})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newLedger(t).quirky("second call lasts")
			server.Classes = map[string]agent.Class{"do": agent.ClassIdempotent}
			pool := newPool(t, server)
			pid, _ := strconv.Atoi(mustUse(t, pool, acme, "mcp__s__do", nil).Text)
			first, err := pool.connect(t.Context(), acme, "s")
			if err != nil {
				t.Fatal(err)
			}
			x, err := first.send(&sdk.CallToolParams{Name: "do"}, intent{})
			if err != nil {
				t.Fatal(err)
			}
			x.abandon()
			pool.retire(first)

			tool := remoteTool{pool: pool, scope: acme, server: "s", listed: (*first.catalog.Load())["mcp__s__do"]}
			if err := followUp(t.Context(), tool); err != nil {
				t.Fatal(err)
			}
			if syscall.Kill(pid, 0) == nil {
				t.Error("the first process is still there")
			}
		})
	}
}

func TestConnectionThatIsTurnedAwayClosesWithItsLastCall(t *testing.T) {
	pool := newPool(t, serve(t, onCall(newLedger(t).handler(), func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	})))
	c, err := pool.connect(t.Context(), acme, "s")
	if err != nil {
		t.Fatal(err)
	}
	if result, err := use(t.Context(), pool, acme, "mcp__s__a_b", `{}`, nil); outcome(result, err) != "rejected" {
		t.Errorf("got %+v, %v", result, err)
	}
	if c.ctx.Err() == nil {
		t.Error("the connection is still open")
	}
}
