package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
)

// signature follows the specification, and shares no code with the sender.
func signature(key string, header http.Header, body []byte) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(header.Get("webhook-id") + "." + header.Get("webhook-timestamp") + "." + string(body)))
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func TestEncodedSecretSignsWithItsDecodedBytes(t *testing.T) {
	const key = "\x00\xffkey"
	t.Setenv("SECRET", "whsec_"+base64.StdEncoding.EncodeToString([]byte(key)))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("webhook-signature") != signature(key, r.Header, body) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer web.Close()
	if err := Send(t.Context(), Config{URL: web.URL, SecretEnv: "SECRET"}, agent.Event{}, "1"); err != nil {
		t.Error(err)
	}
}

func TestEncodedSecretThatHoldsNoKeyIsRefused(t *testing.T) {
	for _, secret := range []string{"whsec_", "whsec_\r\n", "whsec_not base64"} {
		t.Setenv("SECRET", secret)
		err := Check(Config{URL: "http://127.0.0.1", SecretEnv: "SECRET"})
		if err == nil || !strings.Contains(err.Error(), "must be base64") {
			t.Errorf("%q: %v", secret, err)
		}
	}
}

func TestOneSignedAttemptWhateverTheStatus(t *testing.T) {
	t.Setenv("SECRET", "plain")
	for status, want := range map[int]string{204: "sent", 500: "retry", 429: "retry", 408: "retry", 410: "rejected", 307: "rejected"} {
		var requests atomic.Int32
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			body, _ := io.ReadAll(r.Body)
			if signature("plain", r.Header, body) != r.Header.Get("webhook-signature") || !strings.Contains(string(body), `"run_id":"r"`) {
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
