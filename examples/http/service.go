package main

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
)

const maxPromptBytes = 64 << 10

//go:embed index.html
var page embed.FS

type service struct{ runs *client.Client }

func (s service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.FileServerFS(page))
	mux.HandleFunc("PUT /runs/{id}", s.start)
	mux.HandleFunc("GET /runs/{id}/events", s.stream)
	return http.NewCrossOriginProtection().Handler(mux)
}

// start takes the run's id from the browser, so that a request that is sent twice starts one run.
func (s service) start(w http.ResponseWriter, r *http.Request) {
	prompt, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPromptBytes))
	if err != nil {
		http.Error(w, "the prompt cannot be read, or is over 64 KiB", http.StatusBadRequest)
		return
	}
	request := agent.Request{Prompt: string(prompt), Stream: true, Tools: agent.ToolSet{Profile: agent.ProfileReasoning}}
	if _, err := s.runs.Start(r.Context(), runID(r), request); err != nil {
		refuse(w, err)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// stream sends a run's events as server-sent events. JSON keeps each on one line, so that no
// text of the model's can end an event or forge another.
func (s service) stream(w http.ResponseWriter, r *http.Request) {
	began := false
	for event, err := range s.runs.Get(runID(r)).Watch(r.Context(), r.Header.Get("Last-Event-ID")) {
		if err != nil {
			if !began {
				refuse(w, err)
			}
			return // the browser reconnects
		}
		began = true
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-store")
		data, _ := json.Marshal(event)
		_, _ = fmt.Fprintf(w, "id: %s\ndata: %s\n\n", event.Cursor, data)
		if http.NewResponseController(w).Flush() != nil {
			return
		}
	}
}

// runID keeps the browser's ids apart from those of the namespace's other workflows.
func runID(r *http.Request) string { return "web-" + r.PathValue("id") }

func refuse(w http.ResponseWriter, err error) {
	switch refusal, refused := errors.AsType[*agent.Error](err); {
	case !refused:
		http.Error(w, "the agent service is unavailable", http.StatusServiceUnavailable)
	case refusal.Code == agent.CodeNotFound:
		http.Error(w, refusal.Reason, http.StatusNotFound)
	case refusal.Code == agent.CodeIDConflict:
		http.Error(w, refusal.Reason, http.StatusConflict)
	default:
		http.Error(w, refusal.Reason, http.StatusBadRequest)
	}
}
