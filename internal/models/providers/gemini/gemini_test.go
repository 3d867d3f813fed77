package gemini_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/cloud"
	"github.com/reckon/reckon/internal/models/providers/gemini"
	"github.com/reckon/reckon/internal/models/providers/providertest"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

const (
	model = "gemini-3-pro"
	stop  = `{"candidates":[{"finishReason":"STOP"}]}`
)

var generate gemini.Generate

func parts(list string) string {
	return `{"candidates":[{"content":{"role":"model","parts":[` + list + `]}}]}`
}

func finish(reason string) string { return `{"candidates":[{"finishReason":"` + reason + `"}]}` }

func resultOf(call provider.Call, text string) provider.Message {
	return provider.Message{Role: provider.Result, CallID: call.ID, Tool: call.Name, Text: text}
}

func TestRequestCarriesTheKeyTheInstructionsAndTheTools(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, stop)
	request := server.Hello(model)
	request.System = "Be brief."
	request.Tools = []provider.Tool{{Name: "search", Description: "Finds.", Schema: json.RawMessage(`{"type":"object"}`)}}
	providertest.Ask(t, generate, request)

	sent := server.Only()
	providertest.Equal(t, sent.URI, "/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse")
	providertest.Equal(t, sent.Header.Get("X-Goog-Api-Key"), providertest.Key)
	sent.Has("contents", `[{"role":"user","parts":[{"text":"hi"}]}]`)
	sent.Has("systemInstruction.parts", `[{"text":"Be brief."}]`)
	sent.Has("tools.0.functionDeclarations", `[{"name":"search","description":"Finds.","parametersJsonSchema":{"type":"object"}}]`)
	sent.Has("generationConfig", `{"maxOutputTokens":100}`)
}

func TestKeyInTheEnvironmentIsNotSent(t *testing.T) {
	t.Setenv("GEMINI_API_KEY", "the-workers")
	server := providertest.Stream(t, stop)
	request := server.Hello(model)
	request.Key = ""
	providertest.Ask(t, generate, request)
	if key := server.Only().Header.Get("X-Goog-Api-Key"); key == "the-workers" {
		t.Errorf("sent %s", key)
	}
}

func TestVertexGetsItsRouteAndATokenInPlaceOfAKey(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, stop)
	providertest.Ask(t, gemini.Generate{Vertex: &cloud.Google{Project: "p", Region: "r"}}, server.Hello(model))
	sent := server.Only()
	providertest.Equal(t, sent.URI, "/v1beta1/projects/p/locations/r/publishers/google/models/gemini-3-pro:streamGenerateContent?alt=sse")
	providertest.Equal(t, sent.Header.Get("Authorization"), "Bearer "+providertest.Key)
	providertest.Equal(t, sent.Header.Get("X-Goog-Api-Key"), "")
}

func TestEffortIsALevelOrABudgetByTheModelsGeneration(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		model, effort string
		summarize     bool
		want          string
	}{
		{model, "low", false, `{"thinkingLevel":"LOW"}`},
		{model, "", true, `{"includeThoughts":true}`},
		{"gemini-2.5-pro", "low", true, `{"includeThoughts":true,"thinkingBudget":2048}`},
	} {
		server := providertest.Stream(t, stop)
		request := server.Hello(c.model)
		request.Effort = c.effort
		request.Summarize = c.summarize
		providertest.Ask(t, generate, request)
		server.Only().Has("generationConfig.thinkingConfig", c.want)
	}
}

func TestExtraBodyIsMergedAtAnyDepth(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, stop)
	extra := map[string]any{"generationConfig": map[string]any{"topK": 3}, "safetySettings": nil}
	providertest.Ask(t, gemini.Generate{ExtraBody: extra}, server.Hello(model))
	sent := server.Only()
	sent.Has("generationConfig", `{"maxOutputTokens":100,"topK":3}`)
	sent.Lacks("safetySettings")
}

func TestAnotherModelsCallsGoWithAStandInSignatureAndNoID(t *testing.T) {
	t.Parallel()
	calls := []provider.Call{{ID: "1", Name: "a", Arguments: "{}"}, {ID: "2", Name: "b", Arguments: "{}"}}
	shown := resultOf(calls[0], "found")
	shown.Media = []provider.Media{{Type: "image/png", URL: "data:image/png;base64,AAAA"}}
	failed := resultOf(calls[1], "broke")
	failed.Failed = true
	server := providertest.Stream(t, stop)
	providertest.Ask(t, generate, server.Hello(model, provider.Message{Role: provider.Assistant, Calls: calls}, shown, failed))

	sent := server.Only()
	standIn := base64.StdEncoding.EncodeToString([]byte("skip_thought_signature_validator"))
	sent.Has("contents.1.parts", `[
		{"thoughtSignature":"`+standIn+`","functionCall":{"name":"a","args":{}}},
		{"functionCall":{"name":"b","args":{}}}]`)
	sent.Has("contents.2.parts", `[
		{"functionResponse":{"name":"a","response":{"output":"found"},"parts":[{"inlineData":{"mimeType":"image/png","data":"AAAA"}}]}},
		{"functionResponse":{"name":"b","response":{"error":"broke"}}}]`)
}

