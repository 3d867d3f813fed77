package loop

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/worker"
)

func TestCutStreamIsRetriedAndLeavesNoText(t *testing.T) {
	t.Parallel()
	for _, api := range []string{"chat", "responses"} {
		t.Run(api, func(t *testing.T) {
			w := setUp(t, inOrder(testsuite.Reply{Chunks: []string{"half ", "of it"}, Cut: true}, testsuite.Say("whole"), testsuite.Say("more")),
				profile("default", worker.Model{API: api}))
			result := w.succeed(inSession("first"))
			if result.Text != "whole" || result.Usage.ModelCalls != 1 || result.Usage.UnknownCalls != 1 {
				t.Errorf("got %+v", result)
			}
			w.succeed(inSession("second"))
			if got := conversation(w.last()); got != "first\nwhole\nsecond\n" {
				t.Errorf("the session holds %q", got)
			}
		})
	}
}

func TestSilentProviderTimesOutAndUsesUpTheUnknownCalls(t *testing.T) {
	t.Parallel()
	for name, everyTick := range map[string]func(http.ResponseWriter){
		"no headers":   func(http.ResponseWriter) {},
		"only headers": func(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() },
		"only comments": func(w http.ResponseWriter) {
			_, _ = fmt.Fprint(w, ": wait\n\n")
			_ = http.NewResponseController(w).Flush()
		},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				_, _ = io.Copy(io.Discard, r.Body) // The server notices a closed connection only after that.
				w.Header().Set("Content-Type", "text/event-stream")
				for ; r.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
					everyTick(w)
				}
			}))
			t.Cleanup(silent.Close)
			w := setUp(t, testsuite.Script(), profile("default", worker.Model{BaseURL: silent.URL, FirstByteTimeout: agent.Duration(time.Second)}))
			result := w.run(agent.Request{Prompt: "go", Budget: agent.Budget{MaxUnknownCalls: new(1)}})
			wantFailure(t, result, agent.CodeBudgetExceeded, "max_unknown_calls")
			if calls.Load() != 2 || result.Usage.UnknownCalls != 2 || result.Usage.PromptTokens == 0 {
				t.Errorf("%d calls were sent, and the usage is %+v", calls.Load(), result.Usage)
			}
		})
	}
}

func TestRefusalThatWouldRecurStopsAtOnceInTheProvidersWords(t *testing.T) {
	refusals := map[agent.Code]testsuite.Reply{
		agent.CodeModelQuota:     {Status: 429, Code: "insufficient_quota", Text: "check your plan"},
		agent.CodeModelAuth:      {Status: 401, Text: "incorrect key"},
		agent.CodeModelRejected:  {Status: 400, Text: "unsupported value"},
		agent.CodeInvalidRequest: {Status: 404, Text: "the model does not exist"},
	}
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply { return refusals[agent.Code(r.Prompt())] })
	for code, refusal := range refusals {
		result := w.run(agent.Request{Prompt: string(code)})
		wantFailure(t, result, code, refusal.Text)
		if result.Retryable || result.SideEffects != agent.EffectsNone || result.Usage.PromptTokens != 0 {
			t.Errorf("got %+v", result)
		}
	}
	w.wantRequests(len(refusals))
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	asked := make(chan time.Time, 10)
	replies := inOrder(testsuite.Reply{Status: 429, RetryAfter: 2 * time.Second}, testsuite.Say("done"))
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		asked <- time.Now()
		return replies(r)
	})
	result := w.succeed(agent.Request{Prompt: "go", Budget: agent.Budget{MaxUnknownCalls: new(0)}})
	if first, second := <-asked, <-asked; second.Sub(first) < 2*time.Second || result.Usage.ModelCalls != 1 {
		t.Errorf("asked again after %v, with usage %+v", second.Sub(first), result.Usage)
	}
}

func TestReplyAtTheOutputLimitIsContinuedWithoutItsCalls(t *testing.T) {
	cut := testsuite.Use("write_file", args{"path": "a", "content": "the first half"})
	cut.Text, cut.Length = "Once upon", true
	w := setUp(t, testsuite.Script(cut, testsuite.Say(" a time.")))
	if result := w.succeed(w.inWorkspace("go")); result.Text != "Once upon a time." || w.has("a") {
		t.Errorf("got %q; the file exists: %v", result.Text, w.has("a"))
	}
	wantText(t, lastText(w.last()), "output limit")
}

func TestContinuationIsBounded(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		return testsuite.Reply{Text: strings.TrimPrefix(r.Prompt(), "empty"), Length: r.Prompt() != "empty"}
	})
	wantFailure(t, w.run(agent.Request{Prompt: "on and on"}), agent.CodeNoProgress, "output limit")
	wantFailure(t, w.run(agent.Request{Prompt: "empty"}), agent.CodeNoProgress, "was empty")
	w.wantRequests(8)
}
