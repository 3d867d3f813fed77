package model_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/genai"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/model"
)

func geminiClient(t *testing.T, s *model.Server, backend genai.Backend) *genai.Client {
	t.Helper()
	config := &genai.ClientConfig{Backend: backend, HTTPClient: &http.Client{}, HTTPOptions: genai.HTTPOptions{BaseURL: listen(t, s) + "/v1"}}
	if backend == genai.BackendVertexAI {
		// With an HTTP client of the caller's, the SDK looks for no credentials.
		config.Project = "project"
		config.Location = "global"
	} else {
		config.APIKey = "key"
	}
	client, err := genai.NewClient(t.Context(), config)
	expect.NoError(t, err)
	return client
}

type geminiReply struct {
	content *genai.Content
	finish  genai.FinishReason
	usage   *genai.GenerateContentResponseUsageMetadata
}

func askGemini(t *testing.T, client *genai.Client, name string, more ...*genai.Content) (geminiReply, error) {
	t.Helper()
	look := &genai.FunctionDeclaration{Name: "look", ParametersJsonSchema: json.RawMessage(`{"type":"object","properties":{}}`)}
	config := &genai.GenerateContentConfig{
		SystemInstruction: genai.NewContentFromText("Be brief.", genai.RoleUser),
		Tools:             []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{look}}},
		MaxOutputTokens:   100,
		ThinkingConfig:    &genai.ThinkingConfig{IncludeThoughts: true, ThinkingLevel: genai.ThinkingLevelLow},
	}
	reply := geminiReply{content: &genai.Content{Role: genai.RoleModel}}
	for chunk, err := range client.Models.GenerateContentStream(t.Context(), name, append(genai.Text("hi"), more...), config) {
		if err != nil {
			return reply, err
		}
		for _, part := range chunk.Candidates[0].Content.Parts {
			if part.Text != "" || part.FunctionCall != nil || part.ThoughtSignature != nil {
				reply.content.Parts = append(reply.content.Parts, part)
			}
		}
		reply.finish = chunk.Candidates[0].FinishReason
		reply.usage = chunk.UsageMetadata
	}
	return reply, nil
}

func TestGeminiSDKHoldsAConversation(t *testing.T) {
	for _, backend := range []genai.Backend{genai.BackendGeminiAPI, genai.BackendVertexAI} {
		t.Run(backend.String(), func(t *testing.T) {
			s := &model.Server{Respond: model.Script(lookTwice, model.Say("done"))}
			client := geminiClient(t, s, backend)
			first, err := askGemini(t, client, "gemini")
			expect.NoError(t, err)
			equal(t, first.finish, genai.FinishReasonStop)
			equal(t, first.content.Parts[0].Thought, true)
			equal(t, first.usage.PromptTokenCount, int32(s.Requests()[0].Tokens))
			equal(t, first.usage.ThoughtsTokenCount, 2)

			media := []*genai.FunctionResponsePart{
				genai.NewFunctionResponsePartFromBytes(make([]byte, 3), "image/png"),
				genai.NewFunctionResponsePartFromBytes(make([]byte, 3), "application/pdf"),
			}
			results := &genai.Content{Role: genai.RoleUser, Parts: []*genai.Part{
				{FunctionResponse: &genai.FunctionResponse{ID: "a", Name: "look", Response: map[string]any{"output": "one"}, Parts: media}},
				{FunctionResponse: &genai.FunctionResponse{ID: "b", Name: "look", Response: map[string]any{"error": "two"}}},
				{Text: "go on"},
			}}
			second, err := askGemini(t, client, "gemini", first.content, results)
			expect.NoError(t, err)
			equal(t, second.content.Parts[0].Text, "done")
			wantConversation(t, s.Requests()[1], "gemini", "gemini")
		})
	}
}

