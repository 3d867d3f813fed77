package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
)

// world is the help desk with a scripted model, and partners that remember what they were asked.
type world struct {
	*testsuite.Env
	t    *testing.T
	door http.Handler

	mu        sync.Mutex
	refunds   []refund
	callbacks []string
}

func (w *world) Refund(_ context.Context, _ string, r refund) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refunds = append(w.refunds, r)
	return nil
}

func (w *world) Trace(_ context.Context, _, callback string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.callbacks = append(w.callbacks, callback)
	return nil
}

func open(t *testing.T, replies ...testsuite.Reply) *world {
	t.Setenv("MODEL_ID", "scripted")
	t.Setenv("SUPPORT_KEY_acme", "key-of-acme")
	t.Setenv("SUPPORT_KEY_globex", "key-of-globex")
	w := &world{t: t}
	options, err := workerOptions(w)
	if err != nil {
		t.Fatal(err)
	}
	w.Env = testsuite.NewEnv(t, testsuite.Script(replies...), options)
	w.door = desk{w.Temporal, options.Config}.routes()
	return w
}

// post returns the run that a request concerns, once that has ended or waits.
func (w *world) post(path, body string, want int) *testsuite.Run {
	w.t.Helper()
	reply := httptest.NewRecorder()
	w.door.ServeHTTP(reply, httptest.NewRequestWithContext(w.t.Context(), http.MethodPost, path, strings.NewReader(body)))
	if reply.Code != want {
		w.t.Fatalf("POST %s: %d %s, want %d", path, reply.Code, reply.Body, want)
	}
	w.Settle()
	if want != http.StatusOK {
		return nil
	}
	var status agent.Status
	if err := json.Unmarshal(reply.Body.Bytes(), &status); err != nil {
		w.t.Fatal(err)
	}
	return w.Get(status.RunID)
}

// wantHeard checks the last thing that the model was told.
func (w *world) wantHeard(part string) {
	w.t.Helper()
	asked := w.Model.Requests()
	messages := asked[len(asked)-1].Messages
	if last := messages[len(messages)-1].Text; !strings.Contains(last, part) {
		w.t.Errorf("the model last heard %q, which lacks %q", last, part)
	}
}

func TestBillingRefundsWhatTheApproverAllowsAndOnlyOnce(t *testing.T) {
	w := open(t,
		testsuite.Use("handoff", `{"agent": "billing"}`),
		testsuite.Use("refund", refund{Order: "A7", Cents: 4000}),
		testsuite.Say("You get 25 dollars back."))
	const complaint = `{"id": "m1", "text": "A7 came broken."}`
	run := w.post("/acme/tickets/81", complaint, http.StatusOK)

	const lowered = `{"approved": true, "by": "lead", "arguments": {"order": "A7", "cents": 2500}}`
	w.post("/globex/runs/"+run.ID()+"/approval", lowered, http.StatusConflict)
	w.post("/acme/runs/"+run.ID()+"/approval", lowered, http.StatusOK)
	again := w.post("/acme/tickets/81", complaint, http.StatusOK)

	if want := []refund{{Order: "A7", Cents: 2500}}; !slices.Equal(w.refunds, want) {
		t.Errorf("the bank paid %v, want %v", w.refunds, want)
	}
	if again.ID() != run.ID() || run.Result().Outcome != agent.Succeeded {
		t.Errorf("the repeat went to %s, and %s ended as %+v", again.ID(), run.ID(), run.Result())
	}
	w.wantHeard("refunded 2500 cents")
}

func TestCustomerIsAnsweredWhileTheCarrierTakesThreeDays(t *testing.T) {
	w := open(t,
		testsuite.Use("trace_parcel", parcel{Order: "A7"}),
		testsuite.Say("The carrier is still looking."),
		testsuite.Say("It is in Leeds."))
	run := w.post("/acme/tickets/82", `{"id": "m1", "text": "Where is A7?"}`, http.StatusOK)
	w.Skip(24 * time.Hour)
	w.post("/acme/tickets/82", `{"id": "m2", "text": "Any news?"}`, http.StatusOK)
	w.wantHeard("Any news?")
	w.Crash()
	w.Skip(48 * time.Hour)
	if state := run.Status().State; state != agent.StateWaitingForTool || len(w.callbacks) != 1 {
		t.Fatalf("the run is %s, and the carrier has been asked %d times", state, len(w.callbacks))
	}

	w.post(w.callbacks[0], `{"result": "seen in Leeds"}`, http.StatusOK)
	w.post(w.callbacks[0], `{"result": "seen in York"}`, http.StatusConflict)
	w.wantHeard("seen in Leeds")
	if result := run.Result(); result.Text != "It is in Leeds." {
		t.Errorf("the result is %+v", result)
	}
}

func TestLogisticsShipsInAWorkflowOfItsOwn(t *testing.T) {
	w := open(t, testsuite.Use("ship", parcel{Order: "A7", Kilos: 2}), testsuite.Say("A new one has arrived."))
	w.Register("logistics", func(r testsuite.Registry) {
		r.RegisterWorkflowWithOptions(func(ctx workflow.Context, p parcel) (string, error) {
			return p.Order + " delivered", workflow.Sleep(ctx, 48*time.Hour)
		}, workflow.RegisterOptions{Name: "Ship"})
	})
	run := w.post("/acme/tickets/83", `{"id": "m1", "text": "A7 is lost."}`, http.StatusOK)
	w.Skip(49 * time.Hour)

	w.wantHeard("A7 delivered")
	if result := run.Result(); result.Outcome != agent.Succeeded {
		t.Errorf("the result is %+v", result)
	}
}

func TestEachShopHasItsOwnKeyAndItsOwnLimit(t *testing.T) {
	w := open(t, testsuite.Reply{Text: "Hello.", CostUSD: 6})
	const hello = `{"id": "m1", "text": "Hello?"}`
	for _, path := range []string{"/acme/tickets/1", "/globex/tickets/1", "/acme/tickets/2"} {
		w.post(path, hello, http.StatusOK)
	}
	overLimit := w.post("/globex/tickets/2", hello, http.StatusOK).Result()

	var keys []string
	for _, asked := range w.Model.Requests() {
		keys = append(keys, strings.TrimPrefix(asked.Header.Get("Authorization"), "Bearer key-of-"))
	}
	if want := []string{"acme", "globex", "acme"}; !slices.Equal(keys, want) {
		t.Errorf("the model was called with the keys of %v, want %v", keys, want)
	}
	if overLimit.Error == nil || overLimit.Error.Code != agent.CodeBudgetExceeded {
		t.Errorf("the run over the limit ended as %+v", overLimit)
	}
}
