package loop

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestMarkupCountsAsItIsWrittenInRequestsAndResults(t *testing.T) {
	answer := strings.Repeat("<&>", 80_000)
	w := setUp(t, testsuite.Script(testsuite.Say(answer)), window(2_000_000))
	prompt := strings.Repeat("<&>", 340_000)
	result := w.succeed(agent.Request{Prompt: prompt})
	if result.Text != answer || w.last().Prompt() != prompt {
		t.Errorf("%d bytes of the prompt arrived, and %d of the answer", len(w.last().Prompt()), len(result.Text))
	}
}

func TestRequestFromAnSDKThatEscapesIsMeasuredWithoutThat(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("read")), window(1_000_000))
	_, err := w.startRaw(`{"prompt": "` + strings.Repeat(`\u003c\u00e9`, 160_000) + `"}`)
	expect.NoError(t, err)
	if got := w.last().Prompt(); got != strings.Repeat("<é", 160_000) {
		t.Errorf("got a prompt of %d bytes", len(got))
	}
	// This one is too large to be passed to preflight as it is.
	if _, err := w.startRaw(`{"prompt": "` + strings.Repeat("x", 1_900_000) + `"}`); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestFullInboxOfMarkupReachesTheModel(t *testing.T) {
	hold := newGate()
	w := setUp(t, testsuite.Script(testsuite.Use("wait", nil), testsuite.Say("done")), tools(hold.tool()), window(1_000_000))
	run := w.Start(agent.Request{Prompt: "wait"})
	hold.await(t, 1)
	message := agent.Steer{Text: strings.Repeat("<", 60_000)}
	for range 8 {
		expect.NoError(t, run.Steer(w.ctx, message))
	}
	if err := run.Steer(w.ctx, message); code(err) != agent.CodeConflict {
		t.Errorf("a ninth message got %v", err)
	}
	hold.open()
	rig.Result(t, run, agent.Succeeded)
	heard := 0
	for _, m := range w.last().Messages {
		heard += strings.Count(m.Text, message.Text)
	}
	if heard != 8 {
		t.Errorf("the model heard %d messages", heard)
	}
}

// stuckPreflight gives the worker an MCP server that never answers. The channel is closed once
// preflight waits for it.
func stuckPreflight(t *testing.T) (option, <-chan struct{}) {
	asked := make(chan struct{})
	note := sync.OnceFunc(func() { close(asked) })
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		note()
		<-t.Context().Done()
	}))
	t.Cleanup(server.Close)
	return func(s *settings) {
		s.Config.MCPServers = map[string]worker.MCPServer{"s": {URL: server.URL, StartupTimeout: agent.Duration(time.Hour)}}
	}, asked
}

func TestPreflightEndsAtACancelAndLeavesTheSessionFree(t *testing.T) {
	stuck, asked := stuckPreflight(t)
	w := setUp(t, testsuite.Script(testsuite.Say("done")), stuck)
	request := inSession("hi")
	request.Metadata = map[string]string{"ticket": "81"}
	run := w.Start(request)
	<-asked
	expect.NoError(t, run.Cancel(w.ctx))
	rig.Result(t, run, agent.Canceled)
	if status, err := run.Status(w.ctx); err != nil || status.Metadata["ticket"] != "81" {
		t.Errorf("got %+v, %v", status, err)
	}
	request.Hermetic = true
	w.succeed(request)
}
