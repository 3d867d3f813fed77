package e2b

import (
	"encoding/json"
	"net/http"
	"syscall"
)

var (
	noProcess = rpcError{"not_found", "process not found"}
	emptyOK   = reply{http.StatusOK, struct{}{}}
	noStdin   = reply{http.StatusInternalServerError, rpcError{"internal", "stdin is not open"}}

	signals = map[string]syscall.Signal{"SIGNAL_SIGKILL": syscall.SIGKILL, "SIGNAL_SIGTERM": syscall.SIGTERM}
)

type unaryRequest struct {
	Process selector
	Signal  string
	Input   struct{ Stdin []byte }
}

func (s *Server) serveProcesses(box *sandbox, w http.ResponseWriter, _ *http.Request) {
	var list struct {
		Processes []*process `json:"processes,omitempty"`
	}
	s.locked(func() {
		for _, p := range box.processes {
			if p.alive() {
				list.Processes = append(list.Processes, p)
			}
		}
	})
	reply{http.StatusOK, list}.write(w)
}

func (s *Server) serveSignal(box *sandbox, w http.ResponseWriter, r *http.Request) {
	s.onProcess(box, r, func(p *process, request unaryRequest) reply {
		sig, ok := signals[request.Signal]
		if !ok {
			return reply{http.StatusNotImplemented, rpcError{"unimplemented", "invalid signal"}}
		}
		p.signal(sig)
		return emptyOK
	}).write(w)
}

func (s *Server) serveInput(box *sandbox, w http.ResponseWriter, r *http.Request) {
	s.onProcess(box, r, func(p *process, request unaryRequest) reply {
		if p.stdin == nil {
			return noStdin
		}
		if _, err := p.stdin.Write(request.Input.Stdin); err != nil {
			return noStdin
		}
		return emptyOK
	}).write(w)
}

func (s *Server) serveCloseStdin(box *sandbox, w http.ResponseWriter, r *http.Request) {
	s.onProcess(box, r, func(p *process, _ unaryRequest) reply {
		if p.stdin == nil || p.stdin.Close() != nil {
			return noStdin
		}
		return emptyOK
	}).write(w)
}

func (s *Server) onProcess(box *sandbox, r *http.Request, handle func(*process, unaryRequest) reply) reply {
	var request unaryRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return reply{http.StatusBadRequest, rpcError{"invalid_argument", err.Error()}}
	}
	var p *process
	s.locked(func() { p = box.lookUp(request.Process) })
	if p == nil || !p.alive() {
		return reply{http.StatusNotFound, noProcess}
	}
	return handle(p, request)
}
