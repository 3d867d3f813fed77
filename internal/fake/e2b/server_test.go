package e2b_test

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/internal/fake/e2b"
)

// These tests cover the quirks that the official SDK gives no way to reach.

func start(t *testing.T) *e2b.Server {
	server := e2b.Start(t.TempDir())
	t.Cleanup(server.Close)
	return server
}

// post takes its headers as names and values in turn.
func post(t *testing.T, url, body string, headers ...string) (int, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("X-API-Key", e2b.APIKey)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body) // Some streams are cut on purpose.
	return resp.StatusCode, string(answer)
}

func framed(message string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))) + message
}

func TestOnlyV2HonoursAnIdempotencyKeyAndAlwaysSecures(t *testing.T) {
	server := start(t)
	create := func(route, template string) (int, string) {
		return post(t, server.URL+route, `{"templateID":"`+template+`"}`, "Idempotency-Key", "k")
	}
	_, first := create("/v2/sandboxes", "base")
	_, second := create("/v2/sandboxes", "base")
	mismatch, _ := create("/v2/sandboxes", "other")
	_, old := create("/sandboxes", "base")
	if first != second || mismatch != http.StatusConflict || len(server.Sandboxes()) != 2 {
		t.Errorf("answers %s, %s and %d made %v", first, second, mismatch, server.Sandboxes())
	}
	if !strings.Contains(first, "envdAccessToken") || strings.Contains(old, "envdAccessToken") {
		t.Errorf("v2 gave %s and v1 %s", first, old)
	}
	if status, _ := post(t, server.URL+"/process.Process/List", "{}", "E2b-Sandbox-Id", server.Sandboxes()[0].ID); status != http.StatusUnauthorized {
		t.Errorf("envd without its token: %d", status)
	}
}

func TestSandboxExpiresWithItsLease(t *testing.T) {
	server := start(t)
	post(t, server.URL+"/sandboxes", `{"templateID":"base","timeout":1}`)
	for len(server.Live()) > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	if box := server.Sandboxes()[0]; box.State != e2b.Expired || time.Now().Before(box.EndsAt) {
		t.Errorf("%+v", box)
	}
}

func TestTagsAndTimersMisbehaveAsInEnvd(t *testing.T) {
	server := start(t)
	post(t, server.URL+"/sandboxes", `{"templateID":"base","timeout":600}`)
	call := func(method, body string, headers ...string) string {
		_, answer := post(t, server.URL+"/process.Process/"+method, body, append(headers, "E2b-Sandbox-Id", server.Sandboxes()[0].ID)...)
		return answer
	}
	// cat lives on because stdin is open by default.
	server.CutStreams(3)
	for _, tag := range []string{"a", "a", "b"} {
		call("Start", framed(`{"process":{"cmd":"cat"},"tag":"`+tag+`"}`))
	}
	var list struct{ Processes []struct{ Tag string } }
	if err := json.Unmarshal([]byte(call("List", "{}")), &list); err != nil || len(list.Processes) != 3 {
		t.Errorf("processes %v: %v", list, err)
	}
	if got := call("Connect", framed(`{"process":{"tag":"b"}}`)); !strings.Contains(got, "not_found") {
		t.Errorf("a look-up got past another tag: %q", got)
	}
	if got := call("Start", framed(`{"process":{"cmd":"cat"}}`), "Connect-Timeout-Ms", "20"); !strings.Contains(got, `"exitCode":-1`) {
		t.Errorf("the timeout did not kill: %q", got)
	}
	if got := call("Start", framed(`{"process":{"cmd":"true"}}`)); strings.Contains(got, "exitCode") || !strings.Contains(got, `"exited":true`) {
		t.Errorf("a clean exit: %q", got)
	}
}
