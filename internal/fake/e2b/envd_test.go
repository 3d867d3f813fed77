package e2b_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/fake/e2b"
)

// envd reaches the daemon of one sandbox.
type envd struct {
	t      *testing.T
	server *e2b.Server
	box    e2b.Sandbox
}

func startEnvd(t *testing.T, fields string) envd {
	server := start(t)
	return envd{t, server, create(t, server, fields)}
}

func (e envd) send(method, route, body string, headers ...string) answer {
	e.t.Helper()
	return send(e.t, method, e.server.URL+route, body, append(headers, "E2b-Sandbox-Id", e.box.ID)...)
}

// onProcess calls a method that takes a process's id, and the given fields.
func (e envd) onProcess(method string, pid int, fields string) answer {
	e.t.Helper()
	return e.send("POST", "/process.Process/"+method, fmt.Sprintf(`{"process":{"pid":%d}%s}`, pid, fields))
}

type message struct {
	Event struct {
		Start struct{ PID int }
		Data  struct{ Stdout []byte }
		End   *struct{ ExitCode int }
	}
}

// process is a stream whose first message has been read.
type process struct {
	pid    int
	stream io.Reader
}

// stream sends one framed request to Start or Connect.
func (e envd) stream(method, request string) process {
	e.t.Helper()
	resp, err := open(e.t, "POST", e.server.URL+"/process.Process/"+method, framed(request), "E2b-Sandbox-Id", e.box.ID)
	if err != nil {
		e.t.Fatal(err)
	}
	e.t.Cleanup(func() { _ = resp.Body.Close() })
	p := process{stream: resp.Body}
	first, err := p.next()
	p.pid = first.Event.Start.PID
	if err != nil || p.pid == 0 {
		e.t.Fatalf("the stream began with %+v, %v", first, err)
	}
	return p
}

func (p process) next() (message, error) {
	var (
		prefix [5]byte
		next   message
	)
	if _, err := io.ReadFull(p.stream, prefix[:]); err != nil {
		return next, err
	}
	content := make([]byte, binary.BigEndian.Uint32(prefix[1:]))
	if _, err := io.ReadFull(p.stream, content); err != nil {
		return next, err
	}
	err := json.Unmarshal(content, &next)
	return next, err
}

// wait reads on to the process's end.
func (p process) wait() (stdout string, exitCode int, err error) {
	for {
		next, err := p.next()
		if err != nil {
			return stdout, 0, err
		}
		if next.Event.End != nil {
			return stdout, next.Event.End.ExitCode, nil
		}
		stdout += string(next.Event.Data.Stdout)
	}
}

func (p process) wantEnd(t *testing.T, stdout string, exitCode int) {
	t.Helper()
	gotStdout, gotCode, err := p.wait()
	if err != nil || gotStdout != stdout || gotCode != exitCode {
		t.Errorf("got %q, %d, %v; want %q, %d", gotStdout, gotCode, err, stdout, exitCode)
	}
}