func TestGeminiSignatureIsBoundToItsModelAndPart(t *testing.T) {
	s := &model.Server{Respond: model.Script(model.Reply{Reasoning: "hm", Text: "one"}, model.Say("two"))}
	client := geminiClient(t, s, genai.BackendGeminiAPI)
	first, err := askGemini(t, client, "gemini")
	expect.NoError(t, err)
	more := genai.NewContentFromText("more", genai.RoleUser)
	text := first.content.Parts[1]
	signed := first.content.Parts[2]

	withoutThought := &genai.Content{Role: genai.RoleModel, Parts: []*genai.Part{text, signed}}
	_, err = askGemini(t, client, "gemini", withoutThought, more)
	expect.NoError(t, err)
	equal(t, s.Requests()[1].Messages[1].Reasoning, "hm")

	_, err = askGemini(t, client, "other", first.content, more)
	holds(t, fmt.Sprint(err), "corrupted thought signature")

	merged := &genai.Content{Role: genai.RoleModel, Parts: []*genai.Part{{Text: text.Text, ThoughtSignature: signed.ThoughtSignature}}}
	_, err = askGemini(t, client, "gemini", merged, more)
	holds(t, fmt.Sprint(err), "corrupted thought signature")
}

func TestGeminiRequiresSignaturesOnlyInTheCurrentTurn(t *testing.T) {
	client := geminiClient(t, &model.Server{Respond: func(model.Request) model.Reply { return model.Say("ok") }}, genai.BackendGeminiAPI)
	call := genai.NewContentFromFunctionCall("look", nil, genai.RoleModel)
	result := genai.NewContentFromFunctionResponse("look", map[string]any{"output": "one"}, genai.RoleUser)

	_, err := askGemini(t, client, "gemini", call, result)
	holds(t, fmt.Sprint(err), "missing a thought_signature")

	_, err = askGemini(t, client, "gemini", call, result, genai.NewContentFromText("more", genai.RoleUser))
	expect.NoError(t, err)

	call.Parts[0].ThoughtSignature = []byte("skip_thought_signature_validator")
	_, err = askGemini(t, client, "gemini", call, result)
	expect.NoError(t, err)
}

func TestGeminiEndings(t *testing.T) {
	for want, reply := range map[genai.FinishReason]model.Reply{
		genai.FinishReasonStop:                  {Text: "a", NoUsage: true},
		genai.FinishReasonMaxTokens:             {Text: "a", Length: true},
		genai.FinishReasonSafety:                {Text: "a", Filtered: true},
		genai.FinishReasonMalformedFunctionCall: model.Use("look", `{"a`),
		"":                                      {Text: "a", Cut: true},
	} {
		got, err := askGemini(t, geminiClient(t, &model.Server{Respond: model.Script(reply)}, genai.BackendGeminiAPI), "gemini")
		expect.NoError(t, err)
		equal(t, got.finish, want)
		equal(t, got.usage == nil, reply.NoUsage)
	}
}

func TestGeminiErrors(t *testing.T) {
	for _, test := range []struct {
		window int
		reply  model.Reply
		status string
		want   string
	}{
		{window: 1, status: "INVALID_ARGUMENT", want: "exceeds the maximum"},
		{reply: model.Reply{Status: 503, Text: "busy"}, status: "UNAVAILABLE", want: "busy"},
		{reply: model.Reply{Status: 429, RetryAfter: 34 * time.Second}, status: "RESOURCE_EXHAUSTED", want: "retryDelay:34s"},
		{reply: model.Reply{Status: 429, Code: "insufficient_quota"}, status: "RESOURCE_EXHAUSTED", want: "PerDay"},
	} {
		s := &model.Server{Window: test.window, Respond: model.Script(test.reply)}
		_, err := askGemini(t, geminiClient(t, s, genai.BackendGeminiAPI), "gemini")
		failure, _ := errors.AsType[genai.APIError](err)
		equal(t, failure.Status, test.status)
		holds(t, failure.Error(), test.want)
	}
}

func TestGeminiDescribesItsModels(t *testing.T) {
	client := geminiClient(t, &model.Server{Window: 9000}, genai.BackendGeminiAPI)
	info, err := client.Models.Get(t.Context(), "gemini", nil)
	expect.NoError(t, err)
	equal(t, info.InputTokenLimit, 9000)
	equal(t, info.OutputTokenLimit, model.OutputLimit)
	page, err := client.Models.List(t.Context(), nil)
	expect.NoError(t, err)
	equal(t, page.Items[0].Name, "models/"+model.Name)
}

