package a2a

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
)

// peer is an agent on the SDK's own server. It does what the message says once it is released.
type peer struct {
	cfg     Agent
	sends   atomic.Int32
	release chan struct{}
	// failure, if set, ends the work once it has begun.
	failure error
	// fault, if set, takes the next request that is not for the card.
	fault atomic.Pointer[func(next http.Handler, w http.ResponseWriter, r *http.Request)]
}

func (p *peer) Execute(ctx context.Context, e *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		p.sends.Add(1)
		if p.failure != nil {
			yield(nil, p.failure)
			return
		}
		order := e.Message.Parts[0].Text()
		status := func(state sdk.TaskState, text string) bool {
			return yield(sdk.NewStatusUpdateEvent(e, state, sdk.NewMessage(sdk.MessageRoleAgent, sdk.NewTextPart(text))), nil)
		}
		if order == "chat" {
			yield(sdk.NewMessage(sdk.MessageRoleAgent, sdk.NewTextPart("hello")), nil)
			return
		}
		if e.StoredTask == nil {
			yield(sdk.NewSubmittedTask(e, e.Message), nil)
		} else {
			// The task still shows its question when the send returns.
			yield(sdk.NewArtifactEvent(e, sdk.NewTextPart("noted")), nil)
		}
		select {
		case <-p.release:
		case <-ctx.Done():
			return
		}
		switch order {
		case "ask":
			status(sdk.TaskStateInputRequired, "which colour?")
		case "fail":
			status(sdk.TaskStateFailed, "out of paint")
		default:
			yield(sdk.NewArtifactEvent(e, sdk.NewTextPart("did "+order), sdk.NewRawPart([]byte("pixels"))), nil)
			status(sdk.TaskStateCompleted, "done")
		}
	}
}

func (p *peer) Cancel(_ context.Context, e *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		yield(sdk.NewStatusUpdateEvent(e, sdk.TaskStateCanceled, nil), nil)
	}
}

func newPeer(t *testing.T, protocol sdk.TransportProtocol) *peer {
	p := &peer{release: make(chan struct{}, 1)}
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	t.Cleanup(func() { close(p.release) })
	handler := a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(p))
	if protocol == sdk.TransportProtocolHTTPJSON {
		handler = a2asrv.NewRESTHandler(a2asrv.NewHandler(p))
	}
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&sdk.AgentCard{
		Name: "painter", SupportedInterfaces: []*sdk.AgentInterface{sdk.NewAgentInterface(web.URL, protocol)},
	}))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "k" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if fault := p.fault.Swap(nil); fault != nil {
			(*fault)(handler, w, r)
		} else {
			handler.ServeHTTP(w, r)
		}
	})
	p.cfg = Agent{URL: web.URL, Headers: map[string]string{"X-Key": "k"}}
	return p
}

// tool returns a new tool each time, as a restarted worker has.
func (p *peer) tool(t *testing.T) tools.Tool {
	send, err := Tool("painter", p.cfg)
	if err != nil {
		t.Fatal(err)
	}
	return send
}

func keepArtifact(_ context.Context, content []byte) (string, error) { return string(content), nil }

func (p *peer) check(t *testing.T, sent tools.Result, since time.Time) (tools.Finding, error) {
	return p.tool(t).Awaiter.Check(t.Context(), tools.Call{SaveArtifact: keepArtifact}, tools.Handle{State: sent.Follow, Since: since})
}

func do(ctx context.Context, tool tools.Tool, arguments string) (tools.Result, error) {
	action, err := tool.Prepare(ctx, tools.Call{
		Call: agent.Call{Key: arguments}, Arguments: json.RawMessage(arguments),
		SaveArtifact: keepArtifact,
	})
	if err != nil {
		return tools.Result{}, errors.Join(agent.ErrRejected, err)
	}
	return action.Do(ctx)
}

