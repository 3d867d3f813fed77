package loop

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	commonpb "go.temporal.io/api/common/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

// startRaw sends bytes as a client in another language would, with none of Go's escaping.
func (w *world) startRaw(request string) (result agent.Result, err error) {
	w.t.Helper()
	payload := &commonpb.Payload{Metadata: map[string][]byte{"encoding": []byte("json/plain")}, Data: []byte(request)}
	options := temporalclient.StartWorkflowOptions{ID: rand.Text(), TaskQueue: w.Options.Config.TaskQueue}
	run, err := w.Temporal.ExecuteWorkflow(w.ctx, options, "AgentRun", converter.NewRawValue(payload))
	expect.NoError(w.t, err)
	err = run.Get(w.ctx, &result)
	return result, err
}

func TestBadRequestFromARawClientIsRefusedWithItsCause(t *testing.T) {
	w := setUp(t, testsuite.Script())
	for request, cause := range map[string]string{
		`{"prompt": "hi"`: "unexpected EOF",
		`"hi"`:            "cannot unmarshal string",
		`{"prompt": "hi", "budget": {"max_turn": 1}}`:     `unknown field "max_turn"`,
		`{"prompt": "hi", "budget": {"timeout": "soon"}}`: "soon",
		`{"prompt": " "}`: "no prompt",
		`{"prompt": "` + strings.Repeat("x", 1<<20) + `"}`:     "1 MiB",
		`{"prompt": "hi", "model": "gpt-none"}`:                `no model profile "gpt-none"`,
		`{"prompt": "hi", "agent": "nobody"}`:                  `no agent "nobody"`,
		`{"prompt": "hi", "tools": {"only": ["read_file"]}}`:   `"read_file"`,
		`{"prompt": "hi", "tools": {"profile": "all"}}`:        `"all"`,
		`{"prompt": "hi", "skills": ["pdf"]}`:                  `no skill "pdf"`,
		`{"prompt": "hi", "output_schema": {"type": 3}}`:       "output_schema",
		`{"prompt": "hi", "workspace": {"root": "/"}}`:         "workspace root",
		`{"prompt": "hi", "workspace": {}, "targets": [".."]}`: `target ".."`,
	} {
		_, err := w.startRaw(request)
		var result agent.Result
		if failure, ok := errors.AsType[*temporal.ApplicationError](err); !ok || failure.Type() != "Failed" || !failure.NonRetryable() || failure.Details(&result) != nil {
			t.Fatalf("%.60s: got %v, want a final failure that carries the result", request, err)
		}
		coretest.WantFailure(t, result, agent.CodeInvalidRequest, cause)
		if result.SideEffects != agent.EffectsNone || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60s: side effects %s, error %v", request, result.SideEffects, err)
		}
	}
	w.wantRequests(0)
}

func TestLargestRequestFromARawClientIsServed(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("read")), window(1_000_000))
	prompt := strings.Repeat("<b>", 340_000)
	result, err := w.startRaw(`{"prompt": "` + prompt + `", "output_schema": null}`)
	expect.NoError(t, err)
	if result.Text != "read" || w.last().Prompt() != prompt {
		t.Errorf("got %+v, for a prompt of %d bytes", result, len(w.last().Prompt()))
	}
}

func TestStartIsIdempotentByIDAlsoAfterTheClose(t *testing.T) {
	hold := newGate()
	w := setUp(t, testsuite.Script(testsuite.Use("wait", nil), testsuite.Say("done")), tools(hold.tool()))
	id, request := rand.Text(), agent.Request{Prompt: "once", Metadata: map[string]string{"a": "1", "b": "2"}}
	var same agent.Request
	expect.NoError(t, json.Unmarshal([]byte(`{"metadata": {"b": "2", "a": "1"}, "prompt": "once"}`), &same))
	first, err := w.Client.Start(w.ctx, id, request)
	expect.NoError(t, err)

	for _, state := range []string{"running", "closed"} {
		again, err := w.Client.Start(w.ctx, id, same)
		expect.NoError(t, err)
		if _, err := w.Client.Start(w.ctx, id, agent.Request{Prompt: "twice"}); code(err) != agent.CodeIDConflict {
			t.Errorf("%s: another request under the id got %v", state, err)
		}
		hold.open()
		if got, want := w.wait(again), w.wait(first); got.Text != "done" || !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, want %+v", state, got, want)
		}
	}
	w.wantRequests(2)
}

func TestStartAttachesToARunThatFailed(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Reply{Status: 401, Text: "bad key"}))
	id := rand.Text()
	for range 2 {
		run, err := w.Client.Start(w.ctx, id, agent.Request{Prompt: "hi"})
		expect.NoError(t, err)
		coretest.WantFailure(t, w.wait(run), agent.CodeModelAuth, "bad key")
	}
	w.wantRequests(1)
}

func TestRunThatPreflightRefusesIsAnnouncedAndKeepsItsScope(t *testing.T) {
	heard := make(chan agent.Event, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event agent.Event
		_ = json.NewDecoder(r.Body).Decode(&event)
		heard <- event
	}))
	t.Cleanup(receiver.Close)
	expect.NoError(t, os.Setenv("RECKON_TEST_WEBHOOK", "a secret of this test")) // t.Setenv would forbid t.Parallel.
	w := setUp(t, testsuite.Script(), func(s *settings) {
		s.Config.Webhook.URL, s.Config.Webhook.SecretEnv = receiver.URL, "RECKON_TEST_WEBHOOK"
	})
	_, err := w.startRaw(`{"prompt": "hi", "model": "none", "scope": {"tenant": "acme"}, "metadata": {"ticket": "81"}}`)
	if err == nil || len(heard) == 0 {
		t.Fatalf("got %v, and %d notices", err, len(heard))
	}
	event := <-heard
	coretest.WantFailure(t, *event.Data.Result, agent.CodeInvalidRequest, "none")
	status, err := w.Client.Get(event.RunID).Status(w.ctx)
	if err != nil || status.Scope.Tenant != "acme" || event.Data.Metadata["ticket"] != "81" {
		t.Errorf("got %+v and %+v (%v)", event, status, err)
	}
}