func TestWhatGeminiRefusesIsRejected(t *testing.T) {
	const (
		path  = "/v1beta/models/m:streamGenerateContent"
		text  = `{"text":"a"}`
		callA = `{"functionCall":{"name":"a"},"thoughtSignature":"skip_thought_signature_validator"}`
		callB = `{"functionCall":{"name":"b"}}`
		fromA = `{"functionResponse":{"name":"a","response":{"output":"1"}}}`
		fromB = `{"functionResponse":{"name":"b","response":{"output":"1"}}}`
	)
	turn := func(role string, parts ...string) string {
		return `{"role":"` + role + `","parts":[` + strings.Join(parts, ",") + `]}`
	}
	body := func(fields string, contents ...string) string {
		return `{` + fields + `"contents":[` + strings.Join(contents, ",") + `]}`
	}
	hi := turn("user", text)
	declares := func(declaration string) string {
		return body(`"tools":[{"functionDeclarations":[`+declaration+`]}],`, hi)
	}
	answers := func(parts ...string) string {
		return body("", hi, turn("model", callA, callB), turn("user", parts...))
	}
	for reason, body := range map[string]string{
		`unknown field "model"`:    body(`"model":"m",`, hi),
		"only one of":              body(`"generationConfig":{"thinkingConfig":{"thinkingLevel":"LOW","thinkingBudget":1}},`, hi),
		`level "MAX"`:              body(`"generationConfig":{"thinkingConfig":{"thinkingLevel":"MAX"}},`, hi),
		"systemInstruction":        body(`"systemInstruction":{"parts":[{}]},`, hi),
		"no functionDeclarations":  body(`"tools":[{}],`, hi),
		"neither user nor model":   body("", turn("assistant", text)),
		"first content":            body("", turn("model", text), hi),
		"end with a user":          body("", hi, turn("model", text)),
		"immediately after":        body("", hi, turn("model", text), turn("model", callA), turn("user", fromA)),
		"parts must not be empty":  body("", turn("user")),
		"one initialized field":    body("", turn("user", text, `{"text":""}`)),
		"only one kind":            body("", turn("user", `{"text":"a","inlineData":{}}`)),
		"only the model's parts":   body("", turn("user", `{"text":"a","thought":true}`)),
		"not valid base64":         body("", turn("user", `{"inlineData":{"mimeType":"image/png","data":"!"}}`)),
		"unsupported MIME type":    body("", turn("user", `{"inlineData":{"mimeType":"image/gif","data":"AAAA"}}`)),
		"sent as inlineData":       body("", turn("user", `{"fileData":{"fileUri":"data:image/png;base64,AAAA"}}`)),
		"NUL":                      body("", turn("user", `{"text":"a\u0000"}`)),
		"use parametersJsonSchema": declares(`{"name":"a","parameters":{"type":"OBJECT"}}`),
		"must start with a letter": declares(`{"name":"1a"}`),
		"without properties":       declares(`{"name":"a","parametersJsonSchema":{"type":"object"}}`),
		"must be positive":         body(`"generationConfig":{"maxOutputTokens":-1},`, hi),
		"writes at most":           body(`"generationConfig":{"maxOutputTokens":64001},`, hi),
		"only the user's parts":    body("", hi, turn("model", `{"inlineData":{}}`), hi),
		"must equal the number":    answers(fromA),
		`response 0 is for "b"`:    answers(fromB, fromA),
		`with the id "x"`:          answers(fromA, `{"functionResponse":{"id":"x","name":"b","response":{}}}`),
		"must come first":          answers(text, fromA, fromB),
		"is not an object":         answers(fromA, `{"functionResponse":{"name":"b","response":"1"}}`),
	} {
		wantRejection(t, path+"?alt=sse", body, reason)
	}
	wantRejection(t, path, body("", hi), "alt=sse")

	const onVertex = "/v1/projects/p/locations/l/publishers/google/models/m:streamGenerateContent?alt=sse"
	wantRejection(t, onVertex, body("", turn("user", `{"fileData":{"fileUri":"gs://b/a.png"}}`)), "requires a mimeType")
}
