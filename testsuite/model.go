package testsuite

import (
	"net/http/httptest"
	"testing"

	"github.com/reckon/reckon/internal/fake/model"
)

// Model is a scripted server on loopback that speaks Chat Completions, Responses, Anthropic's
// Messages and Gemini. One script serves all four, and [ModelRequest] says which was used.
//
// Like a strict provider, it rejects an unanswered call, an orphan result, invalid arguments, empty
// content, a NUL, malformed media, and a tool whose name or schema some provider would refuse. Each
// API adds its own rules, and a model with "mistral" in its name adds Mistral's. Reasoning is
// signed, and must come back as that API requires. On Anthropic's API the usage follows the rules
// of prompt caching.
type Model struct {
	// URL is the base_url of a profile that uses the model, under any API and any model name.
	URL string

	server           model.Server
	expectRejections bool
}

// A ModelOption changes what [NewModel] starts.
type ModelOption func(*Model)

// WithWindow makes the model reject a request of more tokens, counted at four bytes each. The
// model then states that window to a client that asks for its description.
func WithWindow(tokens int) ModelOption { return func(m *Model) { m.server.Window = tokens } }

// ExpectRejections keeps a rejected request from failing the test.
func ExpectRejections() ModelOption { return func(m *Model) { m.expectRejections = true } }

// NewModel starts a model that lives until the test ends, and fails the test if it rejected a
// request. respond may be called concurrently.
func NewModel(t testing.TB, respond func(ModelRequest) Reply, options ...ModelOption) *Model {
	t.Helper()
	m := new(Model)
	m.server.Respond = func(r model.Request) model.Reply { return respond(requestFrom(r)).forServer() }
	for _, option := range options {
		option(m)
	}
	listener := httptest.NewServer(&m.server)
	m.URL = listener.URL + "/v1"
	t.Cleanup(func() {
		listener.CloseClientConnections() // Close alone would wait for a held stream.
		listener.Close()
		if !m.expectRejections {
			for _, reason := range m.Rejections() {
				t.Errorf("the model rejected a request: %s", reason)
			}
		}
	})
	return m
}

// Requests returns the requests for a reply so far, rejected ones included.
func (m *Model) Requests() []ModelRequest {
	var requests []ModelRequest
	for _, request := range m.server.Requests() {
		requests = append(requests, requestFrom(request))
	}
	return requests
}

// Rejections returns the reason for each rejected request.
func (m *Model) Rejections() []string { return m.server.Rejections() }
