// Package otlp exports the reckon command's traces. It stands apart from telemetry so that a
// program that embeds a worker, and has a tracer provider of its own, links no exporter.
package otlp

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.uber.org/zap"
)

// Setup exports spans over OTLP if the standard OTEL_ variables name an endpoint, and does
// nothing otherwise. It sets the global provider, and adds to temporal the interceptor that
// joins a run's spans into one trace. Call shutdown before exiting, to send the last spans.
func Setup(ctx context.Context, temporal *client.Options, logger *zap.Logger) (shutdown func(context.Context) error, err error) {
	if setting("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return func(context.Context) error { return nil }, nil
	}
	exporter, err := newExporter(ctx)
	if err != nil {
		// The variables may be meant for another program, and no command should fail for want of traces.
		logger.Warn("traces are not exported", zap.Error(err))
		return func(context.Context) error { return nil }, nil
	}
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("reckon")), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	tracing, err := opentelemetry.NewTracingInterceptor(opentelemetry.TracerOptions{DisableQueryTracing: true})
	if err != nil {
		return nil, fmt.Errorf("trace Temporal calls: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	otel.SetTracerProvider(provider)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("traces were not exported", zap.Error(err)) }))
	temporal.Interceptors = append(temporal.Interceptors, tracing)
	return provider.Shutdown, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch protocol := setting("PROTOCOL"); protocol {
	case "", "grpc":
		return otlptracegrpc.New(ctx)
	case "http/protobuf":
		return otlptracehttp.New(ctx)
	default:
		return nil, fmt.Errorf("OTLP protocol %q is not supported; use grpc or http/protobuf", protocol)
	}
}

func setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}
