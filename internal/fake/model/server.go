// Package model is a scripted, OpenAI-compatible model server. It refuses whatever a strict
// provider would, so a conversation that passes here is well formed.
package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Name is the model that the server lists. It answers to any other name too.
const Name = "scripted"

const maxRequestBytes = 64 << 20

var errNotStreamed = errors.New("the scripted model only streams")

// Server serves streamed Chat Completions, streamed Responses and the list of models, under any
// path prefix. Set its fields before it serves.
type Server struct {
	// Respond is called, perhaps concurrently, for each request that is not rejected.
	Respond func(Request) Reply
	// Window is the most [Request.Tokens] that the model accepts. Zero means any number.
	Window int
	// Forget keeps requests from being recorded, for long runs and benchmarks.
	Forget bool

	calls      atomic.Int64
	mu         sync.Mutex
	requests   []Request
	rejections []string
}

// Requests returns the requests so far, rejected ones included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Rejections returns the reason for each request that was malformed, over the window or past the
// end of a [Script]. An error that Respond chose is not a rejection.
func (s *Server) Rejections() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rejections)
}

// object is a JSON object on its way out.
type object = map[string]any

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case r.Method == http.MethodGet && strings.HasSuffix(path, "/models"):
		writeJSON(w, http.StatusOK, object{"object": "list", "data": []object{{"id": Name, "object": "model"}}})
	case r.Method == http.MethodPost && strings.HasSuffix(path, "/chat/completions"):
		s.serve(w, r, parseChat, streamChat)
	case r.Method == http.MethodPost && strings.HasSuffix(path, "/responses"):
		s.serve(w, r, parseResponses, streamResponses)
	default:
		writeError(w, Reply{Status: http.StatusNotFound, Text: "no route for " + r.Method + " " + path})
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, parse func(*Request) error, write func(stream, Request, Reply)) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		writeError(w, Reply{Status: http.StatusRequestEntityTooLarge, Text: err.Error()})
		return
	}
	req := Request{URL: r.URL.RequestURI(), Header: r.Header, Body: body}
	if err = parse(&req); err == nil {
		req.count()
		err = req.check()
	}
	if !s.Forget {
		s.mu.Lock()
		s.requests = append(s.requests, req)
		s.mu.Unlock()
	}

	reply := s.answer(req, err)
	if reply.rejection {
		s.mu.Lock()
		s.rejections = append(s.rejections, reply.Text)
		s.mu.Unlock()
	}
	if reply.Status != 0 {
		writeError(w, reply)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	write(stream{w: w, ctx: r.Context()}, req, reply)
}

func (s *Server) answer(req Request, malformed error) Reply {
	switch {
	case malformed != nil:
		return Reply{Status: http.StatusBadRequest, Text: malformed.Error(), rejection: true}
	case s.Window > 0 && req.Tokens > s.Window:
		return Reply{
			Status: http.StatusBadRequest, Code: "context_length_exceeded", rejection: true,
			Text: fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", s.Window, req.Tokens),
		}
	}
	reply := s.Respond(req)
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(reply.Calls[i].ID, fmt.Sprintf("call_%d", s.calls.Add(1)))
	}
	return reply
}

func writeError(w http.ResponseWriter, reply Reply) {
	if reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", fmt.Sprintf("%.0f", math.Ceil(reply.RetryAfter.Seconds())))
	}
	writeJSON(w, reply.Status, object{"error": object{
		"message": cmp.Or(reply.Text, http.StatusText(reply.Status)),
		"type":    cmp.Or(reply.Code, "invalid_request_error"),
		"code":    reply.Code,
	}})
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}

// stream writes server-sent events. It ignores failed writes, and stops waiting once the client has gone.
type stream struct {
	w   http.ResponseWriter
	ctx context.Context
}

func (s stream) send(event object) {
	if name, ok := event["type"]; ok {
		_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	}
	data, _ := json.Marshal(event)
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", data)
}

func (s stream) pause(d time.Duration) {
	if d > 0 {
		_ = http.NewResponseController(s.w).Flush()
		select {
		case <-time.After(d):
		case <-s.ctx.Done():
		}
	}
}

// mayFinish waits out the reply's hold, and reports whether the reply is to be completed.
func (s stream) mayFinish(reply Reply) bool {
	if reply.Hold != nil {
		_ = http.NewResponseController(s.w).Flush()
		select {
		case <-reply.Hold:
		case <-s.ctx.Done():
			return false
		}
	}
	return !reply.Cut
}
