package llm_test

import (
	"bytes"
	"net/http"
	"slices"
	"testing"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
)

var pixel = chat.Media{Type: "image/png", URL: "data:image/png;base64,AA=="}

// fussy refuses the requests that hold some text, in these words.
func fussy(unwanted, words string) *model.Server {
	return &model.Server{Respond: func(r model.Request) model.Reply {
		if bytes.Contains(r.Body, []byte(unwanted)) {
			return model.Reply{Status: 400, Text: words}
		}
		return thinker
	}}
}

func TestServerThatWantsLessIsAskedOnceMoreAndThenRemembered(t *testing.T) {
	shown := slices.Clone(afterResult)
	shown[2].Media = []chat.Media{pixel}
	for _, c := range []struct{ api, unwanted, words string }{
		{"responses", `"summary":"auto"`, "Your organization must be verified to generate reasoning summaries."},
		{"gemini", `includeThoughts`, "Thinking is not enabled for this model."},
		{"anthropic", `"max_tokens":32000`, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens"},
		{"chat", `"toolu_01"},{"role":"user"`, "Unexpected role 'user' after role 'tool'"},
		{"chat", `image_url`, "No endpoints found that support image input"},
	} {
		t.Run(c.words, func(t *testing.T) {
			server := fussy(c.unwanted, c.words)
			p := serve(t, c.api, server)
			shown[1].Origin = ask(t, llm.Profile{Model: p.Model, API: p.API, BaseURL: p.BaseURL}, hello).Message.Origin
			before := len(server.Requests())
			converse(t, client(t, p), chat.Request{Tools: withTool.Tools, Messages: slices.Clone(shown)}, 2)
			same(t, 3, len(server.Requests())-before)
		})
	}
}

func TestWhatWasAskedForIsNeverGivenUp(t *testing.T) {
	server := fussy("image_url", "This model does not support image input")
	_, err := client(t, serve(t, "chat", server)).Ask(t.Context(), "", chat.Request{Messages: []chat.Message{{Role: chat.User, Text: "see", Media: []chat.Media{pixel}}}}, nil)
	if err == nil || len(server.Requests()) != 1 {
		t.Errorf("an attachment was refused, and %d requests ended in %v", len(server.Requests()), err)
	}

	server = fussy("20000", "max_tokens is too large")
	p := serve(t, "anthropic", server)
	p.MaxOutputTokens = 20000
	same(t, provider.Rejected, failure(t, p, "").Kind)
	same(t, 1, len(server.Requests()))
}

func TestSignaturesThatNoLongerHoldAreLeftOutForGood(t *testing.T) {
	server := &model.Server{Respond: func(r model.Request) model.Reply {
		if r.Turn() > 0 && r.Messages[1].Reasoning != "" {
			return model.Reply{Status: 400, Text: "The encrypted content for item rs_1 could not be verified."}
		}
		return thinker
	}}
	converse(t, client(t, serve(t, "responses", server)), withTool, 3)
	requests := server.Requests()
	same(t, 4, len(requests))
	same(t, "hm", requests[3].Messages[3].Reasoning)
}

func TestWindowIsAskedOfTheEndpoint(t *testing.T) {
	for name, c := range map[string]struct {
		api, path, body string
		want            llm.Limits
	}{
		"vLLM":                {"chat", "/v1/models", `{"data":[{"id":"x"},{"id":"m","max_model_len":16000}]}`, llm.Limits{Window: 16000, Output: 4000}},
		"OpenRouter":          {"chat", "/v1/models", `{"data":[{"id":"m","context_length":99,"top_provider":{"context_length":64000,"max_completion_tokens":4096}}]}`, llm.Limits{Window: 64000, Output: 4096}},
		"llama.cpp":           {"responses", "/v1/models", `{"data":[{"id":"a.gguf","meta":{"n_ctx":4096,"n_ctx_train":8192}}]}`, llm.Limits{Window: 4096, Output: 1024}},
		"older llama.cpp":     {"chat", "/props", `{"default_generation_settings":{"n_ctx":2048}}`, llm.Limits{Window: 2048, Output: 512}},
		"llama.cpp as Claude": {"anthropic", "/v1/models", `{"data":[{"id":"m","meta":{"n_ctx":4096}}]}`, llm.Limits{Window: 4096, Output: 1024}},
		"Anthropic":           {"anthropic", "/v1/models/m", `{"id":"m","max_input_tokens":1000000,"max_tokens":16000}`, llm.Limits{Window: 1000000, Output: 16000}},
		"Gemini":              {"gemini", "/v1beta/models/m", `{"inputTokenLimit":500000,"outputTokenLimit":65536}`, llm.Limits{Window: 500000, Output: 32000}},
		"Ollama":              {"chat", "/v1/models", `{"data":[{"id":"m"}]}`, llm.Limits{Window: 128000, Output: 8192}},
	} {
		t.Run(name, func(t *testing.T) {
			routes := http.NewServeMux()
			routes.HandleFunc(c.path, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				canned(200, c.body)(w, r)
			})
			got := client(t, serve(t, c.api, routes))
			same(t, true, got.NeedsLimits(2000))
			got.AskLimits(t.Context(), "")
			same(t, c.want, got.Limits())
			same(t, false, got.NeedsLimits(2000))
			same(t, name == "Ollama", got.Warning() != "")
		})
	}
	same(t, false, client(t, llm.Profile{Model: "m", API: "anthropic", ContextWindow: 9000}).NeedsLimits(2000))
}
