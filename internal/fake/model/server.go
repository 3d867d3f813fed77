// Package model is a scripted model server that speaks Chat Completions, Responses, Anthropic's
// Messages and Gemini. It refuses whatever a strict provider would, so a conversation that passes
// here is well formed.
//
// It shares no code with the providers' SDKs, so that it can disagree with a client built on them.
package model

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// Name is the model that the server lists. It answers to any other name too.
	Name = "scripted"
	// OutputLimit is the most output that Anthropic's and Gemini's models say they can write, and
	// that a request may ask of them, if the server has a Window.
	OutputLimit = 64_000

	maxRequestBytes = 64 << 20
)

// Server serves streamed replies and descriptions of models, under any path prefix. Set its fields
// before it serves.
type Server struct {
	// Respond is called, perhaps concurrently, for each request that is not rejected.
	Respond func(Request) Reply
	// Window is the most [Request.Tokens] that the model accepts, as its description then says.
	// Zero means any number.
	Window int
	// Forget keeps requests from being recorded, for long runs and benchmarks.
	Forget bool

	calls atomic.Int64
	cache promptCache

	mu         sync.Mutex
	requests   []Request
	rejections []string
}

// An exchange is one request and its reply, in the form of one API.
type exchange interface {
	// parse fills in the request from its body, and applies the rules of that API alone.
	parse(req *Request) error
	// overflow words the error for a request that is larger than the window.
	overflow(tokens, window int) string
	writeError(w http.ResponseWriter, reply Reply)
	writeReply(s stream, req Request, reply Reply)
}

// Requests returns the requests for a reply so far, rejected ones included.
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

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && s.describeModels(w, r) {
		return
	}
	api := s.route(r)
	if api == nil {
		openAIErrors{}.writeError(w, Reply{Status: http.StatusNotFound, Text: "no route for " + r.Method + " " + r.URL.Path})
		return
	}
	s.serve(w, r, api)
}

// The paths that name a model.
var (
	bedrockPath = regexp.MustCompile(`/model/(.+)/invoke-with-response-stream$`)
	vertexPath  = regexp.MustCompile(`/models/([^/]+):streamRawPredict$`)
	geminiPath  = regexp.MustCompile(`/models/([^/]+):streamGenerateContent$`)
)

// route returns nil for a request that belongs to no API.
func (s *Server) route(r *http.Request) exchange {
	path := r.URL.Path
	switch {
	case r.Method != http.MethodPost:
		return nil
	case strings.HasSuffix(path, "/chat/completions"):
		return &chatExchange{}
	case strings.HasSuffix(path, "/responses"):
		return &responsesExchange{}
	case strings.HasSuffix(path, "/v1/messages"):
		return &anthropicExchange{cache: &s.cache}
	}
	if match := bedrockPath.FindStringSubmatch(path); match != nil {
		return &anthropicExchange{cache: &s.cache, cloud: bedrock, pathModel: match[1]}
	}
	if match := vertexPath.FindStringSubmatch(path); match != nil {
		return &anthropicExchange{cache: &s.cache, cloud: vertex, pathModel: match[1]}
	}
	if match := geminiPath.FindStringSubmatch(path); match != nil {
		return &geminiExchange{
			pathModel: match[1],
			onVertex:  strings.Contains(path, "/publishers/"),
			streamed:  r.URL.Query().Get("alt") == "sse",
		}
	}
	return nil
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, api exchange) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		api.writeError(w, Reply{Status: http.StatusRequestEntityTooLarge, Text: err.Error()})
		return
	}
	req := Request{URL: r.URL.RequestURI(), Header: r.Header, Body: body}
	err = api.parse(&req)
	if err == nil {
		req.count()
		err = req.check()
	}
	if !s.Forget {
		s.mu.Lock()
		s.requests = append(s.requests, req)
		s.mu.Unlock()
	}

	reply := s.answer(api, req, err)
	if reply.Rejection {
		s.mu.Lock()
		s.rejections = append(s.rejections, reply.Text)
		s.mu.Unlock()
	}
	if reply.Status != 0 {
		api.writeError(w, reply)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	api.writeReply(stream{w: w, ctx: r.Context()}, req, reply)
}

func (s *Server) answer(api exchange, req Request, malformed error) Reply {
	rejection := Reply{Status: http.StatusBadRequest, Rejection: true}
	statesOutputLimit := s.Window > 0 && (req.API == apiAnthropic || req.API == apiGemini)
	switch {
	case malformed != nil:
		rejection.Text = malformed.Error()
		return rejection
	case statesOutputLimit && req.MaxOutputTokens > OutputLimit:
		rejection.Text = fmt.Sprintf("%d output tokens were asked for, and the model writes at most %d", req.MaxOutputTokens, OutputLimit)
		return rejection
	case s.Window > 0 && req.Tokens > s.Window:
		rejection.Code = codeOverflow
		rejection.Text = api.overflow(req.Tokens, s.Window)
		return rejection
	}

	reply := s.Respond(req)
	if reply.Code == codeOverflow && (req.API == apiAnthropic || req.API == apiGemini) {
		// These APIs have no code for an overflow, so only their words can tell a client.
		reply.Text = strings.TrimSpace(api.overflow(req.Tokens, req.Tokens-1) + " " + reply.Text)
	}
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		if reply.Calls[i].ID == "" {
			reply.Calls[i].ID = s.newCallID(req.Model)
		}
	}
	return reply
}

func (s *Server) newCallID(model string) string {
	if isMistral(model) {
		return fmt.Sprintf("c%08d", s.calls.Add(1))
	}
	return fmt.Sprintf("call_%d", s.calls.Add(1))
}
