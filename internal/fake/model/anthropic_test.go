package model_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/bedrock"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/model"
)

func claudeClient(t *testing.T, s *model.Server, host string) anthropic.Client {
	t.Helper()
	url := listen(t, s)
	options := []option.RequestOption{option.WithoutEnvironmentDefaults(), option.WithMaxRetries(0)}
	switch host {
	case "bedrock":
		t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "")
		config := aws.Config{Region: "us-east-1", BearerAuthTokenProvider: bedrock.NewStaticBearerTokenProvider("key")}
		options = append(options, bedrock.WithConfig(config))
	case "vertex":
		credentials := &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "key"})}
		options = append(options, option.WithHTTPClient(&http.Client{}), vertex.WithCredentials(t.Context(), "global", "project", credentials))
	default:
		options = append(options, option.WithAPIKey("key"))
		url += "/v1"
	}
	return anthropic.NewClient(append(options, option.WithBaseURL(url))...)
}

func claudeRequest() anthropic.MessageNewParams {
	schema := anthropic.ToolInputSchemaParam{Properties: struct{}{}}
	return anthropic.MessageNewParams{
		Model:     "claude",
		MaxTokens: 100,
		System:    []anthropic.TextBlockParam{{Text: "Be brief."}},
		Tools:     []anthropic.ToolUnionParam{anthropic.ToolUnionParamOfTool(schema, "look")},
		Messages:  []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))},
	}
}

func askClaude(t *testing.T, client anthropic.Client, request anthropic.MessageNewParams) (anthropic.Message, error) {
	t.Helper()
	events := client.Messages.NewStreaming(t.Context(), request)
	defer events.Close()
	var message anthropic.Message
	for events.Next() {
		expect.NoError(t, message.Accumulate(events.Current()))
	}
	return message, events.Err()
}

func TestAnthropicSDKHoldsAConversation(t *testing.T) {
	for _, host := range []string{"anthropic", "bedrock", "vertex"} {
		t.Run(host, func(t *testing.T) {
			s := &model.Server{Respond: model.Script(lookTwice, model.Say("done"))}
			client := claudeClient(t, s, host)
			request := claudeRequest()
			first, err := askClaude(t, client, request)
			expect.NoError(t, err)
			equal(t, first.StopReason, anthropic.StopReasonToolUse)
			equal(t, first.Usage.InputTokens, int64(s.Requests()[0].Tokens))

			withMedia := anthropic.NewToolResultBlock("a", "one", false)
			withMedia.OfToolResult.Content = append(withMedia.OfToolResult.Content,
				anthropic.ToolResultBlockParamContentUnion{OfImage: anthropic.NewImageBlockBase64("image/png", "AAAA").OfImage},
				anthropic.ToolResultBlockParamContentUnion{OfDocument: anthropic.NewDocumentBlock(anthropic.Base64PDFSourceParam{Data: "AAAA"}).OfDocument},
			)
			results := anthropic.NewUserMessage(withMedia, anthropic.NewToolResultBlock("b", "two", true), anthropic.NewTextBlock("go on"))
			request.Messages = append(request.Messages, first.ToParam(), results)
			second, err := askClaude(t, client, request)
			expect.NoError(t, err)
			equal(t, second.Content[0].Text, "done")
			wantConversation(t, s.Requests()[1], "anthropic", "claude")
		})
	}
}

func TestThinkingIsBoundToWhatCameBefore(t *testing.T) {
	type request = anthropic.MessageNewParams
	s := &model.Server{Respond: model.Script(model.Reply{Reasoning: "hm", Text: "one"}, model.Say("two"))}
	client := claudeClient(t, s, "anthropic")
	first, err := askClaude(t, client, claudeRequest())
	expect.NoError(t, err)
	continueAfter := func(edit func(*request)) error {
		r := claudeRequest()
		r.Messages = append(r.Messages, first.ToParam(), anthropic.NewUserMessage(anthropic.NewTextBlock("more")))
		edit(&r)
		_, err := askClaude(t, client, r)
		return err
	}

	for changed, edit := range map[string]func(*request){
		"model":     func(r *request) { r.Model = "other" },
		"tools":     func(r *request) { r.Tools = nil },
		"system":    func(r *request) { r.System[0].Text = "Be long." },
		"message":   func(r *request) { r.Messages[0].Content[0].OfText.Text = "ho" },
		"thinking":  func(r *request) { r.Messages[1].Content[0].OfThinking.Thinking = "ha" },
		"signature": func(r *request) { r.Messages[1].Content[0].OfThinking.Signature = "AAAA" },
	} {
		err := continueAfter(edit)
		if err == nil || !strings.Contains(err.Error(), "invalid `signature`") {
			t.Errorf("with a changed %s: got %v", changed, err)
		}
	}
	expect.NoError(t, continueAfter(func(r *request) {
		r.Tools[0].OfTool.CacheControl = anthropic.NewCacheControlEphemeralParam()
		r.Messages[0].Content[0].OfText.CacheControl = anthropic.NewCacheControlEphemeralParam()
	}))
	expect.NoError(t, continueAfter(func(r *request) {
		r.Model = "other"
		r.Messages[1].Content = r.Messages[1].Content[1:]
	}))
}

