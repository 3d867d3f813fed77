package e2b

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

// As in protobuf's JSON, zero values are left out: a clean exit has no exitCode.
type (
	event struct {
		Start     *startEvent `json:"start,omitempty"`
		Data      *dataEvent  `json:"data,omitempty"`
		Keepalive *struct{}   `json:"keepalive,omitempty"`
		End       *endEvent   `json:"end,omitempty"`
	}
	startEvent struct {
		PID int `json:"pid"`
	}
	dataEvent struct {
		Stdout []byte `json:"stdout,omitempty"`
		Stderr []byte `json:"stderr,omitempty"`
	}
	endEvent struct {
		ExitCode int    `json:"exitCode,omitempty"`
		Exited   bool   `json:"exited,omitempty"`
		Status   string `json:"status"`
		Error    string `json:"error,omitempty"`
	}
	rpcError struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	// frame is a message if it has an event, and otherwise closes the stream.
	frame struct {
		Event *event    `json:"event,omitempty"`
		Error *rpcError `json:"error,omitempty"`
	}
)

func (f frame) write(w http.ResponseWriter) {
	flag := byte(2)
	if f.Event != nil {
		flag = 0
	}
	message, _ := json.Marshal(f) // These types always encode.
	w.Header().Set("Content-Type", "application/connect+json")
	_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(message))), message...))
	_ = http.NewResponseController(w).Flush()
}

// readRequest decodes a stream's one framed request. Its errors come under HTTP 200.
func readRequest(w http.ResponseWriter, r *http.Request, request any) bool {
	body, err := io.ReadAll(r.Body)
	if err != nil || len(body) < 5 || int(binary.BigEndian.Uint32(body[1:])) != len(body)-5 ||
		json.Unmarshal(body[5:], request) != nil {
		frame{Error: &rpcError{"invalid_argument", "the request is not one frame of JSON"}}.write(w)
		return false
	}
	return true
}

// serveStart pays no heed to a tag that is in use, and opens stdin unless told not to.
func (s *Server) serveStart(box *sandbox, w http.ResponseWriter, r *http.Request) {
	request := struct {
		Process processConfig
		Tag     string
		Stdin   bool
	}{Stdin: true}
	if !readRequest(w, r, &request) {
		return
	}
	s.mu.Lock()
	if box.State != Running {
		s.mu.Unlock()
		panic(http.ErrAbortHandler)
	}
	p, err := box.spawn(request.Process, request.Tag, request.Stdin)
	s.mu.Unlock()
	if err != nil {
		frame{Error: &rpcError{"invalid_argument", err.Error()}}.write(w)
		return
	}
	data := p.attach(r.Context().Done())
	killAfter, _ := strconv.Atoi(r.Header.Get("Connect-Timeout-Ms"))
	go p.watch(time.Duration(killAfter) * time.Millisecond)
	s.stream(w, r, p, data)
}

func (s *Server) serveConnect(box *sandbox, w http.ResponseWriter, r *http.Request) {
	var request struct{ Process selector }
	if !readRequest(w, r, &request) {
		return
	}
	var p *process
	s.locked(func() { p = box.lookUp(request.Process) })
	if p == nil {
		frame{Error: &noProcess}.write(w)
		return
	}
	s.stream(w, r, p, p.attach(r.Context().Done()))
}

func (s *Server) stream(w http.ResponseWriter, r *http.Request, p *process, data <-chan dataEvent) {
	frame{Event: &event{Start: &startEvent{p.PID}}}.write(w)
	var cut bool
	s.locked(func() { cut = take(&s.faults.cutStreams) })
	interval, err := strconv.Atoi(r.Header.Get("Keepalive-Ping-Interval"))
	if err != nil || interval <= 0 {
		interval = 90
	}
	for !cut {
		select {
		case chunk := <-data:
			frame{Event: &event{Data: &chunk}}.write(w)
		case <-time.After(time.Duration(interval) * time.Second):
			frame{Event: &event{Keepalive: &struct{}{}}}.write(w)
		case <-r.Context().Done():
			cut = true
		case <-p.ended:
			// A sandbox that is killed does not live to report the death of its processes.
			cut = r.Context().Err() != nil
			if !cut {
				frame{Event: &event{End: &p.end}}.write(w)
				frame{}.write(w)
				return
			}
		}
	}
	panic(http.ErrAbortHandler)
}
