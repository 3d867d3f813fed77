package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/observe/telemetry"
)

func get(handler http.Handler, path string) (status int, body string) {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response.Code, response.Body.String()
}

func TestScrapeShowsWhatWasCounted(t *testing.T) {
	metrics := telemetry.NewMetrics()
	for _, m := range []*telemetry.Metrics{metrics, nil} {
		m.ModelCall("small", agent.Tokens{PromptTokens: 120, CompletionTokens: 7, CachedTokens: -1}, 2*time.Second, true)
		m.ToolCall("bad\xff", true, time.Second)
		m.RunEnded(agent.Unknown)
		m.Recovered("receipt")
		m.OldestWait(func() time.Duration { return time.Minute })
	}
	_, body := get(telemetry.Handler(metrics, nil), "/metrics")
	expect.Contains(t, body,
		`reckon_model_tokens_total{model="small",type="prompt"} 120`,
		`reckon_model_tokens_total{model="small",type="cached"} 0`,
		`reckon_model_call_duration_seconds_sum{model="small",status="ok"} 2`,
		"reckon_tool_call_duration_seconds_count{status=\"error\",tool=\"bad\uFFFD\"} 1",
		`reckon_runs_total{outcome="unknown"} 1`,
		`reckon_runs_total{outcome="failed"} 0`,
		`reckon_effects_recovered_total{how="receipt"} 1`,
		`reckon_oldest_wait_seconds 60`)
}

func TestWorkerWithoutItsStoreIsAliveButNotReady(t *testing.T) {
	trouble := errors.New("store is down")
	handler := telemetry.Handler(nil, func(context.Context) error { return trouble })
	if status, _ := get(handler, "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz: %d", status)
	}
	if status, body := get(handler, "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "store is down") {
		t.Errorf("/readyz: %d %s", status, body)
	}
	trouble = nil
	if status, _ := get(handler, "/readyz"); status != http.StatusOK {
		t.Errorf("/readyz once the store is back: %d", status)
	}
}

func TestSpansFollowTheGenAIConventionsAndHoldNoContent(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))
	_, endChat := telemetry.StartChat(t.Context(), "chat", "small", "fix-42")
	endChat(agent.Tokens{PromptTokens: 120}, errors.New("rejected the prompt: secret"))
	_, endTool := telemetry.StartTool(t.Context(), "grep", "key-1")
	endTool(false)

	var got strings.Builder
	for _, span := range recorder.Ended() {
		attributes := attribute.NewSet(span.Attributes()...)
		fmt.Fprintln(&got, span.Name(), span.Status(), span.Events(), attributes.Encoded(attribute.DefaultEncoder()))
	}
	expect.Contains(t, got.String(),
		"chat small {Error", "gen_ai.operation.name=chat", "gen_ai.request.model=small", "gen_ai.usage.input_tokens=120", "reckon.run.id=fix-42",
		"execute_tool grep {Unset", "gen_ai.tool.name=grep", "gen_ai.tool.call.id=key-1")
	if strings.Contains(got.String(), "secret") {
		t.Errorf("a span quotes the error:\n%s", &got)
	}
}
