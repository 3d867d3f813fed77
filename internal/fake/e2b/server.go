// Package e2b is a stand-in for E2B that runs real processes on this host, with no isolation.
// It keeps the service's awkward behaviour, since a kinder fake would hide faults in its clients.
package e2b

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
)

// APIKey is the only key that the server accepts.
const APIKey = "e2b_0123456789abcdef0123456789abcdef01234567"

// Server serves the control plane and every sandbox's envd on one loopback address.
type Server struct {
	// URL stands for both E2B_API_URL and E2B_SANDBOX_URL.
	URL string

	dir      string
	http     *httptest.Server
	requests atomic.Int64

	mu        sync.Mutex
	sandboxes []*sandbox
	replies   map[string]*storedReply // by Idempotency-Key
	faults    faults
	closed    bool
}

// Start serves until [Server.Close]. The sandboxes' home directories are made in dir.
func Start(dir string) *Server {
	s := &Server{dir: dir, replies: map[string]*storedReply{}}
	control := s.controlPlane()
	envd := s.envd()
	s.http = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if r.Header.Get("E2b-Sandbox-Id") != "" {
			envd.ServeHTTP(w, r)
		} else {
			control.ServeHTTP(w, r)
		}
	}))
	s.URL = s.http.URL
	return s
}

// Close kills every sandbox and stops serving.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	for _, box := range s.sandboxes {
		box.end(Killed)
	}
	for _, held := range s.faults.holds {
		held.release()
	}
	s.mu.Unlock()
	s.http.CloseClientConnections()
	s.http.Close()
}

// Sandboxes returns every sandbox ever created, oldest first.
func (s *Server) Sandboxes() []Sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Sandbox
	for _, box := range s.sandboxes {
		snapshot := box.Sandbox
		snapshot.Metadata = maps.Clone(box.Metadata)
		all = append(all, snapshot)
	}
	return all
}

// Requests counts those that have arrived, for the control plane and for sandboxes.
func (s *Server) Requests() int { return int(s.requests.Load()) }

// Live returns the sandboxes that are running or paused.
func (s *Server) Live() []Sandbox {
	return slices.DeleteFunc(s.Sandboxes(), func(box Sandbox) bool { return !box.live() })
}

// find returns a live sandbox, or nil. The caller holds the lock.
func (s *Server) find(id string) *sandbox {
	for _, box := range s.sandboxes {
		if box.ID == id && box.live() {
			return box
		}
	}
	return nil
}

// reply is an answer in JSON.
type reply struct {
	status int
	body   any
}

type errorBody struct {
	Code      int    `json:"code"`
	Message   string `json:"message"`
	ErrorCode string `json:"error_code,omitempty"`
}

func failure(status int, format string, args ...any) reply {
	return reply{status, errorBody{Code: status, Message: fmt.Sprintf(format, args...)}}
}

func (r reply) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	if r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body) // The client may have left.
	}
}
