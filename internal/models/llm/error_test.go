package llm_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/internal/models/llm"
)

func TestErrorsAreClassedAndQuoted(t *testing.T) {
	for _, c := range []struct {
		status      int
		body, words string
		kind        provider.Kind
	}{
		{429, `{"error":{"type":"insufficient_quota","code":null,"message":"pay up"}}`, "pay up", provider.Quota},
		{402, `{"error":{"code":402,"message":"no credit"}}`, "no credit", provider.Quota},
		{429, `{"error":{"message":"reduce the length of the messages"}}`, "reduce", provider.RateLimited},
		{429, `{"error":{"code":"rate_limit_error","type":"invalid_request_error","message":"slow"}}`, "slow", provider.RateLimited},
		{400, `[{"error":{"code":400,"message":"API key not valid."}}]`, "400: API key not valid.", provider.Auth},
		{400, `{"object":"error","message":"bad id","code":"3280"}`, "400: bad id", provider.Rejected},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`, "too long", provider.Overflow},
		{404, `{"error":"no such model"}`, "404: no such model", provider.NotFound},
		{422, `{"detail":[{"msg":"field required"}]}`, "field required", provider.Rejected},
		{400, `{"error":{"type":"invalid_request_error","message":"You have reached your specified API usage limits."}}`, "usage limits", provider.Quota},
		{403, `{"error":{"code":403,"message":"Key limit exceeded (monthly limit)"}}`, "Key limit", provider.Quota},
		{429, `{"error":{"code":429,"message":"Your project has exceeded its monthly spending cap."}}`, "spending cap", provider.Quota},
		{403, `{"error":{"code":403,"message":"Your input was flagged for violence"}}`, "flagged", provider.BadContent},
		{400, `{"error":{"code":"content_filter","message":"The prompt was filtered"}}`, "filtered", provider.BadContent},
		{500, `{"error":{"code":500,"message":"Failed to load image or audio file"}}`, "load image", provider.BadContent},
		{400, `{"error":{"message":"messages.2.content.0: text must not be empty"}}`, "messages.2", provider.Rejected},
		{403, `{"error":{"message":"Your API key has been flagged as leaked"}}`, "leaked", provider.Auth},
		{400, `{"error":{"message":"Unsupported value: temperature"}}`, "temperature", provider.Rejected},
		{413, ``, "Too Large", provider.Overflow},
		{500, `{"error":{"message":"Context size has been exceeded."}}`, "Context size", provider.Overflow},
		{502, "<h1>Bad\ngateway\x1b[2J</h1>", "Bad gateway\uFFFD", provider.Unavailable},
	} {
		t.Run(c.words, func(t *testing.T) {
			e := failure(t, serve(t, "chat", canned(c.status, c.body)), "")
			same(t, c.kind, e.Kind)
			same(t, false, e.MaybeBilled)
			holds(t, e.Message, c.words)
		})
	}
}

func TestRequestOverTheWindowIsAnOverflow(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		same(t, provider.Overflow, failure(t, serve(t, api, &model.Server{Window: 1}), "").Kind)
	})
}

func TestRetryAfterIsReported(t *testing.T) {
	for _, c := range []struct {
		header, value string
		want          time.Duration
	}{
		{"Retry-After", "7", 7 * time.Second},
		{"Retry-After-Ms", "250", 250 * time.Millisecond},
		{"Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT", 24 * time.Hour},
		{"Retry-After", "1e300", 24 * time.Hour},
		{"Retry-After", "-1", 0},
		{"Retry-After", "NaN", 0},
	} {
		p := serve(t, "chat", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(c.header, c.value)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		same(t, c.want, failure(t, p, "").RetryAfter)
	}
}

func TestErrorIsBoundedAndHoldsNoSecret(t *testing.T) {
	p := serve(t, "chat", always(model.Reply{Status: 401, Text: "bad sk-0123456789 or gateway-token " + strings.Repeat("x", 5000)}))
	p.Headers = map[string]string{"X-Gateway": "Bearer gateway-token"}
	e := failure(t, p, "sk-0123456789")
	holds(t, e.Message, "bad [redacted] or [redacted] xxx")
	if len(e.Message) > 1000 {
		t.Errorf("the message has %d bytes", len(e.Message))
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere := always(model.Say("ok"))
	to := serve(t, "chat", elsewhere).BaseURL + "/chat/completions"
	e := failure(t, serve(t, "chat", http.RedirectHandler(to, http.StatusTemporaryRedirect)), "")
	same(t, &provider.Error{Kind: provider.NotFound, Message: "HTTP 307: base_url redirects to " + to}, e)
	same(t, 0, len(elsewhere.Requests()))
}

func TestRequestThatWasNeverSentIsNotBilled(t *testing.T) {
	server := httptest.NewTLSServer(always(model.Say("ok"))) // Its certificate is not trusted.
	defer server.Close()
	e := failure(t, llm.Profile{Model: "m", BaseURL: server.URL}, "")
	same(t, provider.Unavailable, e.Kind)
	same(t, false, e.MaybeBilled)
}
