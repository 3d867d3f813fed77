package anthropic_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers"
	"github.com/reckon/reckon/internal/models/providers/anthropic"
	"github.com/reckon/reckon/internal/models/providers/cloud"
	"github.com/reckon/reckon/internal/models/providers/providertest"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

const (
	started = `{"type":"message_start","message":{"usage":{}}}`
	stopped = `{"type":"message_stop"}`
)

var (
	messages anthropic.Messages

	searchTool = provider.Tool{Name: "search", Description: "Finds.", Schema: json.RawMessage(`{"type":"object"}`)}
)

func block(index int, fields string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":{%s}}`, index, fields)
}

func delta(index int, fields string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%s}}`, index, fields)
}

func stopFor(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"}}`
}

// replying streams a whole reply round the events.
func replying(t *testing.T, events ...string) *providertest.Server {
	return providertest.Stream(t, slices.Concat([]string{started}, events, []string{stopFor("end_turn"), stopped})...)
}

func TestResultsAndWhatFollowsThemShareOneMessage(t *testing.T) {
	t.Parallel()
	server := replying(t)
	request := server.Hello("m",
		provider.Message{Role: provider.Assistant, Text: " ", Calls: []provider.Call{
			{ID: "1", Name: "search", Arguments: `{"n":9007199254740993}`},
			{ID: "2", Name: "search", Arguments: `{}`},
		}},
		provider.Message{Role: provider.Result, CallID: "1", Text: "found"},
		provider.Message{Role: provider.Result, CallID: "2", Text: "broke", Failed: true},
		provider.Message{Role: provider.User, Text: "go on"},
	)
	request.System = "Be brief."
	request.Effort = "high"
	request.Tools = []provider.Tool{searchTool}
	providertest.Ask(t, messages, request)

	sent := server.Only()
	providertest.Equal(t, sent.URI, "/v1/messages")
	providertest.Equal(t, sent.Header.Get("X-Api-Key"), providertest.Key)
	sent.Has("system", `[{"type":"text","text":"Be brief."}]`)
	sent.Has("output_config", `{"effort":"high"}`)
	sent.Has("tools", `[{"name":"search","description":"Finds.","input_schema":{"type":"object"}}]`)
	sent.Has("messages.1.content", `[
		{"type":"tool_use","id":"1","name":"search","input":{"n":9007199254740993}},
		{"type":"tool_use","id":"2","name":"search","input":{}}]`)
	sent.Has("messages.2", `{"role":"user","content":[
		{"type":"tool_result","tool_use_id":"1","content":[{"type":"text","text":"found"}]},
		{"type":"tool_result","tool_use_id":"2","is_error":true,"content":[{"type":"text","text":"broke"}]},
		{"type":"text","text":"go on"}]}`)
	sent.Lacks("messages.3")
}

func TestFilesComeBeforeAUsersTextAndAfterAResults(t *testing.T) {
	t.Parallel()
	server := replying(t)
	request := server.Hello("m",
		provider.Message{Role: provider.Assistant, Calls: []provider.Call{{ID: "1", Name: "read", Arguments: "{}"}}},
		provider.Message{Role: provider.Result, CallID: "1", Text: "here", Media: []provider.Media{
			{Type: "image/png", URL: "data:image/png;base64,AAAA"},
			{Name: "b.pdf", Type: "application/pdf", URL: "data:application/pdf;base64,BBBB"},
		}},
	)
	request.Messages[0].Media = []provider.Media{
		{Type: "image/png", URL: "https://example.com/a.png"},
		{Name: "a.pdf", Type: "application/pdf", URL: "https://example.com/a.pdf"},
	}
	providertest.Ask(t, messages, request)

	sent := server.Only()
	sent.Has("messages.0.content", `[
		{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}},
		{"type":"document","title":"a.pdf","source":{"type":"url","url":"https://example.com/a.pdf"}},
		{"type":"text","text":"hi"}]`)
	sent.Has("messages.2.content.0.content", `[
		{"type":"text","text":"here"},
		{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}},
		{"type":"document","title":"b.pdf","source":{"type":"base64","media_type":"application/pdf","data":"BBBB"}}]`)
}

func TestCacheIsMarkedAtTheSystemPromptAndTheLastTwoEnds(t *testing.T) {
	t.Parallel()
	server := replying(t)
	request := server.Hello("m",
		provider.Message{Role: provider.Assistant, Text: "first"},
		provider.Message{Role: provider.User, Text: "end of the last request"},
		provider.Message{Role: provider.Assistant, Text: "second"},
		provider.Message{Role: provider.User, Text: "more"},
		provider.Message{Role: provider.User, Text: "end of this one"},
	)
	request.System = "Be brief."
	request.CacheKey = "run-1"
	providertest.Ask(t, messages, request)

	sent := server.Only()
	for _, marked := range []string{"system.0", "messages.2.content.0", "messages.4.content.1"} {
		sent.Has(marked+".cache_control", `{"type":"ephemeral"}`)
	}
	providertest.Equal(t, strings.Count(sent.Body, "cache_control"), 3)
}

func TestOnlyAnthropicItselfIsAskedToStreamCallsEagerly(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]bool{"api.anthropic.com": true, "Bedrock": false} {
		server := replying(t)
		request := server.Hello("m")
		request.Tools = []provider.Tool{searchTool}
		providertest.Ask(t, anthropic.API.New(providers.Settings{Host: host}), request)
		providertest.Equal(t, strings.Contains(server.Only().Body, "eager_input_streaming"), want)
	}
}

