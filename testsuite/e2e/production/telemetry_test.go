package production

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func fetch(t *testing.T, address, path string) (status int, body string) {
	t.Helper()
	response, err := http.Get("http://" + address + path)
	expect.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	expect.NoError(t, err)
	return response.StatusCode, string(content)
}

func TestMetricsFollowARunThroughAReconciliation(t *testing.T) {
	t.Parallel()
	options := worker.Options{Tools: []agent.Tool{post}}
	options.Config.Telemetry.Listen = rig.FreeAddress(t)
	h := rig.InProcess(t, testsuite.Script(testsuite.Use("post", posting{Ledger: newLedger(t), Unclear: true}), done), options)
	wantMetrics := func(patterns ...string) {
		t.Helper()
		_, metrics := fetch(t, options.Config.Telemetry.Listen, "/metrics")
		for _, pattern := range patterns {
			if !regexp.MustCompile(`(?m)^reckon_` + pattern + `$`).MatchString(metrics) {
				t.Errorf("no metric matches %s", pattern)
			}
		}
	}
	run := h.Start(agent.Request{Prompt: "post"})
	pending := rig.State(t, run, agent.StateNeedsReconciliation).Pending[0]
	wantMetrics(`oldest_wait_seconds \d+\.\d+`, `runs_total{outcome="succeeded"} 0`)

	expect.NoError(t, run.Reconcile(t.Context(), applied(pending)))
	usage := rig.Result(t, run, agent.Succeeded).Usage
	wantMetrics(`oldest_wait_seconds 0`, `runs_total{outcome="succeeded"} 1`, `effects_recovered_total{how="person"} 1`,
		`tool_call_duration_seconds_count{status="error",tool="post"} 1`,
		fmt.Sprintf(`model_call_duration_seconds_count{model="scripted",status="ok"} %d`, usage.ModelCalls),
		fmt.Sprintf(`model_tokens_total{model="scripted",type="completion"} %d`, usage.CompletionTokens))

	// A run that is refused in preflight is a failure too.
	rig.Result(t, h.Start(agent.Request{Prompt: "post", Model: "absent"}), agent.Failed)
	wantMetrics(`runs_total{outcome="failed"} 1`)
}

func TestWorkerIsAliveButNotReadyWithoutTemporal(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, rig.NewServer(t), testsuite.Script())
	address := rig.FreeAddress(t)
	f.Config.Telemetry.Listen = address
	f.Embedded()
	awaitReadiness(t, address, http.StatusOK)
	f.Server.Kill()
	awaitReadiness(t, address, http.StatusServiceUnavailable)
	if status, body := fetch(t, address, "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz says %d %s", status, body)
	}
}

func awaitReadiness(t *testing.T, address string, want int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint("/readyz says ", want), func() bool {
		status, _ := fetch(t, address, "/readyz")
		return status == want
	})
}

// spans is an OTLP collector.
type spans struct {
	collector.UnimplementedTraceServiceServer
	mutex   sync.Mutex
	traceOf map[string]string // by the span's name
	text    string
}

func (s *spans) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.text += request.String()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				s.traceOf[span.GetName()] = hex.EncodeToString(span.GetTraceId())
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestRunIsOneTraceWithoutItsContent(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	server, got := grpc.NewServer(), &spans{traceOf: map[string]string{}}
	collector.RegisterTraceServiceServer(server, got)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	f := rig.NewFleet(t, rig.Shared(t), testsuite.Script(testsuite.Use("write_file", `{"path": "confidential", "content": "confidential"}`), testsuite.Say("confidential")))
	f.Env = []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://" + listener.Addr().String(), "OTEL_BSP_SCHEDULE_DELAY=100"}
	w := f.Worker()
	rig.Result(t, f.Start(agent.Request{Prompt: "confidential", Workspace: &agent.Workspace{}}), agent.Succeeded)
	w.Signal(syscall.SIGTERM)
	w.Wait(t)

	got.mutex.Lock()
	defer got.mutex.Unlock()
	for _, name := range []string{"chat scripted", "execute_tool write_file"} {
		if trace := got.traceOf[name]; trace == "" || trace != got.traceOf["invoke_agent"] {
			t.Errorf("the span %q is not in the run's trace: %v", name, got.traceOf)
		}
	}
	if !strings.Contains(got.text, "gen_ai.usage.input_tokens") || strings.Contains(got.text, "confidential") {
		t.Errorf("the spans must count tokens and quote nothing: %s", got.text)
	}
}
