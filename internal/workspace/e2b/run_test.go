package e2b

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
)

const (
	messageFlag = 0
	closingFlag = 2
)

func framed(flag byte, message string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(message)))) + message
}

func printed(stream, output string) string {
	return framed(messageFlag, `{"event":{"data":{"`+stream+`":"`+base64.StdEncoding.EncodeToString([]byte(output))+`"}}}`)
}

// scriptedEnvd is a sandbox whose envd is a test's handler.
type scriptedEnvd struct {
	box    agent.Sandbox
	starts atomic.Int32
	// gone makes the control plane deny the sandbox.
	gone atomic.Bool
}

func startEnvd(t *testing.T, serve http.HandlerFunc) *scriptedEnvd {
	envd := &scriptedEnvd{}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/process.Process/Start":
			envd.starts.Add(1)
			w.Header().Set("Content-Type", "application/connect+json")
			serve(w, r)
		case envd.gone.Load():
			http.Error(w, `{"code":404}`, http.StatusNotFound)
		default:
			_, _ = io.WriteString(w, `{"sandboxID":"box","state":"running","envdAccessToken":"token"}`)
		}
	}))
	t.Cleanup(web.Close)
	envd.box = (&provider{config: Config{APIURL: web.URL, SandboxURL: web.URL}, key: "key"}).Open("box")
	return envd
}

func playing(stream string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, stream) }
}

func TestScriptIsSentAsOneFrameWithNoKillTimerAndNoAPIKey(t *testing.T) {
	envd := startEnvd(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if want := framed(messageFlag, `{"process":{"cmd":"/bin/sh","args":["-c","true"]},"stdin":false}`); string(body) != want {
			t.Errorf("got the body %q, want %q", body, want)
		}
		for name, want := range map[string]string{
			"Content-Type":            "application/connect+json",
			"X-Access-Token":          "token",
			"Keepalive-Ping-Interval": "30",
			"Connect-Timeout-Ms":      "",
			"Connect-Accept-Encoding": "",
			"X-Api-Key":               "",
		} {
			if got := r.Header.Get(name); got != want {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
		playing(framed(messageFlag, `{"event":{"end":{}}}`)+framed(closingFlag, "{}"))(w, r)
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	if _, err := envd.box.Run(ctx, "true"); err != nil {
		t.Error(err)
	}
}

func TestEndOfTheProcessIsAResultEvenIfTheStreamIsThenCut(t *testing.T) {
	stream := printed("stdout", "a") + framed(messageFlag, `{"event":{"keepalive":{}}}`) +
		printed("stderr", "b") + printed("stdout", "\xff") + framed(messageFlag, `{"event":{"end":{"exitCode":-1}}}`)
	got, err := startEnvd(t, playing(stream)).box.Run(t.Context(), "true")
	if err != nil || string(got.Stdout) != "a\xff" || string(got.Stderr) != "b" || got.ExitStatus != -1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestStreamWithNoEndOfTheProcessProvesNothingAndIsNotSentAgain(t *testing.T) {
	for name, c := range map[string]struct{ rest, want string }{
		"cut between frames": {"", "the stream was cut"},
		"cut in a frame":     {printed("stdout", "more")[:9], "the stream was cut"},
		"closed cleanly":     {framed(closingFlag, "{}"), "the stream was cut"},
		"not JSON":           {framed(messageFlag, "<html>"), "the stream was cut"},
		"a frame too large":  {framed(messageFlag, strings.Repeat(" ", maxFrame)+`{"event":{"end":{}}}`), "the stream was cut"},
		"envd's error":       {framed(closingFlag, `{"error":{"code":"internal","message":"it\nbroke"}}`), "internal: it broke"},
	} {
		t.Run(name, func(t *testing.T) {
			envd := startEnvd(t, playing(printed("stdout", "a")+c.rest))
			got, err := envd.box.Run(t.Context(), "true")
			if err == nil || !strings.Contains(err.Error(), c.want) || len(got.Stdout) > 0 {
				t.Errorf("got %+v, %v; want %q", got, err, c.want)
			}
			if errors.Is(err, agent.ErrRejected) || errors.Is(err, agent.ErrSandboxNotFound) || envd.starts.Load() != 1 {
				t.Errorf("after %d requests: %v", envd.starts.Load(), err)
			}
		})
	}
}

func TestOnlyTheControlPlaneCanSayThatASandboxIsGone(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusNotFound, http.StatusBadGateway, http.StatusTemporaryRedirect} {
		for _, gone := range []bool{false, true} {
			var envd *scriptedEnvd
			envd = startEnvd(t, func(w http.ResponseWriter, r *http.Request) {
				envd.gone.Store(gone)
				w.Header().Set("Location", r.URL.Path)
				w.WriteHeader(status)
			})
			_, err := envd.box.Run(t.Context(), "true")
			if err == nil || errors.Is(err, agent.ErrSandboxNotFound) != gone || envd.starts.Load() != 1 {
				t.Errorf("status %d, gone %t: %v after %d requests", status, gone, err, envd.starts.Load())
			}
		}
	}
}

func TestCanceledScriptReturnsItsContextsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	envd := startEnvd(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, printed("stdout", "a"))
		_ = http.NewResponseController(w).Flush()
		cancel()
		<-r.Context().Done()
	})
	if _, err := envd.box.Run(ctx, "true"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