func (p *peer) send(t *testing.T, arguments string) tools.Result {
	t.Helper()
	send := p.tool(t)
	result, err := do(t.Context(), send, arguments)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// finish lets the task go on only once it has been polled.
func (p *peer) finish(t *testing.T, sent tools.Result) tools.Result {
	t.Helper()
	p.fault.Store(new(func(next http.Handler, w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r)
		p.release <- struct{}{}
	}))
	began := time.Now()
	for {
		found, err := p.check(t, sent, began)
		if err != nil {
			t.Fatal(err)
		}
		if !found.Running {
			return found.Result
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func wantText(t *testing.T, result tools.Result, failed bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(result.Text, part) || result.Failed != failed {
			t.Errorf("got %+v, want %q and failed=%v", result, part, failed)
		}
	}
}

func TestTaskSurvivesAnOutageWithOneSend(t *testing.T) {
	for _, protocol := range []sdk.TransportProtocol{sdk.TransportProtocolJSONRPC, sdk.TransportProtocolHTTPJSON} {
		p := newPeer(t, protocol)
		sent := p.send(t, `{"message":"paint"}`)
		p.fault.Store(new(func(http.Handler, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		if found, err := p.check(t, sent, time.Now()); err != nil || !found.Running {
			t.Fatalf("an outage ended the wait: %+v, %v", found, err)
		}
		if _, err := p.check(t, sent, time.Now().Add(-2*time.Hour)); err == nil || !strings.Contains(err.Error(), "may still be running") {
			t.Fatalf("past the timeout: %v", err)
		}
		wantText(t, p.finish(t, sent), false, "state: completed", "did paint", "artifact pixels")
		if n := p.sends.Load(); n != 1 {
			t.Errorf("%s: %d sends", protocol, n)
		}
	}
}

func TestQuestionComesBackOnceAndIsAnswered(t *testing.T) {
	p := newPeer(t, sdk.TransportProtocolJSONRPC)
	asked := p.finish(t, p.send(t, `{"message":"ask"}`))
	wantText(t, asked, false, "input_required", "which colour?")
	id := regexp.MustCompile(`task_id: (\S+)`).FindStringSubmatch(asked.Text)[1]
	reply := fmt.Sprintf(`{"message":"blue","task_id":%q}`, id)
	wantText(t, p.finish(t, p.send(t, reply)), false, "completed", "did blue")

	send := p.tool(t)
	if _, err := do(t.Context(), send, reply); !errors.Is(err, agent.ErrRejected) || p.sends.Load() != 2 {
		t.Errorf("answering a finished task: %v after %d sends", err, p.sends.Load())
	}
}

func TestOtherEndsAreReported(t *testing.T) {
	p := newPeer(t, sdk.TransportProtocolJSONRPC)
	wantText(t, p.send(t, `{"message":"chat"}`), false, "hello")
	wantText(t, p.finish(t, p.send(t, `{"message":"fail"}`)), true, "out of paint")
	wantText(t, p.finish(t, tools.Result{Follow: []byte(`{"task_id":"gone"}`)}), true, "may have been done")
}

func TestCancelIsForwarded(t *testing.T) {
	p := newPeer(t, sdk.TransportProtocolJSONRPC)
	sent := p.send(t, `{"message":"paint"}`)
	if found, err := p.tool(t).Awaiter.Cancel(t.Context(), tools.Call{}, tools.Handle{State: sent.Follow}); err != nil || found.Proof() != agent.ProofApplied {
		t.Errorf("got %+v, %v", found, err)
	}
	wantText(t, p.finish(t, sent), true, "state: canceled")
}

func TestLostReplyIsUnknownAndARefusalIsNot(t *testing.T) {
	p := newPeer(t, sdk.TransportProtocolJSONRPC)
	p.fault.Store(new(func(next http.Handler, _ http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}))
	send := p.tool(t)
	if _, err := do(t.Context(), send, `{"message":"paint"}`); err == nil || errors.Is(err, agent.ErrRejected) || errors.Is(err, agent.ErrFailed) {
		t.Errorf("lost reply: %v", err)
	}
	p.cfg.Headers = nil
	send = p.tool(t)
	if _, err := do(t.Context(), send, `{"message":"paint"}`); !errors.Is(err, agent.ErrRejected) || p.sends.Load() != 1 {
		t.Errorf("refusal: %v after %d sends", err, p.sends.Load())
	}
}
