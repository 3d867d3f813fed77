// Package providertest is a server that plays given bytes to a provider and keeps its requests.
// Unlike the fake model it knows no API, so a test spells out both sides of the wire.
package providertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent/provider"
)

// Key is the key of [Server.Hello].
const Key = "the-key"

// Server listens on loopback until its test ends.
type Server struct {
	URL string

	t        *testing.T
	mu       sync.Mutex
	requests []Request
}

// Serve answers each request with handle.
func Serve(t *testing.T, handle http.HandlerFunc) *Server {
	s := &Server{t: t}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Errorf("read a request: %v", err)
		}
		s.mu.Lock()
		s.requests = append(s.requests, Request{URI: r.RequestURI, Header: r.Header, Body: string(body), t: t})
		s.mu.Unlock()
		handle(w, r)
	}))
	t.Cleanup(web.Close)
	s.URL = web.URL
	return s
}

// Stream answers with one server-sent event for each of events, whose lines it joins.
func Stream(t *testing.T, events ...string) *Server {
	return Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			_, _ = fmt.Fprintf(w, "data: %s\n\n", strings.ReplaceAll(event, "\n", "")) // The client may have left.
		}
	})
}

// Answer answers with a status and a JSON body.
func Answer(t *testing.T, status int, body string) *Server {
	return Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) // The client may have left.
	})
}

// Hello returns a request to the server, in which a user says "hi" before the given messages.
func (s *Server) Hello(model string, then ...provider.Message) provider.Request {
	messages := append([]provider.Message{{Role: provider.User, Text: "hi"}}, then...)
	return provider.Request{Model: model, BaseURL: s.URL, Key: Key, MaxOutputTokens: 100, Messages: messages}
}

// Requests returns all that the server has got.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Only returns the server's one request, and ends the test if there are more or none.
func (s *Server) Only() Request {
	s.t.Helper()
	requests := s.Requests()
	if len(requests) != 1 {
		s.t.Fatalf("the server got %d requests, want 1", len(requests))
	}
	return requests[0]
}

// Request is one that a server got.
type Request struct {
	URI    string
	Header http.Header
	Body   string

	t *testing.T
}

// Has checks the JSON at a path in the body, such as "messages.0.content".
func (r Request) Has(path, want string) {
	r.t.Helper()
	got, _ := r.at(path)
	if diff := cmp.Diff(r.decode(want), got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", path, diff)
	}
}

// Lacks checks that the body has nothing at the paths.
func (r Request) Lacks(paths ...string) {
	r.t.Helper()
	for _, path := range paths {
		if got, found := r.at(path); found {
			r.t.Errorf("%s was sent: %v", path, got)
		}
	}
}

func (r Request) at(path string) (value any, found bool) {
	r.t.Helper()
	value = r.decode(r.Body)
	for step := range strings.SplitSeq(path, ".") {
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[step]
		case []any:
			index, err := strconv.Atoi(step)
			if err != nil || index >= len(parent) {
				return nil, false
			}
			value = parent[index]
			found = true
		default:
			return nil, false
		}
	}
	return value, found
}

// decode keeps numbers as they are written, so that rounding shows.
func (r Request) decode(written string) any {
	r.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(written))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		r.t.Fatalf("%s: %v", written, err)
	}
	return value
}

// Ask returns the reply to a request that must succeed.
func Ask(t *testing.T, model provider.Model, request provider.Request) provider.Reply {
	t.Helper()
	reply, err := model.Ask(t.Context(), request, func(provider.Delta) {})
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// Fail returns the error of a request that must fail, and with no part of a reply.
func Fail(t *testing.T, model provider.Model, request provider.Request) *provider.Error {
	t.Helper()
	reply, err := model.Ask(t.Context(), request, func(provider.Delta) {})
	failure, ok := errors.AsType[*provider.Error](err)
	if !ok || !cmp.Equal(reply, provider.Reply{}) {
		t.Fatalf("got %+v and %v, want only a provider's error", reply, err)
	}
	return failure
}

// Said returns a reply as the message that carries it in a later request.
func Said(reply provider.Reply) provider.Message {
	return provider.Message{Role: provider.Assistant, Text: reply.Text, Calls: reply.Calls, Opaque: reply.Opaque}
}

// Equal checks that two values are alike.
func Equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