func TestEachSignatureGoesBackOnThePartItCameOn(t *testing.T) {
	t.Parallel()
	const (
		signedThought = `{"text":"hm","thought":true,"thoughtSignature":"AAAA"}`
		signedCall    = `{"functionCall":{"id":"g1","name":"a","args":{"n":9007199254740993}},"thoughtSignature":"BBBB"}`
		signedNothing = `{"text":"","thoughtSignature":"CCCC"}`
	)
	first := providertest.Stream(t,
		parts(`{"text":"so ","thought":true},`+signedThought),
		parts(`{"text":"one "}`),
		parts(`{"text":"two"},`+signedCall+`,`+signedNothing),
		stop,
	)
	reply := providertest.Ask(t, generate, first.Hello(model))
	providertest.Equal(t, reply.Text, "one two")
	providertest.Equal(t, reply.Reasoning, "so hm")

	next := providertest.Stream(t, stop)
	providertest.Ask(t, generate, next.Hello(model, providertest.Said(reply), resultOf(reply.Calls[0], "found")))
	sent := next.Only()
	sent.Has("contents.1.parts", `[`+signedThought+`,{"text":"one two"},`+signedCall+`,`+signedNothing+`]`)
	sent.Has("contents.2.parts.0.functionResponse.id", `"g1"`)
}

func TestToolWhoseNameGeminiWouldRefuseIsRenamedOnlyOnTheWire(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, parts(`{"functionCall":{"name":"_.3d","args":{}}}`), stop)
	request := server.Hello(model)
	request.Tools = []provider.Tool{{Name: "3d", Schema: json.RawMessage(`{}`)}}
	reply := providertest.Ask(t, generate, request)
	server.Only().Has("tools.0.functionDeclarations.0.name", `"_.3d"`)
	providertest.Equal(t, reply.Calls, []provider.Call{{Name: "3d", Arguments: "{}"}})
}

func TestFinishReasonSaysWhetherAReplyMayBeUsed(t *testing.T) {
	t.Parallel()
	for last, want := range map[string]provider.Reply{
		stop:                              {Text: "a"},
		finish("MAX_TOKENS"):              {Text: "a", Finish: provider.Cut},
		finish("MALFORMED_FUNCTION_CALL"): {Text: "a", Finish: provider.Garbled},
		finish("RECITATION"):              {Text: "RECITATION", Finish: provider.Filtered},
		finish("IMAGE_SAFETY"):            {Text: "IMAGE_SAFETY", Finish: provider.Filtered},

		`{"promptFeedback":{"blockReason":"SAFETY"}}`: {Text: "SAFETY", Finish: provider.Filtered},
	} {
		providertest.Equal(t, providertest.Ask(t, generate, providertest.Stream(t, parts(`{"text":"a"}`), last).Hello(model)), want)
	}
}

func TestStreamThatEndsBadlyGivesNoReply(t *testing.T) {
	t.Parallel()
	for last, want := range map[string]provider.Kind{
		parts(`{"text":"no finish"}`):               provider.Unavailable,
		finish("OTHER"):                             provider.Unavailable,
		finish("MISSING_THOUGHT_SIGNATURE"):         provider.Rejected,
		`[{"error":{"code":429,"message":"slow"}}]`: provider.RateLimited,
	} {
		server := providertest.Stream(t, parts(`{"functionCall":{"name":"a"}}`), last)
		if got := providertest.Fail(t, generate, server.Hello(model)); got.Kind != want {
			t.Errorf("%s: got %+v, want %s", last, *got, want)
		}
	}
}

func TestLastFullCountOfTokensStands(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t,
		`{"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":1}}`,
		`{"usageMetadata":{"promptTokenCount":10,"toolUsePromptTokenCount":1,"cachedContentTokenCount":4,
			"candidatesTokenCount":3,"thoughtsTokenCount":20}}`,
		`{"usageMetadata":{},"candidates":[{"finishReason":"STOP"}]}`,
	)
	want := agent.Tokens{PromptTokens: 11, CompletionTokens: 23, CachedTokens: 4, ReasoningTokens: 20}
	providertest.Equal(t, providertest.Ask(t, generate, server.Hello(model)).Tokens, want)
}

func TestRateLimitGivesItsPauseAndIsNotRetriedHere(t *testing.T) {
	t.Parallel()
	server := providertest.Answer(t, http.StatusTooManyRequests, `{"error":{"message":"slow","details":[{},{"retryDelay":"7s"}]}}`)
	want := provider.Error{Kind: provider.RateLimited, Message: "HTTP 429: slow", RetryAfter: 7 * time.Second}
	providertest.Equal(t, *providertest.Fail(t, generate, server.Hello(model)), want)
	providertest.Equal(t, len(server.Requests()), 1)
}

func TestWebPageInPlaceOfAStreamPointsAtTheBaseURL(t *testing.T) {
	t.Parallel()
	failure := providertest.Fail(t, generate, providertest.Answer(t, http.StatusOK, "<html></html>").Hello(model))
	if !strings.Contains(failure.Message, "check base_url") {
		t.Errorf("got %q", failure.Message)
	}
}

func TestEndpointTellsItsModelsAndTheirLimits(t *testing.T) {
	t.Parallel()
	ids, err := generate.List(t.Context(), providertest.Answer(t, http.StatusOK, `{"models":[{"name":"models/a"}]}`).Hello(""))
	providertest.Equal(t, err, nil)
	providertest.Equal(t, ids, []string{"a"})

	server := providertest.Answer(t, http.StatusOK, `{"inputTokenLimit":1000,"outputTokenLimit":10}`)
	limits, err := generate.Limits(t.Context(), server.Hello(model))
	providertest.Equal(t, err, nil)
	providertest.Equal(t, limits, transport.Limits{Window: 1000, Output: 10})
}
