package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestOutcomeClaimsOnlyWhatTheReplyProves(t *testing.T) {
	for tool, want := range map[string]string{
		"a_b": "succeeded", "error": "failed", "busy": "failed", "invalid": "unknown", "internal": "unknown", "die": "unknown",
	} {
		t.Run(tool, func(t *testing.T) {
			calls := newLedger(t)
			pool := newPool(t, calls.stdio())
			result, err := use(t.Context(), pool, acme, "mcp__s__"+tool, `{}`, nil)
			if got := outcome(result, err); got != want {
				t.Errorf("outcome %s (%v), want %s", got, err, want)
			}
			mustUse(t, pool, acme, "mcp__s__pid", nil)
			if n := calls.count(tool); n != 1 {
				t.Errorf("called %d times", n)
			}
		})
	}
}

// onCall gives fault the requests that call the tool a_b.
func onCall(next http.Handler, fault http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte(`"a_b"`)) {
			fault(w, r)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func TestHTTPFaultNeverRepeatsACall(t *testing.T) {
	for name, tc := range map[string]struct {
		ran, status int
		want        string
	}{
		"dropped reply":   {1, 0, "unknown"},
		"gateway timeout": {1, 504, "unknown"},
		"unauthorized":    {0, 401, "rejected"},
		"lost session":    {0, 404, "rejected"},
		"redirect":        {0, 307, "rejected"},
	} {
		t.Run(name, func(t *testing.T) {
			calls := newLedger(t)
			server := calls.handler()
			pool := newPool(t, serve(t, onCall(server, func(w http.ResponseWriter, r *http.Request) {
				if tc.ran > 0 {
					server.ServeHTTP(httptest.NewRecorder(), r)
				}
				if tc.status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.Header().Set("Location", "/")
				w.WriteHeader(tc.status)
			})))
			result, err := use(t.Context(), pool, acme, "mcp__s__a_b", `{}`, nil)
			mustUse(t, pool, acme, "mcp__s__pid", nil)
			if got := outcome(result, err); got != tc.want || calls.count("a_b") != tc.ran {
				t.Errorf("%s (%v) after %d calls, want %s after %d", got, err, calls.count("a_b"), tc.want, tc.ran)
			}
		})
	}
}

func TestCallToAServerThatHasGoneIsRejected(t *testing.T) {
	web := httptest.NewServer(newLedger(t).handler())
	action, err := prepare(t.Context(), newPool(t, Server{URL: web.URL + "?key=hunter2"}), acme, "mcp__s__a_b", `{}`, nil)
	web.Close()
	if err != nil {
		t.Fatal(err)
	}
	if result, err := action.Do(t.Context()); outcome(result, err) != "rejected" || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestCanceledCallIsUnknown(t *testing.T) {
	calls := newLedger(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for calls.count("hang") == 0 && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		cancel()
	}()
	if result, err := use(ctx, newPool(t, calls.stdio()), acme, "mcp__s__hang", `{}`, nil); outcome(result, err) != "unknown" {
		t.Errorf("got %v", err)
	}
}

func TestImageBecomesAnArtifactOnEveryTransport(t *testing.T) {
	calls := newLedger(t)
	get := func(*http.Request) *sdk.Server { return fixture(string(calls)) }
	sse := serve(t, sdk.NewSSEHandler(get, nil))
	sse.Type = "sse"
	for name, server := range map[string]Server{
		"stdio": calls.stdio(), "sessions": serve(t, calls.handler()), "sse": sse,
		"stateless": serve(t, sdk.NewStreamableHTTPHandler(get, &sdk.StreamableHTTPOptions{Stateless: true})),
	} {
		if got := mustUse(t, newPool(t, server), acme, "mcp__s__image", nil).Text; !strings.HasPrefix(got, `[image/png, 6 bytes, saved as artifact "pixels"]`) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestQuestionCanBeAnsweredOnAnotherWorker(t *testing.T) {
	calls := newLedger(t)
	asked := mustUse(t, newPool(t, calls.stdio()), acme, "mcp__s__ask", nil)
	other := newPool(t, calls.stdio())
	again := mustUse(t, other, acme, "mcp__s__ask", answer(t, asked, "lots"))
	reply := answer(t, again, "3")
	if !strings.Contains(reply.Text, "does not fit") || !strings.Contains(reply.Text, "How many seats?") || calls.count("ask") != 1 {
		t.Errorf("after a bad answer and %d calls: %s", calls.count("ask"), reply.Text)
	}
	if got := mustUse(t, other, acme, "mcp__s__ask", reply).Text; got != "booking accept 3" {
		t.Errorf("got %q", got)
	}
}

func TestOlderServerKeepsItsCallOpenForTheAnswer(t *testing.T) {
	server := serve(t, newLedger(t).handler())
	pool := newPool(t, server)
	first := answer(t, mustUse(t, pool, acme, "mcp__s__ask", nil), "2")
	second := answer(t, mustUse(t, pool, acme, "mcp__s__ask", nil), "decline")

	if result, err := use(t.Context(), newPool(t, server), acme, "mcp__s__ask", `{}`, first); outcome(result, err) != "unknown" {
		t.Errorf("on another worker: %+v, %v", result, err)
	}
	if got := mustUse(t, pool, acme, "mcp__s__ask", second).Text; got != "booking decline <nil>" {
		t.Errorf("got %q", got)
	}
	if got := mustUse(t, pool, acme, "mcp__s__ask", first).Text; got != "booking accept 2" {
		t.Errorf("got %q", got)
	}
}

func TestQuestionThatCouldBeAnotherCallsIsDismissed(t *testing.T) {
	calls := newLedger(t)
	pool := newPool(t, serve(t, calls.handler()))
	c, err := pool.connect(t.Context(), acme, "s")
	if err != nil {
		t.Fatal(err)
	}
	c.mu.Lock()
	c.inFlight[new(exchange)] = true
	c.mu.Unlock()
	if got := mustUse(t, pool, acme, "mcp__s__ask", nil); got.Question != nil || got.Text != "booking cancel <nil>" {
		t.Errorf("got %+v", got)
	}
}
