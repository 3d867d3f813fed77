package llm_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
)

var hello = chat.Request{Messages: []chat.Message{{Role: chat.User, Text: "hello"}}}

func serve(t testing.TB, api string, h http.Handler) llm.Profile {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return llm.Profile{Model: "m", BaseURL: server.URL + "/v1", API: api}
}

func canned(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func always(reply model.Reply) *model.Server {
	return &model.Server{Respond: func(model.Request) model.Reply { return reply }}
}

func eachAPI(t *testing.T, test func(t *testing.T, api string)) {
	for _, api := range []string{"chat", "responses", "anthropic", "gemini"} {
		t.Run(api, func(t *testing.T) { test(t, api) })
	}
}

// testingT is what a test, a benchmark and a property have in common.
type testingT interface {
	Helper()
	Fatal(...any)
}

func client(t testingT, p llm.Profile) *llm.Client {
	t.Helper()
	c, err := llm.New(p, nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func ask(t testing.TB, p llm.Profile, req chat.Request) llm.Reply {
	t.Helper()
	reply, err := client(t, p).Ask(t.Context(), "", req, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func failure(t *testing.T, p llm.Profile, key string) *provider.Error {
	t.Helper()
	reply, err := client(t, p).Ask(t.Context(), key, hello, nil)
	e, ok := errors.AsType[*provider.Error](err)
	reply.Tokens.CompletionTokens = 0 // The estimate of what was lost.
	reply.Form = llm.Reply{}.Form
	if !ok || !cmp.Equal(reply, llm.Reply{}) {
		t.Fatalf("got %+v and error %v, want only an *provider.Error", reply, err)
	}
	return e
}

func same[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func holds(t testing.TB, s, part string) {
	t.Helper()
	if !strings.Contains(s, part) {
		t.Errorf("%q is not in %q", part, s)
	}
}

func TestToolRoundTrip(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		server := &model.Server{Respond: model.Script(
			model.Reply{Chunks: []string{"Let me ", "look."}, Reasoning: "hm", Calls: []model.Call{{ID: "c1", Name: "read", Arguments: `{"path":"é"}`}}},
			model.Reply{Text: "It says", Length: true, NoUsage: true},
		)}
		p := serve(t, api, server)
		req := chat.Request{System: "Be brief.", Tools: []chat.Definition{{Name: "read"}}, Messages: hello.Messages}

		var pieces []string
		first, err := client(t, p).Ask(t.Context(), "", req, func(s string) { pieces = append(pieces, s) })
		if err != nil {
			t.Fatal(err)
		}
		same(t, []string{"Let me ", "look."}, pieces)
		if first.Finish != provider.Complete || first.Tokens.PromptTokens != server.Requests()[0].Tokens {
			t.Errorf("first reply: %+v", first)
		}

		req.Messages = append(req.Messages, first.Message, chat.Message{Role: chat.Tool, CallID: "c1", Text: "seen", Images: []string{"data:image/png;base64,AA=="}})
		if second := ask(t, p, req); second.Finish != provider.Cut || second.Tokens.PromptTokens > 0 || second.Message.Text != "It says" {
			t.Errorf("second reply: %+v", second)
		}
		got := server.Requests()[1]
		same(t, "Be brief.", got.System)
		same(t, []string{"read"}, got.Tools)
		same(t, "hm", first.Message.Reasoning)
		want := []model.Message{
			{Role: "user", Text: "hello"},
			{Role: "assistant", Text: "Let me look.", Reasoning: "hm", Calls: []model.Call{{ID: "c1", Name: "read", Arguments: `{"path":"é"}`}}},
			{Role: "tool", CallID: "c1", Text: "seen"},
			{Role: "user", Text: "The tool calls above returned these files.", Images: []string{"data:image/png;base64,AA=="}},
		}
		if api == "anthropic" || api == "gemini" {
			want[2].Images = want[3].Images
			want = want[:3]
		}
		same(t, want, got.Messages)
	})
}

func TestProfileShapesTheRequest(t *testing.T) {
	server := always(model.Say("ok"))
	p := serve(t, "chat", server)
	p.BaseURL = strings.TrimSuffix(p.BaseURL, "v1")
	p.Model = "gpt-3.5"
	p.Azure = &llm.Azure{APIVersion: "v9"}
	p.Headers = map[string]string{"X-Team": "a"}
	p.ExtraBody = map[string]any{"temperature": 0, "stream_options": nil}
	if _, err := client(t, p).Ask(t.Context(), "secret", hello, nil); err != nil {
		t.Fatal(err)
	}
	got := server.Requests()[0]
	same(t, "/openai/deployments/gpt-3.5/chat/completions?api-version=v9", got.URL)
	same(t, []string{"secret", "a", ""}, []string{got.Header.Get("Api-Key"), got.Header.Get("X-Team"), got.Header.Get("Authorization")})
	same(t, `{"max_completion_tokens":8192,"messages":[{"role":"user","content":"hello"}],"model":"gpt-3.5","stream":true,"temperature":0}`+"\n", string(got.Body))
}

func TestResponsesAreStatelessAndSchemasNotStrict(t *testing.T) {
	server := always(model.Say("ok"))
	ask(t, serve(t, "responses", server), chat.Request{CacheKey: "k", Messages: hello.Messages, Tools: []chat.Definition{{Name: "a", Schema: json.RawMessage(`{"type":"object"}`)}}})
	for _, part := range []string{`"store":false`, `"strict":false`, `"reasoning.encrypted_content"`, `"max_output_tokens":32000`, `"summary":"auto"`, `"prompt_cache_key":"k"`} {
		holds(t, string(server.Requests()[0].Body), part)
	}
}

func TestModelThatNeedsResponsesIsRefusedUnsent(t *testing.T) {
	server := always(model.Say("ok"))
	p := serve(t, "chat", server)
	p.Model = "gpt-6-sol"
	req := chat.Request{Messages: hello.Messages, Tools: []chat.Definition{{Name: "a"}}}
	_, err := client(t, p).Ask(t.Context(), "", req, nil)
	if e, ok := errors.AsType[*provider.Error](err); !ok || e.Kind != provider.Rejected || len(server.Requests()) > 0 {
		t.Fatalf("got %v", err)
	}
	holds(t, err.Error(), "api: responses")

	p.ExtraBody = map[string]any{"reasoning_effort": "none"}
	ask(t, p, req)
}

func TestCancelInMidStreamIsNoAnswer(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		p := serve(t, api, always(model.Reply{Text: "so far", Hold: make(chan struct{})}))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		reply, err := client(t, p).Ask(ctx, "", hello, func(string) { cancel() })
		if !errors.Is(err, context.Canceled) || reply.Message.Text != "" {
			t.Errorf("got %+v and error %v", reply, err)
		}
	})
}

func TestCallsShareAConnection(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		var connections atomic.Int32
		server := httptest.NewUnstartedServer(always(model.Reply{Text: "ok", Pause: time.Microsecond}))
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		}
		server.Start()
		defer server.Close()
		for range 20 {
			ask(t, llm.Profile{Model: "m", BaseURL: server.URL, API: api}, hello)
		}
		if n := connections.Load(); n > 10 {
			t.Errorf("20 calls opened %d connections", n)
		}
	})
}

func TestModelsAreListedWithoutAModelName(t *testing.T) {
	p := serve(t, "", canned(200, `{"data":[{"id":"b"},{"id":"a"}]}`))
	got, err := llm.Models(t.Context(), llm.Profile{BaseURL: p.BaseURL}, "")
	if err != nil {
		t.Fatal(err)
	}
	same(t, []string{"a", "b"}, got)

	_, err = llm.Models(t.Context(), serve(t, "", canned(401, `{"detail":"no"}`)), "")
	same[error](t, &provider.Error{Kind: provider.Auth, Message: "HTTP 401: no"}, err)
}

// BenchmarkAsk sends 100 rounds of 8 KiB results to a server that only reads them.
func BenchmarkAsk(b *testing.B) {
	p := serve(b, "chat", canned(200, sse(`{"tool_calls":[{"id":"a","function":{"name":"read","arguments":"{}"}}]}`)+done))
	req := chat.Request{Messages: hello.Messages}
	for range 100 {
		m := ask(b, p, req).Message
		req.Messages = append(req.Messages, m, chat.Message{Role: chat.Tool, CallID: m.Calls[0].ID, Text: strings.Repeat("a line of text.\n", 512)})
	}
	for b.Loop() {
		ask(b, p, req)
	}
}
