package model_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/internal/fake/model"
)

// lookTwice opens the conversation that each API's test holds.
var lookTwice = model.Reply{
	Reasoning: "Let me see.",
	Chunks:    []string{"I will ", "look."},
	Calls:     []model.Call{{ID: "a", Name: "look", Arguments: `{"at":"é"}`}, {ID: "b", Name: "look", Arguments: "{}"}},
}

// wantConversation checks the request that follows lookTwice, which reads the same in every API.
func wantConversation(t *testing.T, got model.Request, api, name string) {
	t.Helper()
	equal(t, got.API, api)
	equal(t, got.Model, name)
	equal(t, got.System, "Be brief.")
	equal(t, got.Tools, []string{"look"})
	equal(t, got.MaxOutputTokens, 100)
	equal(t, got.Messages, []model.Message{
		{Role: "user", Text: "hi"},
		{Role: "assistant", Text: "I will look.", Reasoning: lookTwice.Reasoning, Calls: lookTwice.Calls},
		{Role: "tool", CallID: "a", Text: "one", Images: []string{"data:image/png;base64,AAAA"}, Documents: []string{"data:application/pdf;base64,AAAA"}},
		{Role: "tool", CallID: "b", Text: "two"},
		{Role: "user", Text: "go on"},
	})
}

func wantRejection(t *testing.T, path, body, reason string) {
	t.Helper()
	s := &model.Server{Window: 10_000, Respond: func(model.Request) model.Reply { return model.Say("ok") }}
	status := postTo(s, path, body).Code
	got := s.Rejections()
	if status != http.StatusBadRequest || len(got) != 1 || !strings.Contains(got[0], reason) {
		t.Errorf("got status %d and rejections %q, want %q", status, got, reason)
	}
}

func postTo(s *model.Server, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	if path == messagesPath {
		request.Header.Set("Anthropic-Version", "2023-06-01")
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, request)
	return w
}

// listen serves on loopback until the test ends, and returns the URL.
func listen(t *testing.T, s *model.Server) string {
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	return listener.URL
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func holds(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is not in %s", part, text)
	}
}
