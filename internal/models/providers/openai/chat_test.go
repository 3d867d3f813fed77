package openai_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers"
	"github.com/reckon/reckon/internal/models/providers/openai"
	"github.com/reckon/reckon/internal/models/providers/providertest"
)

const chatStop = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`

var (
	chat = openai.Chat{MaxTokensField: "max_tokens"}

	image      = provider.Media{Type: "image/png", URL: "data:image/png;base64,AAAA"}
	pdf        = provider.Media{Name: "a.pdf", Type: "application/pdf", URL: "data:application/pdf;base64,BBBB"}
	searchTool = provider.Tool{Name: "search", Description: "Finds.", Schema: json.RawMessage(`{"type":"object"}`)}
	searchCall = provider.Call{ID: "c1", Name: "search", Arguments: `{"q":"<a>"}`}
)

func delta(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }

func finish(reason string) string { return `{"choices":[{"finish_reason":"` + reason + `"}]}` }

// chatReply returns what is made of a stream.
func chatReply(t *testing.T, events ...string) provider.Reply {
	t.Helper()
	return providertest.Ask(t, chat, providertest.Stream(t, events...).Hello("m"))
}

func TestChatSendsAConversationWithItsTools(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, chatStop)
	request := server.Hello("m",
		provider.Message{Role: provider.Assistant, Calls: []provider.Call{searchCall}},
		provider.Message{Role: provider.Result, CallID: "c1", Text: "found"},
	)
	request.System = "Be brief."
	request.Effort = "low"
	request.Tools = []provider.Tool{searchTool}
	providertest.Ask(t, chat, request)

	sent := server.Only()
	providertest.Equal(t, sent.URI, "/chat/completions")
	sent.Has("messages", `[
		{"role":"system","content":"Be brief."},
		{"role":"user","content":"hi"},
		{"role":"assistant","content":null,"tool_calls":[
			{"id":"c1","type":"function","function":{"name":"search","arguments":"{\"q\":\"<a>\"}"}}]},
		{"role":"tool","content":"found","tool_call_id":"c1"}]`)
	sent.Has("tools", `[{"type":"function","function":{"name":"search","description":"Finds.","parameters":{"type":"object"}}}]`)
	sent.Has("max_tokens", "100")
	sent.Has("reasoning_effort", `"low"`)
	sent.Has("stream_options.include_usage", "true")
}

func TestChatLeavesOutWhatIsBlank(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, chatStop)
	request := server.Hello("m")
	request.System = " \n"
	providertest.Ask(t, openai.Chat{MaxTokensField: "max_completion_tokens"}, request)

	sent := server.Only()
	sent.Has("messages", `[{"role":"user","content":"hi"}]`)
	sent.Has("max_completion_tokens", "100")
	sent.Lacks("tools", "reasoning_effort", "max_tokens")
}

func TestChatSendsFilesAfterTheirText(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, chatStop)
	request := server.Hello("m")
	request.Messages[0].Media = []provider.Media{image, pdf}
	providertest.Ask(t, chat, request)

	server.Only().Has("messages.0.content", `[
		{"type":"text","text":"hi"},
		{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},
		{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,BBBB"}}]`)
}

func TestCacheKeyGoesOnlyWhereItIsKnown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings providers.Settings
		sent     bool
	}{
		"OpenAI":               {providers.Settings{AtOpenAI: true}, true},
		"Azure's older routes": {providers.Settings{AtOpenAI: true, AzureVersion: "2024-10-21"}, false},
		"another server":       {providers.Settings{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := providertest.Stream(t, chatStop)
			request := server.Hello("m")
			request.CacheKey = "run-1"
			c.settings.MaxTokensField = "max_tokens"
			providertest.Ask(t, openai.ChatAPI.New(c.settings), request)
			providertest.Equal(t, strings.Contains(server.Only().Body, `"prompt_cache_key":"run-1"`), c.sent)
		})
	}
}

func TestClaudeBehindAGatewayIsAskedToCache(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, chatStop)
	request := server.Hello("anthropic/claude",
		provider.Message{Role: provider.Assistant, Text: "first"},
		provider.Message{Role: provider.User, Text: "end of the last request"},
		provider.Message{Role: provider.Assistant, Text: "second"},
		provider.Message{Role: provider.User, Text: "end of this one"},
	)
	request.System = "Be brief."
	request.CacheKey = "run-1"
	settings := providers.Settings{Host: "openrouter.ai", Model: request.Model, MaxTokensField: "max_tokens"}
	providertest.Ask(t, openai.ChatAPI.New(settings), request)

	sent := server.Only()
	for _, marked := range []string{"0", "3", "5"} {
		sent.Has("messages."+marked+".content.0.cache_control", `{"type":"ephemeral"}`)
	}
	providertest.Equal(t, strings.Count(sent.Body, "cache_control"), 3)
}