func TestAnthropicEndings(t *testing.T) {
	for want, reply := range map[anthropic.StopReason]model.Reply{
		anthropic.StopReasonEndTurn:   {Text: "a", NoUsage: true},
		anthropic.StopReasonMaxTokens: {Text: "a", Length: true},
		anthropic.StopReasonRefusal:   {Text: "a", Filtered: true},
		"":                            {Text: "a", Cut: true},
	} {
		message, err := askClaude(t, claudeClient(t, &model.Server{Respond: model.Script(reply)}, "anthropic"), claudeRequest())
		expect.NoError(t, err)
		equal(t, message.StopReason, want)
		equal(t, message.Usage.InputTokens == 0, reply.NoUsage)
	}
}

func TestAnthropicErrors(t *testing.T) {
	for _, test := range []struct {
		host   string
		window int
		reply  model.Reply
		status int
		want   string
	}{
		{window: 1, status: 400, want: "prompt is too long"},
		{window: 1, host: "bedrock", status: 400, want: `{"message":"Input is too long`},
		{reply: model.Reply{Status: 529}, status: 529, want: "overloaded_error"},
		{reply: model.Reply{Status: 429, Code: "rate_limit_exceeded", RetryAfter: time.Second}, status: 429, want: "rate_limit_error"},
		{reply: model.Reply{Status: 429, Code: "insufficient_quota"}, status: 400, want: "credit balance is too low"},
		{reply: model.Reply{Status: 400, Code: "context_length_exceeded"}, status: 400, want: "prompt is too long"},
	} {
		s := &model.Server{Window: test.window, Respond: model.Script(test.reply)}
		_, err := askClaude(t, claudeClient(t, s, test.host), claudeRequest())
		failure, ok := errors.AsType[*anthropic.Error](err)
		if !ok || failure.StatusCode != test.status || !strings.Contains(failure.RawJSON(), test.want) {
			t.Fatalf("got %v, want %d and %q", err, test.status, test.want)
		}
		equal(t, failure.Response.Header.Get("Retry-After") == "1", test.reply.RetryAfter > 0)
	}
}

func TestAnthropicDescribesItsModels(t *testing.T) {
	s := &model.Server{Window: 9000}
	client := claudeClient(t, s, "anthropic")
	info, err := client.Models.Get(t.Context(), "claude", anthropic.ModelGetParams{})
	expect.NoError(t, err)
	equal(t, info.MaxInputTokens, 9000)
	equal(t, info.MaxTokens, model.OutputLimit)
	page, err := client.Models.List(t.Context(), anthropic.ModelListParams{})
	expect.NoError(t, err)
	equal(t, page.Data[0].ID, model.Name)
	equal(t, len(s.Requests()), 0)
}

const messagesPath = "/v1/messages"

// claudeBody returns a request with the messages, and with fields, each of which ends in a comma.
func claudeBody(fields string, messages ...string) string {
	return `{"model":"m","stream":true,"max_tokens":9,` + fields + `"messages":[` + strings.Join(messages, ",") + `]}`
}

func blocks(role string, content ...string) string {
	return `{"role":"` + role + `","content":[` + strings.Join(content, ",") + `]}`
}

