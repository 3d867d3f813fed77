package llm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
)

func events(all ...string) string { return "data: " + strings.Join(all, "\n\ndata: ") + "\n\n" }

func claudeStream(usage, stop string) string {
	return events(
		`{"type":"message_start","message":{"usage":{`+usage+`}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"so far"}}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{`+stop+`},"usage":{"output_tokens":9}}`,
		`{"type":"message_stop"}`,
	)
}

func geminiStream(finish, usage string) string {
	return events(`{"candidates":[{"content":{"role":"model","parts":[{"text":"so far"}]},"finishReason":"` + finish + `"}],"usageMetadata":{` + usage + `}}`)
}

func responsesStream(status, rest string) string {
	return events(`{"type":"response.` + status + `","response":{"output":[{"type":"message","content":[{"type":"output_text","text":"so far"}]}],` + rest + `}}`)
}

func TestCutAndFilteredRepliesAreToldFromAnswers(t *testing.T) {
	some := sse(`{"content":"so far"}`)
	for i, c := range []struct {
		api, body string
		finish    provider.Finish
		text      string
	}{
		{"chat", some + finish("length") + done, provider.Cut, "so far"},
		{"chat", some + finish("content_filter") + done, provider.Filtered, ""},
		{"chat", sse(`{"refusal":"I will not."}`) + finish("stop") + done, provider.Filtered, "I will not."},
		{"responses", responsesStream("incomplete", `"incomplete_details":{"reason":"max_output_tokens"}`), provider.Cut, "so far"},
		{"responses", responsesStream("incomplete", `"incomplete_details":{"reason":"content_filter"}`), provider.Filtered, ""},
		{"anthropic", claudeStream(``, `"stop_reason":"max_tokens"`), provider.Cut, "so far"},
		{"anthropic", claudeStream(``, `"stop_reason":"model_context_window_exceeded"`), provider.Cut, "so far"},
		{"anthropic", claudeStream(``, `"stop_reason":"refusal","stop_details":{"type":"refusal","category":"cyber"}`), provider.Filtered, "cyber"},
		{"gemini", geminiStream("MAX_TOKENS", ``), provider.Cut, "so far"},
		{"gemini", events(`{"candidates":[{"content":{"role":"model"},"finishReason":"MAX_TOKENS"}]}`), provider.Cut, ""},
		{"gemini", geminiStream("RECITATION", ``), provider.Filtered, "RECITATION"},
		{"gemini", events(`{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}}`), provider.Filtered, "PROHIBITED_CONTENT"},
		{"gemini", geminiStream("MALFORMED_FUNCTION_CALL", ``), provider.Garbled, "so far"},
	} {
		t.Run(fmt.Sprint(c.api, i), func(t *testing.T) {
			reply := ask(t, serve(t, c.api, canned(200, c.body)), hello)
			same(t, c.finish, reply.Finish)
			same(t, c.text, reply.Message.Text)
		})
	}
}

func TestCachedAndThinkingTokensCountEverywhere(t *testing.T) {
	want := agent.Tokens{PromptTokens: 100, CachedTokens: 70, CompletionTokens: 9, ReasoningTokens: 5}
	for api, body := range map[string]string{
		"chat": sse(`{"content":"a"}`) + events(`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":4,"total_tokens":109,"prompt_tokens_details":{"cached_tokens":70}}}`) + done,
		"responses": responsesStream("completed",
			`"usage":{"input_tokens":100,"output_tokens":9,"input_tokens_details":{"cached_tokens":70},"output_tokens_details":{"reasoning_tokens":5}}`),
		"gemini": geminiStream("STOP", `"promptTokenCount":100,"cachedContentTokenCount":70,"candidatesTokenCount":4,"thoughtsTokenCount":5`),
	} {
		same(t, want, ask(t, serve(t, api, canned(200, body)), hello).Tokens)
	}
	body := claudeStream(`"input_tokens":10,"cache_read_input_tokens":70,"cache_creation_input_tokens":20,"output_tokens":1`, `"stop_reason":"end_turn"`)
	same(t, agent.Tokens{PromptTokens: 100, CachedTokens: 70, CacheWriteTokens: 20, CompletionTokens: 9}, ask(t, serve(t, "anthropic", canned(200, body)), hello).Tokens)
}

func TestProvidersOwnCostIsTaken(t *testing.T) {
	for usage, want := range map[string]float64{
		`"cost":0.25`: 0.25, `"cost":0`: 0, `"cost":{"total_cost":0.5}`: 0.5, `"cost_in_usd_ticks":2500000000`: 0.25,
		`"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}`: 1.25,
	} {
		reply := ask(t, serve(t, "chat", canned(200, sse(`{"content":"a"}`)+events(`{"usage":{"prompt_tokens":1,`+usage+`}}`)+done)), hello)
		if !reply.Priced || reply.Tokens.CostUSD != want {
			t.Errorf("%s gives %+v", usage, reply)
		}
	}
}

