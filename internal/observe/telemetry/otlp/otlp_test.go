package otlp_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"go.uber.org/zap/zaptest/observer"

	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/observe/telemetry/otlp"
)

type traces struct {
	collector.UnimplementedTraceServiceServer
	received chan string
}

func (c traces) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	c.received <- request.String()
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestSpansAreExportedOnlyOnceAnEndpointIsNamed(t *testing.T) {
	for _, name := range []string{"ENDPOINT", "TRACES_ENDPOINT", "PROTOCOL", "TRACES_PROTOCOL"} {
		t.Setenv("OTEL_EXPORTER_OTLP_"+name, "")
	}
	var options client.Options
	if _, err := otlp.Setup(t.Context(), &options, zap.NewNop()); err != nil || len(options.Interceptors) != 0 {
		t.Fatalf("with no endpoint: %v, and %d interceptors", err, len(options.Interceptors))
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	sink := traces{received: make(chan string, 1)}
	collector.RegisterTraceServiceServer(server, sink)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
	shutdown, err := otlp.Setup(t.Context(), &options, zap.NewNop())
	if err != nil || len(options.Interceptors) != 1 {
		t.Fatalf("with an endpoint: %v, and %d interceptors", err, len(options.Interceptors))
	}
	_, end := telemetry.StartTool(t.Context(), "grep", "key-1")
	end(false)
	if err := shutdown(t.Context()); err != nil || len(sink.received) == 0 {
		t.Fatalf("shutdown sent nothing: %v", err)
	}
	if got := <-sink.received; !strings.Contains(got, "execute_tool grep") {
		t.Errorf("the collector got %s", got)
	}

}

func TestSpansGoOverHTTPAndAnUnknownProtocolIsOnlyWarnedOf(t *testing.T) {
	received := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- r.URL.Path + string(body)
	}))
	defer server.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	for protocol, exported := range map[string]bool{"http/protobuf": true, "http/json": false} {
		t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
		core, logged := observer.New(zap.WarnLevel)
		shutdown, err := otlp.Setup(t.Context(), new(client.Options), zap.New(core))
		if err != nil {
			t.Fatal(err)
		}
		_, end := telemetry.StartTool(t.Context(), "grep", "key-1")
		end(false)
		if err := shutdown(t.Context()); err != nil || (len(received) == 1) != exported || (logged.Len() == 1) == exported {
			t.Fatalf("%s: %v, with %d exports and the warnings %v", protocol, err, len(received), logged.All())
		}
		if exported && !regexp.MustCompile(`(?s)^/v1/traces.*execute_tool grep`).MatchString(<-received) {
			t.Error("the collector did not get the span")
		}
	}
}