func TestWhatAnthropicRefusesIsRejected(t *testing.T) {
	const (
		text    = `{"type":"text","text":"a"}`
		marked  = `{"type":"text","text":"a","cache_control":{"type":"ephemeral"}}`
		forHour = `{"type":"text","text":"a","cache_control":{"type":"ephemeral","ttl":"1h"}}`
		use     = `{"type":"tool_use","id":"a","name":"look","input":{}}`
		answer  = `{"type":"tool_result","tool_use_id":"a","content":"1"}`
	)
	useB := strings.Replace(use, `"a"`, `"b"`, 1)
	answerB := strings.Replace(answer, `"a"`, `"b"`, 1)
	says := func(content ...string) string { return claudeBody("", blocks("user", content...)) }
	calls := func(call string, results ...string) string {
		return claudeBody("", prompt, blocks("assistant", call), blocks("user", results...))
	}
	for reason, body := range map[string]string{
		`unknown field "store"`:    claudeBody(`"store":false,`, prompt),
		`unknown field "name"`:     claudeBody("", `{"role":"user","name":"x","content":"a"}`),
		"temperature":              claudeBody(`"temperature":0,`, prompt),
		"max_tokens: Field":        claudeBody(`"max_tokens":0,`, prompt),
		"writes at most":           claudeBody(`"max_tokens":64001,`, prompt),
		"only streams":             claudeBody(`"stream":false,`, prompt),
		"only Bedrock and Vertex":  claudeBody(`"anthropic_version":"x",`, prompt),
		"budget_tokens":            claudeBody(`"thinking":{"type":"enabled","budget_tokens":2000},`, prompt),
		"effort":                   claudeBody(`"output_config":{"effort":"minimal"},`, prompt),
		"tool_choice":              claudeBody(`"tool_choice":{"type":"none"},`, prompt),
		"system.0":                 claudeBody(`"system":"",`, prompt),
		"root must have the type":  claudeBody(`"tools":[{"name":"a","input_schema":{}}],`, prompt),
		"neither user nor":         claudeBody("", blocks("system", text), prompt),
		"first message":            claudeBody("", blocks("assistant", text), prompt),
		"end with a user":          claudeBody("", prompt, blocks("assistant", text)),
		"in the one message":       claudeBody("", prompt, blocks("assistant", use, useB), blocks("user", answer), blocks("user", answerB)),
		"non-empty content":        says(),
		"non-whitespace":           says(text, `{"type":"text","text":" "}`),
		"not allowed here":         says(use),
		"a maximum of 4":           says(marked, marked, marked, marked, marked),
		"must not come after":      says(marked, forHour),
		"not valid base64":         says(`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"A!"}}`),
		"image/bmp":                says(`{"type":"image","source":{"type":"base64","media_type":"image/bmp","data":"AAAA"}}`),
		"only HTTPS":               says(`{"type":"document","source":{"type":"url","url":"data:application/pdf;base64,AAAA"}}`),
		"NUL":                      says(`{"type":"text","text":"a\u0000"}`),
		"must come first":          calls(use, text, answer),
		"before the result":        calls(use, text),
		"not an open call":         calls(use, answerB),
		"does not match":           calls(`{"type":"tool_use","id":"f.a:0","name":"look","input":{}}`, answer),
		"not a JSON object":        calls(`{"type":"tool_use","id":"a","name":"look","input":"{}"}`, answer),
		"not within its content":   calls(use, `{"type":"tool_result","tool_use_id":"a","content":[`+marked+`]}`),
		"set for thinking blocks":  calls(`{"type":"thinking","thinking":"","signature":"s","cache_control":{"type":"ephemeral"}}`, text),
		"thinking: Field required": calls(`{"type":"thinking","signature":"s"}`, text),
		"thinking.type":            claudeBody(`"thinking":{"type":"deep"},`, prompt),
		"cache_control.type":       claudeBody(`"cache_control":{"type":"lasting"},`, prompt),
		"cache_control.ttl":        claudeBody(`"cache_control":{"type":"ephemeral","ttl":"2h"},`, prompt),
		"neither base64 nor url":   says(`{"type":"image","source":{"type":"file"}}`),
		"larger than 32 MB":        says(textOf(8<<20, noMark)),
		"more after the JSON":      claudeBody("", prompt) + "{}",
		"redacted_thinking":        calls(`{"type":"redacted_thinking","data":"x"}`, text),
	} {
		wantRejection(t, messagesPath, body, reason)
	}
}

func TestAnthropicRequiresItsVersionHeader(t *testing.T) {
	// postTo sets the header only on messagesPath itself.
	wantRejection(t, "/gateway"+messagesPath, claudeBody("", prompt), "header is required")
}

func TestWhatTheCloudsRefuseIsRejected(t *testing.T) {
	const (
		onBedrock = "/v1/model/us.anthropic.claude:0/invoke-with-response-stream"
		onVertex  = "/v1/projects/p/locations/l/publishers/anthropic/models/claude@1:streamRawPredict"
		version   = `"anthropic_version":"bedrock-2023-05-31",`
		linked    = `{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}}`
	)
	body := func(fields, message string) string {
		return `{` + fields + `"max_tokens":9,"messages":[` + message + `]}`
	}
	wantRejection(t, onBedrock, body("", prompt), "anthropic_version")
	wantRejection(t, onBedrock, body(version+`"model":"m",`, prompt), "model: Extra")
	wantRejection(t, onBedrock, body(version+`"stream":true,`, prompt), "stream: Extra")
	wantRejection(t, onBedrock, body(version+`"cache_control":{"type":"ephemeral"},`, prompt), "cache_control: Extra")
	wantRejection(t, onBedrock, body(version, blocks("user", linked)), "URL sources")
	wantRejection(t, onVertex, body(version, prompt), "vertex-2023-10-16")
}
