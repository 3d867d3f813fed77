package e2b

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"time"
)

// connection is the answer to a create or a connect. It has no end time.
type connection struct {
	SandboxID   string `json:"sandboxID"`
	TemplateID  string `json:"templateID"`
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
	Token       string `json:"envdAccessToken,omitempty"`
}

type detail struct {
	connection
	State      State             `json:"state"`
	Metadata   map[string]string `json:"metadata,omitempty"`
	StartedAt  time.Time         `json:"startedAt"`
	EndAt      time.Time         `json:"endAt"`
	CPUCount   int               `json:"cpuCount"`
	MemoryMB   int               `json:"memoryMB"`
	DiskSizeMB int               `json:"diskSizeMB"`
}

func (box *sandbox) connection() connection {
	return connection{SandboxID: box.ID, TemplateID: box.Template, ClientID: "fake", EnvdVersion: "0.6.13", Token: box.token}
}

func (box *sandbox) detail() detail {
	return detail{
		connection: box.connection(), State: box.State, Metadata: box.Metadata,
		StartedAt: box.StartedAt, EndAt: box.EndsAt, CPUCount: 2, MemoryMB: 512, DiskSizeMB: 10240,
	}
}

var (
	done      = reply{status: http.StatusNoContent}
	noSandbox = failure(http.StatusNotFound, "the sandbox doesn't exist or you don't have access to it")
	badLease  = failure(http.StatusBadRequest, "timeout must be positive, and cannot be greater than 1 hours")

	wellFormed = regexp.MustCompile(`^[a-z0-9]+$`).MatchString
)

func (s *Server) controlPlane() http.Handler {
	mux := http.NewServeMux()
	for _, version := range []string{"", "/v2"} {
		mux.HandleFunc("POST "+version+"/sandboxes", s.serveCreate)
		mux.HandleFunc("GET "+version+"/sandboxes", s.serveList)
		mux.Handle("POST "+version+"/sandboxes/{id}/connect", s.onSandbox(s.connect))
	}
	mux.Handle("GET /sandboxes/{id}", s.onSandbox(get))
	mux.Handle("DELETE /sandboxes/{id}", s.onSandbox(s.kill))
	mux.Handle("POST /sandboxes/{id}/timeout", s.onSandbox(s.setTimeout))
	mux.Handle("POST /sandboxes/{id}/pause", s.onSandbox(pause))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-API-Key") != APIKey {
			failure(http.StatusUnauthorized, "Invalid API key").write(w)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// onSandbox calls handle under the lock, with the request's live sandbox and its timeout.
func (s *Server) onSandbox(handle func(*sandbox, time.Duration) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Timeout int }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			failure(http.StatusBadRequest, "bad body: %v", err).write(w)
			return
		}
		if isV2(r) {
			body.Timeout = cmp.Or(body.Timeout, 300)
		}
		answer := noSandbox
		s.locked(func() {
			if id := r.PathValue("id"); !wellFormed(id) {
				answer = failure(http.StatusBadRequest, "Invalid sandbox ID")
			} else if box := s.find(id); box != nil {
				answer = handle(box, time.Duration(body.Timeout)*time.Second)
			}
		})
		answer.write(w)
	}
}

func get(box *sandbox, _ time.Duration) reply { return reply{http.StatusOK, box.detail()} }

func (s *Server) kill(box *sandbox, _ time.Duration) reply {
	if take(&s.faults.failKills) {
		return failure(http.StatusInternalServerError, "Error killing sandbox")
	}
	box.end(Killed)
	return done
}

// setTimeout can shorten a lease, and takes a paused sandbox for a missing one.
func (s *Server) setTimeout(box *sandbox, lease time.Duration) reply {
	if box.State == Paused {
		return noSandbox
	}
	s.lease(box, lease)
	return done
}

func pause(box *sandbox, _ time.Duration) reply {
	if box.State == Paused {
		return failure(http.StatusConflict, "the sandbox is already paused")
	}
	box.pause()
	return done
}

// connect resumes a paused sandbox, and never shortens a lease.
func (s *Server) connect(box *sandbox, lease time.Duration) reply {
	switch {
	case lease <= 0 || lease > maxLifetime:
		return badLease
	case box.State == Paused:
		s.wake(box, lease)
		return reply{http.StatusCreated, box.connection()}
	}
	s.lease(box, max(lease, time.Until(box.EndsAt)))
	return reply{http.StatusOK, box.connection()}
}