func TestQuotaIsToldFromARateAndAskedOnce(t *testing.T) {
	const googleQuota = `{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"You exceeded your current quota","details":[` +
		`{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"GenerateRequestsPer%sPerProject"}]},` +
		`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"34s"}]}}`
	for i, c := range []struct {
		api    string
		status int
		body   string
		kind   provider.Kind
	}{
		{"anthropic", 400, `{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, provider.Quota},
		{"anthropic", 402, `{"type":"error","error":{"type":"billing_error","message":"pay"}}`, provider.Quota},
		{"anthropic", 200, "event: error\n" + events(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), provider.Unavailable},
		{"gemini", 429, fmt.Sprintf(googleQuota, "Day"), provider.Quota},
		{"gemini", 429, fmt.Sprintf(googleQuota, "Minute"), provider.RateLimited},
		{"responses", 200, events(`{"type":"response.failed","response":{"error":{"code":"insufficient_quota","message":"pay"}}}`), provider.Quota},
	} {
		t.Run(fmt.Sprint(c.api, i), func(t *testing.T) {
			same(t, c.kind, failure(t, serve(t, c.api, canned(c.status, c.body)), "").Kind)
		})
	}
	eachAPI(t, func(t *testing.T, api string) {
		server := always(model.Reply{Status: 503})
		same(t, provider.Unavailable, failure(t, serve(t, api, server), "").Kind)
		same(t, 1, len(server.Requests()))
	})
}

// converse lets the model think and call a tool for some turns, and returns the conversation.
func converse(t *testing.T, c *llm.Client, request chat.Request, turns int) chat.Request {
	t.Helper()
	for range turns {
		reply, err := c.Ask(t.Context(), "a-long-key", request, nil)
		if err != nil {
			t.Fatal(err)
		}
		result := chat.Message{Role: chat.Tool, CallID: reply.Message.Calls[0].ID, Text: "a result"}
		request.Messages = append(request.Messages, reply.Message, result)
	}
	return request
}

var (
	withTool = chat.Request{System: "Be brief.", Tools: []chat.Definition{{Name: "read"}}, Messages: hello.Messages, CacheKey: "session"}
	thinker  = model.Reply{Reasoning: "hm", Calls: []model.Call{{Name: "read", Arguments: `{"n":9007199254740993}`}}}
)

func TestCloudsAreReachedByTheirOwnRoutesAndKeys(t *testing.T) {
	noEnvironment(t)
	for route, p := range map[string]llm.Profile{
		"/model/us.claude-x/invoke-with-response-stream":                                     {Model: "us.claude-x", Bedrock: &llm.Bedrock{Region: "us-east-1"}},
		"/projects/p/locations/global/publishers/anthropic/models/claude-x:streamRawPredict": {Model: "claude-x", Vertex: &llm.Vertex{Project: "p"}},
		"/projects/p/locations/eu/publishers/google/models/gemini-x:streamGenerateContent":   {Model: "gemini-x", Vertex: &llm.Vertex{Project: "p", Region: "eu"}},
		"/openai/v1/responses": {Model: "deployed", Azure: &llm.Azure{Entra: true}},
	} {
		t.Run(p.Model, func(t *testing.T) {
			server := always(thinker)
			p.BaseURL = strings.TrimSuffix(serve(t, "", server).BaseURL, "/v1")
			converse(t, client(t, p), withTool, 2)
			last := server.Requests()[1]
			holds(t, last.URL, route)
			same(t, "Bearer a-long-key", last.Header.Get("Authorization"))
			same(t, "hm", last.Messages[1].Reasoning)
			same(t, thinker.Calls[0].Arguments, last.Messages[1].Calls[0].Arguments)

			rebuilt, _, err := llm.Rebuild(t.Context(), p, withTool, llm.Form{})
			same(t, nil, err)
			same(t, string(server.Requests()[0].Body), string(rebuilt))
			same(t, 2, len(server.Requests()))
		})
	}
}

func TestBedrockSignsWithAWSCredentials(t *testing.T) {
	noEnvironment(t)
	for name, value := range map[string]string{"AWS_ACCESS_KEY_ID": "AKIDTEST", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "eu-west-1", "AWS_EC2_METADATA_DISABLED": "true"} {
		t.Setenv(name, value)
	}
	server := always(model.Say("ok"))
	p := serve(t, "", server)
	p.Bedrock = &llm.Bedrock{}
	ask(t, p, hello)
	signature := server.Requests()[0].Header.Get("Authorization")
	holds(t, signature, "Credential=AKIDTEST/")
	holds(t, signature, "/eu-west-1/bedrock/")
}

func TestEffortReachesEachAPI(t *testing.T) {
	fields := map[string]string{"chat": `"reasoning_effort":"high"`, "responses": `"effort":"high"`, "anthropic": `"effort":"high"`, "gemini": `"thinkingLevel":"HIGH"`}
	eachAPI(t, func(t *testing.T, api string) {
		server := always(model.Say("ok"))
		p := serve(t, api, server)
		p.Effort = "High"
		ask(t, p, hello)
		holds(t, string(server.Requests()[0].Body), fields[api])
	})
}

func TestClaudesThinkingGoesBackOnlyAfterWhatItWasSignedWith(t *testing.T) {
	for name, change := range map[string]func(*chat.Request){
		"a trimmed result": func(r *chat.Request) { r.Messages[2].Text = "trimmed" },
		"a summary": func(r *chat.Request) {
			r.Messages = append([]chat.Message{{Role: chat.User, Text: "gist"}}, r.Messages[3:]...)
		},
		"a found tool": func(r *chat.Request) { r.Tools = []chat.Definition{{Name: "found"}, {Name: "read"}} },
	} {
		t.Run(name, func(t *testing.T) {
			server := always(thinker)
			c := client(t, serve(t, "anthropic", server))
			request := converse(t, c, withTool, 2)
			change(&request)
			converse(t, c, request, 2)
			last := server.Requests()[3].Messages
			same(t, []string{"", "hm"}, []string{last[len(last)-4].Reasoning, last[len(last)-2].Reasoning})
			same(t, nil, server.Rejections())
		})
	}
}