func TestKeyAndRouteFollowTheKindOfEndpoint(t *testing.T) {
	t.Parallel()
	const deployment = "/openai/deployments/gpt-4.1/chat/completions?api-version=v"
	type address struct{ URI, Bearer, APIKey string }
	for name, c := range map[string]struct {
		endpoint openai.Endpoint
		want     address
	}{
		"plain":             {openai.Endpoint{}, address{"/chat/completions", "Bearer " + providertest.Key, ""}},
		"Azure":             {openai.Endpoint{KeyHeader: true}, address{"/chat/completions", "", providertest.Key}},
		"older Azure":       {openai.Endpoint{KeyHeader: true, AzureVersion: "v"}, address{deployment, "", providertest.Key}},
		"older Azure Entra": {openai.Endpoint{AzureVersion: "v"}, address{deployment, "Bearer " + providertest.Key, ""}},
		"operator's header": {
			openai.Endpoint{Headers: map[string]string{"Authorization": "Basic x"}},
			address{"/chat/completions", "Basic x", ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := providertest.Stream(t, chatStop)
			providertest.Ask(t, openai.Chat{Endpoint: c.endpoint, MaxTokensField: "max_tokens"}, server.Hello("gpt-4.1"))
			sent := server.Only()
			providertest.Equal(t, address{sent.URI, sent.Header.Get("Authorization"), sent.Header.Get("Api-Key")}, c.want)
		})
	}
}

func TestExtraBodyAddsReplacesAndRemovesFields(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, chatStop)
	api := chat
	api.ExtraBody = map[string]any{"temperature": 0, "max_tokens": 7, "stream_options": nil}
	providertest.Ask(t, api, server.Hello("m"))

	sent := server.Only()
	sent.Has("temperature", "0")
	sent.Has("max_tokens", "7")
	sent.Lacks("stream_options")
}

