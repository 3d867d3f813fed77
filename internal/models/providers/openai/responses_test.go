package openai_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/openai"
	"github.com/reckon/reckon/internal/models/providers/providertest"
)

const (
	completed = `{"type":"response.completed","response":{"status":"completed"}}`
	said      = `{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"ok"}]}`
	called    = `{"type":"function_call","call_id":"c1","name":"search","arguments":"{}"}`
)

var responses openai.Responses

func itemDone(item string) string { return `{"type":"response.output_item.done","item":` + item + `}` }

func sealed(content string) string {
	return `{"type":"reasoning","encrypted_content":"` + content + `","summary":[{"text":"about ` + content + `"}]}`
}

func TestResponsesKeepsNoStateAtTheProvider(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, completed)
	request := server.Hello("gpt-5",
		provider.Message{Role: provider.Assistant, Calls: []provider.Call{searchCall}},
		provider.Message{Role: provider.Result, CallID: "c1", Text: "found"},
	)
	request.System = "Be brief."
	request.Effort = "high"
	request.Summarize = true
	request.Tools = []provider.Tool{searchTool}
	providertest.Ask(t, responses, request)

	sent := server.Only()
	providertest.Equal(t, sent.URI, "/responses")
	sent.Has("store", "false")
	sent.Has("include", `["reasoning.encrypted_content"]`)
	sent.Has("reasoning", `{"effort":"high","summary":"auto"}`)
	sent.Has("instructions", `"Be brief."`)
	sent.Has("tools.0.strict", "false")
	sent.Has("input", `[
		{"type":"message","role":"user","content":"hi"},
		{"type":"function_call","call_id":"c1","name":"search","arguments":"{\"q\":\"<a>\"}"},
		{"type":"function_call_output","call_id":"c1","output":"found"}]`)
}

func TestModelThatDoesNotReasonIsNotAskedAboutIt(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, completed)
	request := server.Hello("gpt-4.1")
	request.Summarize = true
	providertest.Ask(t, responses, request)
	server.Only().Lacks("include", "reasoning")
}

func TestResponsesSendsAFileWholeOrByItsURL(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, completed)
	request := server.Hello("m")
	request.Messages[0].Media = []provider.Media{image, pdf, {Type: pdf.Type, URL: "https://example.com/a.pdf"}}
	providertest.Ask(t, responses, request)

	server.Only().Has("input.0.content", `[
		{"type":"input_text","text":"hi"},
		{"type":"input_image","image_url":"data:image/png;base64,AAAA","detail":"auto"},
		{"type":"input_file","filename":"a.pdf","file_data":"data:application/pdf;base64,BBBB"},
		{"type":"input_file","file_url":"https://example.com/a.pdf"}]`)
}

func TestReasoningGoesBackOnlyBeforeWhatItLedTo(t *testing.T) {
	t.Parallel()
	first := providertest.Stream(t,
		itemDone(sealed("one")), itemDone(said),
		itemDone(`{"type":"reasoning","id":"kept only by the provider"}`),
		itemDone(sealed("two")), itemDone(called),
		itemDone(sealed("nothing")), completed,
	)
	reply := providertest.Ask(t, responses, first.Hello("m"))
	providertest.Equal(t, reply.Reasoning, "about one\n\nabout two\n\nabout nothing")

	next := providertest.Stream(t, completed)
	providertest.Ask(t, responses, next.Hello("m", providertest.Said(reply)))
	next.Only().Has("input", `[
		{"type":"message","role":"user","content":"hi"},`+sealed("one")+`,
		{"type":"message","role":"assistant","content":"ok","phase":"commentary"},`+sealed("two")+`,`+called+`]`)
}

func TestDamagedReasoningIsLeftOutAndTheConversationGoesOn(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, completed)
	providertest.Ask(t, responses, server.Hello("m", provider.Message{Role: provider.Assistant, Text: "ok", Opaque: []byte(`{"reasoning":7}`)}))
	server.Only().Has("input.1", `{"type":"message","role":"assistant","content":"ok"}`)
}

func TestResponsesFindsTheReplyWhereverAServerPutsIt(t *testing.T) {
	t.Parallel()
	for name, events := range map[string][]string{
		"in items":          {itemDone(said), completed},
		"only in deltas":    {`{"type":"response.output_text.delta","delta":"ok"}`, completed},
		"in the last event": {`{"type":"response.completed","response":{"output":[` + said + `]}}`},
		"not streamed":      {`{"object":"response","status":"completed","output":[` + said + `]}`},
		"in all three": {
			`{"type":"response.output_text.delta","delta":"ok"}`, itemDone(said),
			`{"type":"response.completed","response":{"output":[` + said + `]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			providertest.Equal(t, providertest.Ask(t, responses, providertest.Stream(t, events...).Hello("m")).Text, "ok")
		})
	}
}

func TestUnfinishedResponseIsMarkedAndStillCounted(t *testing.T) {
	t.Parallel()
	for reason, want := range map[string]provider.Finish{"max_output_tokens": provider.Cut, "content_filter": provider.Filtered} {
		server := providertest.Stream(t, itemDone(said), `{"type":"response.incomplete","response":{
			"incomplete_details":{"reason":"`+reason+`"},"usage":{"input_tokens":9,"output_tokens":5}}}`)
		reply := providertest.Ask(t, responses, server.Hello("m"))
		providertest.Equal(t, reply.Finish, want)
		providertest.Equal(t, reply.Tokens, agent.Tokens{PromptTokens: 9, CompletionTokens: 5})
	}
}

func TestRefusedResponseHasNoCalls(t *testing.T) {
	t.Parallel()
	server := providertest.Stream(t, itemDone(called), itemDone(`{"type":"message","content":[{"refusal":"no"}]}`), completed)
	providertest.Equal(t, providertest.Ask(t, responses, server.Hello("m")), provider.Reply{Finish: provider.Filtered, Text: "no"})
}

func TestResponseThatDidNotCompleteGivesNoCall(t *testing.T) {
	t.Parallel()
	for want, last := range map[string]string{
		"before the reply was complete": "[DONE]",
		`status "failed"`:               `{"type":"response.failed","response":{}}`,
		"it broke":                      `{"type":"response.failed","response":{"error":{"message":"it broke"}}}`,
		"malformed":                     `{"type":"response.completed","response":{"output":[{},{"content":7}]}}`,
	} {
		failure := providertest.Fail(t, responses, providertest.Stream(t, itemDone(called), last).Hello("m"))
		if !strings.Contains(failure.Message, want) {
			t.Errorf("got %q, want %q", failure.Message, want)
		}
	}
}

func TestCompletedResponseDoesNotWaitForTheConnectionToClose(t *testing.T) {
	t.Parallel()
	server := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte("data: " + itemDone(said) + "\n\ndata: " + completed + "\n\n"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	providertest.Equal(t, providertest.Ask(t, responses, server.Hello("m")).Text, "ok")
}
