package webhook

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
)

// The example that the Standard Webhooks libraries test against.
func TestSignatureMatchesThePublishedExample(t *testing.T) {
	t.Setenv("SECRET", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	key, err := signingKey(Config{SecretEnv: "SECRET"})
	got := sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	if got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestOneSignedAttemptWhateverTheStatus(t *testing.T) {
	t.Setenv("SECRET", "plain")
	for status, want := range map[int]string{204: "sent", 500: "retry", 429: "retry", 408: "retry", 410: "rejected", 307: "rejected"} {
		var requests atomic.Int32
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			body, _ := io.ReadAll(r.Body)
			signature := sign([]byte("plain"), r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp"), body)
			if signature != r.Header.Get("webhook-signature") || !strings.Contains(string(body), `"run_id":"r"`) {
				t.Errorf("got %v %s", r.Header, body)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		}))
		err := Send(t.Context(), Config{URL: web.URL, SecretEnv: "SECRET"}, agent.Event{RunID: "r"}, "run.é\n1")
		web.Close()
		got := "sent"
		if errors.Is(err, agent.ErrRejected) {
			got = "rejected"
		} else if err != nil {
			got = "retry"
		}
		if got != want || requests.Load() != 1 {
			t.Errorf("status %d: %s (%v) after %d requests", status, got, err, requests.Load())
		}
	}
}

func TestNothingIsSentUnsigned(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") }))
	defer web.Close()
	cfg := Config{URL: web.URL, SecretEnv: "NO_SUCH_SECRET"}
	if err := Send(t.Context(), cfg, agent.Event{}, "1"); !errors.Is(err, agent.ErrRejected) || !strings.Contains(err.Error(), cfg.SecretEnv) || Check(cfg) == nil {
		t.Errorf("got %v", err)
	}
}