func TestChatShowsTextAsItComesButNotReasoning(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, delta(`"reasoning_content":"hm"`), delta(`"content":"a"`), delta(`"content":"b"`), chatStop)
	var shown []string
	reply, err := chat.Ask(t.Context(), server.Hello("m"), func(d provider.Delta) {
		if d.Text != "" {
			shown = append(shown, d.Text)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	providertest.Equal(t, shown, []string{"a", "b"})
	providertest.Equal(t, reply.Text, "ab")
	providertest.Equal(t, reply.Reasoning, "hm")
}

func TestFragmentsOfCallsAreJoinedHoweverTheyAreLabelled(t *testing.T) {
	t.Parallel()
	want := []provider.Call{{ID: "1", Name: "a", Arguments: `{"n":1}`}, {ID: "2", Name: "b", Arguments: `{}`}}
	for name, fragments := range map[string][]string{
		"interleaved by index": {
			`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"n\""}}`,
			`{"index":1,"id":"2","function":{"name":"b","arguments":"{"}}`,
			`{"index":0,"function":{"arguments":":1}"}}`,
			`{"index":1,"function":{"arguments":"}"}}`,
		},
		"interleaved by id": {
			`{"id":"1","function":{"name":"a","arguments":"{\"n\""}}`,
			`{"id":"2","function":{"name":"b","arguments":"{}"}}`,
			`{"id":"1","function":{"arguments":":1}"}}`,
		},
		"one index for all": {
			`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"n\":1}"}}`,
			`{"index":0,"id":"2","function":{"name":"b","arguments":"{}"}}`,
		},
		"arguments as objects, and an empty call": {
			`{"index":0,"id":"1","function":{"name":"a","arguments":{"n":1}}}`,
			`{"index":1,"id":"2","function":{"name":"b","arguments":{}}}`,
			`{"index":2,"function":{}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var events []string
			for _, fragment := range fragments {
				events = append(events, delta(`"tool_calls":[`+fragment+`]`))
			}
			providertest.Equal(t, chatReply(t, append(events, finish("tool_calls"))...).Calls, want)
		})
	}
}

func TestChatReasoningGoesBackUnderTheNameItCameBy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		deltas []string
		want   string
	}{
		"reasoning_content": {[]string{`"reasoning_content":"a"`, `"reasoning_content":"b"`}, `"ab"`},
		"reasoning":         {[]string{`"reasoning":"a"`, `"reasoning":"b"`}, `"ab"`},
		"extra_content":     {[]string{`"extra_content":{"sig":"s"}`, `"extra_content":null`}, `{"sig":"s"}`},
		"content": {
			[]string{`"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]}]`},
			`[{"type":"thinking","thinking":[{"type":"text","text":"a"}]},{"type":"text","text":"ok"}]`,
		},
		"reasoning_details": {
			[]string{
				`"reasoning_details":[{"type":"t","text":"a","signature":""}]`,
				`"reasoning_details":[{"type":"t","text":"b","signature":"seal"}]`,
				`"reasoning_details":[{"type":"t","text":"c"},{"type":"e","data":"x"}]`,
			},
			`[{"type":"t","text":"ab","signature":"seal"},{"type":"t","text":"c"},{"type":"e","data":"x"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var events []string
			for _, fields := range c.deltas {
				events = append(events, delta(fields))
			}
			reply := chatReply(t, append(events, delta(`"content":"ok"`), chatStop)...)
			next := providertest.Stream(t, chatStop)
			providertest.Ask(t, chat, next.Hello("m", providertest.Said(reply)))
			next.Only().Has("messages.1."+name, c.want)
		})
	}
}

func TestChatTellsHowAReplyEnded(t *testing.T) {
	t.Parallel()
	text := delta(`"content":"a"`)
	for name, c := range map[string]struct {
		events []string
		want   provider.Reply
	}{
		"DONE with no reason":     {[]string{text, "[DONE]"}, provider.Reply{Text: "a"}},
		"not streamed":            {[]string{`{"choices":[{"message":{"content":"a"}}]}`}, provider.Reply{Text: "a"}},
		"at the limit, then stop": {[]string{text, finish("length"), chatStop}, provider.Reply{Text: "a", Finish: provider.Cut}},
		"filtered":                {[]string{text, finish("content_filter")}, provider.Reply{Finish: provider.Filtered}},
		"refused after a call": {
			[]string{delta(`"tool_calls":[{"function":{"name":"a"}}]`), delta(`"refusal":"no"`), chatStop},
			provider.Reply{Text: "no", Finish: provider.Filtered},
		},
	} {
		t.Run(name, func(t *testing.T) { providertest.Equal(t, chatReply(t, c.events...), c.want) })
	}
}

func TestBrokenChatStreamGivesNoReplyAndMayHaveBeenBilled(t *testing.T) {
	t.Parallel()
	text := delta(`"content":"a"`)
	for name, events := range map[string][]string{
		"closed early":       {text},
		"DONE with nothing":  {"[DONE]"},
		"given up":           {text, finish("abort")},
		"a malformed event":  {text, `{"choices":"many"}`, chatStop},
		"cut inside a chunk": {text, `{"choices":[{"del`},
	} {
		t.Run(name, func(t *testing.T) {
			failure := providertest.Fail(t, chat, providertest.Stream(t, events...).Hello("m"))
			if failure.Kind != provider.Unavailable || !failure.MaybeBilled {
				t.Errorf("got %+v", *failure)
			}
		})
	}
}

func TestErrorAfterTheFinishReasonVoidsTheReply(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, delta(`"content":"a"`), chatStop, `{"choices":[{"error":{"code":429,"message":"slow down"}}]}`)
	providertest.Equal(t, *providertest.Fail(t, chat, server.Hello("m")), provider.Error{Kind: provider.RateLimited, Message: "slow down"})
}

func TestRedirectTakesTheKeyNowhere(t *testing.T) {
	t.Parallel()
	elsewhere := providertest.Stream(t, chatStop)
	server := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	})
	providertest.Equal(t, providertest.Fail(t, chat, server.Hello("m")).Kind, provider.NotFound)
	providertest.Equal(t, len(elsewhere.Requests()), 0)
}

func TestUsageIsReadInEachProvidersForm(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		chunk  string
		want   agent.Tokens
		priced bool
	}{
		"with details": {
			chunk: `{"usage":{"prompt_tokens":9,"completion_tokens":5,"total_tokens":14,
				"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":3},"completion_tokens_details":{"reasoning_tokens":2}}}`,
			want: agent.Tokens{PromptTokens: 9, CompletionTokens: 5, CachedTokens: 4, CacheWriteTokens: 3, ReasoningTokens: 2},
		},
		"thinking only in the total": {
			chunk: `{"usage":{"prompt_tokens":9,"completion_tokens":5,"total_tokens":20}}`,
			want:  agent.Tokens{PromptTokens: 9, CompletionTokens: 11, ReasoningTokens: 6},
		},
		"Groq":                   {`{"x_groq":{"usage":{"prompt_tokens":9}}}`, agent.Tokens{PromptTokens: 9}, false},
		"free":                   {`{"usage":{"cost":0}}`, agent.Tokens{}, true},
		"no cost":                {`{"usage":{"cost":null}}`, agent.Tokens{}, false},
		"itemized":               {`{"usage":{"cost":{"total_cost":0.5}}}`, agent.Tokens{CostUSD: 0.5}, true},
		"in ticks":               {`{"usage":{"cost_in_usd_ticks":2500000000}}`, agent.Tokens{CostUSD: 0.25}, true},
		"with its own key":       {`{"usage":{"cost":1,"is_byok":true,"cost_details":{"upstream_inference_cost":2}}}`, agent.Tokens{CostUSD: 3}, true},
		"with the gateway's key": {`{"usage":{"cost":1,"cost_details":{"upstream_inference_cost":2}}}`, agent.Tokens{CostUSD: 1}, true},
	} {
		t.Run(name, func(t *testing.T) {
			providertest.Equal(t, chatReply(t, chatStop, c.chunk, "[DONE]"), provider.Reply{Tokens: c.want, Priced: c.priced})
		})
	}
}