func TestExtraBodyNamesAreNotReadAsPaths(t *testing.T) {
	t.Parallel()
	server := replying(t)
	providertest.Ask(t, anthropic.Messages{ExtraBody: map[string]any{"a.b": 1, "max_tokens": nil}}, server.Hello("m"))
	sent := server.Only()
	sent.Lacks("a", "max_tokens")
	if !strings.Contains(sent.Body, `"a.b":1`) {
		t.Errorf("sent %s", sent.Body)
	}
}

func TestKeysInTheEnvironmentAreNotSent(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "the worker's")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "the worker's")
	server := replying(t)
	request := server.Hello("m")
	request.Key = ""
	providertest.Ask(t, messages, request)
	if header := fmt.Sprint(server.Only().Header); strings.Contains(header, "the worker's") {
		t.Errorf("sent %s", header)
	}
}

func TestVertexGetsItsRouteAndAToken(t *testing.T) {
	t.Parallel()
	server := replying(t)
	providertest.Ask(t, anthropic.Messages{Vertex: &cloud.Google{Project: "p", Region: "r"}}, server.Hello("m"))
	sent := server.Only()
	providertest.Equal(t, sent.URI, "/v1/projects/p/locations/r/publishers/anthropic/models/m:streamRawPredict")
	providertest.Equal(t, sent.Header.Get("Authorization"), "Bearer "+providertest.Key)
}

func TestInterleavedBlocksAreJoinedByIndex(t *testing.T) {
	t.Parallel()
	server := replying(t,
		block(1, `"type":"tool_use","id":"1","name":"a","input":{}`),
		block(2, `"type":"tool_use","id":"2","name":"b","input":{"whole":true}`),
		delta(1, `"type":"input_json_delta","partial_json":"{not"`),
		delta(0, `"type":"text_delta","text":"never started"`),
		delta(1, `"type":"input_json_delta","partial_json":" JSON"`),
	)
	providertest.Equal(t, providertest.Ask(t, messages, server.Hello("m")), provider.Reply{
		Text:  "never started",
		Calls: []provider.Call{{ID: "1", Name: "a", Arguments: "{not JSON"}, {ID: "2", Name: "b", Arguments: `{"whole":true}`}},
	})
}

func TestPromptTokensIncludeTheCachedOnesAndNoFigureIsAddedTwice(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t,
		`{"type":"message_start","message":{"usage":
			{"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300,"output_tokens":1}}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":4}}`,
		`{"type":"message_delta","delta":{},"usage":{"output_tokens":9,"output_tokens_details":{"thinking_tokens":5}}}`,
		stopped,
	)
	want := agent.Tokens{PromptTokens: 321, CompletionTokens: 9, CachedTokens: 20, CacheWriteTokens: 300, ReasoningTokens: 5}
	providertest.Equal(t, providertest.Ask(t, messages, server.Hello("m")).Tokens, want)
}

func TestStopReasonSaysWhetherAReplyMayBeUsed(t *testing.T) {
	t.Parallel()
	for reason, want := range map[string]provider.Reply{
		"tool_use":                      {Text: "a"},
		"max_tokens":                    {Text: "a", Finish: provider.Cut},
		"pause_turn":                    {Text: "a", Finish: provider.Cut},
		"model_context_window_exceeded": {Text: "a", Finish: provider.Cut},
		"refusal":                       {Finish: provider.Filtered},
	} {
		t.Run(reason, func(t *testing.T) {
			server := providertest.Stream(t, started, block(0, `"type":"text","text":"a"`), stopFor(reason), stopped)
			providertest.Equal(t, providertest.Ask(t, messages, server.Hello("m")), want)
		})
	}
}

func TestStreamWithoutBothOfItsEndsGivesNoReply(t *testing.T) {
	t.Parallel()
	for _, last := range []string{stopFor("end_turn"), stopped} {
		server := providertest.Stream(t, started, block(0, `"type":"text","text":"a"`), last)
		want := provider.Error{Kind: provider.Unavailable, Message: transport.ErrCut.Error(), MaybeBilled: true}
		providertest.Equal(t, *providertest.Fail(t, messages, server.Hello("m")), want)
	}
}

func TestErrorInTheStreamIsClassedByItsType(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]provider.Kind{
		"overloaded_error":  provider.Unavailable,
		"rate_limit_error":  provider.RateLimited,
		"billing_error":     provider.Quota,
		"request_too_large": provider.Overflow,
	} {
		server := replying(t, `{"type":"error","error":{"type":"`+name+`","message":"no"}}`)
		providertest.Equal(t, providertest.Fail(t, messages, server.Hello("m")).Kind, want)
	}
}

func TestOverloadedServerGetsOneRequest(t *testing.T) {
	t.Parallel()
	server := providertest.Answer(t, 529, `{"error":{"type":"overloaded_error","message":"busy"}}`)
	providertest.Equal(t, *providertest.Fail(t, messages, server.Hello("m")), provider.Error{Kind: provider.Unavailable, Message: "HTTP 529: busy"})
	providertest.Equal(t, len(server.Requests()), 1)
}

func TestEndpointTellsItsModelsAndTheirLimits(t *testing.T) {
	t.Parallel()
	ids, err := messages.List(t.Context(), providertest.Answer(t, http.StatusOK, `{"data":[{"id":"a"},{"id":"b"}]}`).Hello(""))
	providertest.Equal(t, err, nil)
	providertest.Equal(t, ids, []string{"a", "b"})

	server := providertest.Answer(t, http.StatusOK, `{"max_input_tokens":1000,"max_tokens":10}`)
	limits, err := messages.Limits(t.Context(), server.Hello("m"))
	providertest.Equal(t, err, nil)
	providertest.Equal(t, limits, transport.Limits{Window: 1000, Output: 10})
	providertest.Equal(t, server.Only().URI, "/v1/models/m")
}