func TestUploadTakesAFormOrARawBody(t *testing.T) {
	t.Parallel()
	e := startEnvd(t, "")
	form := func(field string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"" + field + "\"; filename=\"named\"\r\n\r\nform\r\n--b--\r\n"
	}
	const formType = "multipart/form-data; boundary=b"
	e.send("POST", "/files?path=~/new/raw", "raw").want(t, http.StatusOK)
	e.send("POST", "/files", form("file"), "Content-Type", formType).want(t, http.StatusOK)
	e.send("POST", "/files", form("other"), "Content-Type", formType).want(t, http.StatusBadRequest)
	for name, want := range map[string]string{"new/raw": "raw", "named": "form"} {
		if got, err := os.ReadFile(filepath.Join(e.box.Home, name)); string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
}

func TestDownloadTellsAMissingFileFromADirectoryAndFromAnOutage(t *testing.T) {
	t.Parallel()
	e := startEnvd(t, "")
	e.send("POST", "/files?path=d/f", "content").want(t, http.StatusOK)
	e.send("GET", "/files?path=missing", "").want(t, http.StatusNotFound)
	e.send("GET", "/files?path=d", "").want(t, http.StatusBadRequest)
	e.server.FailSandboxRequests(1)
	e.send("GET", "/files?path=d/f", "").want(t, http.StatusBadGateway)
	if got := e.send("GET", "/files?path=d/f", "").body; got != "content" {
		t.Errorf("got %q", got)
	}
}

func TestStartThatIsNotExactlyOneFrameRunsNothing(t *testing.T) {
	t.Parallel()
	e := startEnvd(t, "")
	const request = `{"process":{"cmd":"cat"}}`
	for _, body := range []string{"", request, framed(request) + "x", framed(request)[:10], framed("{"), framed(request) + framed(request)} {
		got := e.send("POST", "/process.Process/Start", body).want(t, http.StatusOK).body
		if !strings.HasPrefix(got, "\x02") || !strings.Contains(got, "invalid_argument") {
			t.Errorf("%q got %q", body, got)
		}
	}
	if got := e.send("POST", "/process.Process/List", "{}").body; got != "{}\n" {
		t.Errorf("running: %s", got)
	}
}

func TestProcessSeesItsSandboxsEnvironmentAndNotTheHosts(t *testing.T) {
	t.Setenv("OF_THE_HOST", "leaked")
	e := startEnvd(t, `,"envVars":{"A":"sandbox","B":"sandbox"}`)
	p := e.stream("Start", `{"process":{"cmd":"sh","args":["-c","echo $A $B $HOME $OF_THE_HOST; exit 4"],"envs":{"B":"own"}}}`)
	p.wantEnd(t, "sandbox own "+e.box.Home+"\n", 4)
}

func TestStdinStaysOpenUntilItIsClosed(t *testing.T) {
	t.Parallel()
	e := startEnvd(t, "")
	p := e.stream("Start", `{"process":{"cmd":"cat"}}`)
	e.onProcess("SendInput", p.pid, `,"input":{"stdin":"aGk="}`).want(t, http.StatusOK)
	e.onProcess("CloseStdin", p.pid, "").want(t, http.StatusOK)
	p.wantEnd(t, "hi", 0)
	e.onProcess("SendInput", p.pid, "").want(t, http.StatusNotFound)
}

func TestProcessTakesOnlyTheTwoSignals(t *testing.T) {
	t.Parallel()
	e := startEnvd(t, "")
	p := e.stream("Start", `{"process":{"cmd":"sleep","args":["100"]},"stdin":false}`)
	e.onProcess("SendInput", p.pid, "").want(t, http.StatusInternalServerError)
	e.onProcess("SendSignal", p.pid, `,"signal":"SIGNAL_SIGHUP"`).want(t, http.StatusNotImplemented)
	e.onProcess("SendSignal", p.pid, `,"signal":"SIGNAL_SIGTERM"`).want(t, http.StatusOK)
	p.wantEnd(t, "", -1)
}

func TestEndedProcessKeepsItsStatusButNotItsOutput(t *testing.T) {
	t.Parallel()
	e := startEnvd(t, "")
	e.stream("Start", `{"process":{"cmd":"sh","args":["-c","echo once; exit 3"]},"tag":"a"}`).wantEnd(t, "once\n", 3)
	e.stream("Connect", `{"process":{"tag":"a"}}`).wantEnd(t, "", 3)
}

func TestPauseCutsAStreamButItsProcessLivesOn(t *testing.T) {
	t.Parallel()
	e := startEnvd(t, "")
	p := e.stream("Start", `{"process":{"cmd":"cat"},"tag":"a"}`)
	route := e.server.URL + "/sandboxes/" + e.box.ID
	send(t, "POST", route+"/pause", "").want(t, http.StatusNoContent)
	if _, _, err := p.wait(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("the stream ended with %v", err)
	}

	send(t, "POST", route+"/connect", `{"timeout":600}`).want(t, http.StatusCreated)
	again := e.stream("Connect", `{"process":{"tag":"a"}}`)
	e.onProcess("SendInput", p.pid, `,"input":{"stdin":"aGk="}`).want(t, http.StatusOK)
	e.onProcess("CloseStdin", p.pid, "").want(t, http.StatusOK)
	again.wantEnd(t, "hi", 0)
}

func TestKilledSandboxReportsNoEndOfItsProcesses(t *testing.T) {
	t.Parallel()
	e := startEnvd(t, "")
	p := e.stream("Start", `{"process":{"cmd":"cat"}}`)
	send(t, "DELETE", e.server.URL+"/sandboxes/"+e.box.ID, "").want(t, http.StatusNoContent)
	if _, code, err := p.wait(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the stream ended with %d, %v", code, err)
	}
}
