package model_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reckon/reckon/internal/fake/model"
)

const (
	prompt = `{"role":"user","content":"hi"}`
	result = `{"role":"tool","tool_call_id":"1","content":"3"}`
)

func call(name, arguments string) string {
	return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"1","function":{"name":%q,"arguments":%q}}]}`, name, arguments)
}

func conversation(messages ...string) string {
	return `{"model":"m","stream":true,"messages":[` + strings.Join(messages, ",") + `]}`
}

func post(s *model.Server, body string) *httptest.ResponseRecorder {
	path := "/v1/chat/completions"
	if strings.Contains(body, `"input"`) {
		path = "/v1/responses"
	}
	return postTo(s, path, body)
}

func TestWhatStrictProvidersRefuseIsRejected(t *testing.T) {
	add := call("add", "{}")
	for reason, body := range map[string]string{
		"has no result":          conversation(prompt, add),
		"before the result":      conversation(prompt, add, prompt, result),
		"not an open call":       conversation(prompt, result),
		"empty or repeated":      conversation(prompt, add, result, add, result),
		"not a JSON object":      conversation(prompt, call("add", `{"a`), result),
		"does not match":         conversation(prompt, call("a.b", "{}"), result),
		"(tool) has no content":  conversation(prompt, add, `{"role":"tool","tool_call_id":"1"}`),
		"(assistant) has no":     conversation(prompt, `{"role":"assistant"}`, prompt),
		"maximum context length": conversation(`{"role":"user","content":"` + strings.Repeat("x", 500) + `"}`),
		"script has 1 replies":   conversation(prompt, add, result),
		"tools: the name":        `{"model":"m","stream":true,"tools":[{"function":{"name":"a b"}}]}`,
		"only streams":           `{"model":"m","messages":[` + prompt + `]}`,
		`call "7" has no result`: `{"model":"m","stream":true,"input":[{"type":"function_call","call_id":"7","name":"a","arguments":"{}"}]}`,
	} {
		s := &model.Server{Window: 100, Respond: model.Script(model.Say("ok"))}
		status := post(s, body).Code
		if got := s.Rejections(); status != http.StatusBadRequest || len(got) != 1 || !strings.Contains(got[0], reason) {
			t.Errorf("got status %d and rejections %q, want %q", status, got, reason)
		}
	}
}

func TestScriptGoesByTheConversationNotByArrival(t *testing.T) {
	s := &model.Server{Respond: model.Script(model.Use("add", nil), model.Say("three"))}
	for range 2 {
		if body := post(s, conversation(prompt, call("add", "{}"), result)).Body.String(); !strings.Contains(body, "three") {
			t.Errorf("got %s", body)
		}
	}
	if r := s.Requests()[1]; r.Prompt() != "hi" || r.Turn() != 1 || !slices.Equal(r.Results(), []string{"3"}) {
		t.Errorf("recorded %+v", r)
	}
}

func TestScriptedErrorIsNoRejection(t *testing.T) {
	s := &model.Server{Forget: true, Respond: model.Script(model.Reply{Status: 429, RetryAfter: 1500 * time.Millisecond})}
	w := post(s, conversation(prompt))
	if w.Code != 429 || w.Header().Get("Retry-After") != "2" || len(s.Rejections())+len(s.Requests()) > 0 {
		t.Errorf("got %d %v, rejections %q, %d requests", w.Code, w.Header(), s.Rejections(), len(s.Requests()))
	}
}

func TestUnknownPathIsNotFound(t *testing.T) {
	s := &model.Server{}
	equal(t, postTo(s, "/v1/embeddings", "{}").Code, http.StatusNotFound)
	equal(t, len(s.Requests()), 0)
}

func TestHeldStreamFinishesOnRelease(t *testing.T) {
	for _, api := range []struct{ path, body, ending string }{
		{chatPath, conversation(prompt), "[DONE]"},
		{"/responses", `{"model":"m","stream":true,"input":[` + prompt + `]}`, "response.completed"},
		{messagesPath, claudeBody("", prompt), "message_stop"},
		{"/models/m:streamGenerateContent?alt=sse", `{"contents":[{"role":"user","parts":[{"text":"hi"}]}]}`, "STOP"},
	} {
		synctest.Test(t, func(t *testing.T) {
			release := make(chan struct{})
			finished := make(chan string, 1)
			s := &model.Server{Respond: model.Script(model.Reply{Text: "a", Hold: release})}
			go func() { finished <- postTo(s, api.path, api.body).Body.String() }()
			synctest.Wait()
			if len(finished) > 0 {
				t.Fatalf("the stream from %s was not held", api.path)
			}
			close(release)
			holds(t, <-finished, api.ending)
		})
	}
}
