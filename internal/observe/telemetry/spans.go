package telemetry

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

const scope = "github.com/reckon/reckon"

// StartChat starts the span of a model call on the global provider. The span records that the
// call failed but not the error's text, in which a provider may quote the prompt.
func StartChat(ctx context.Context, api, model, runID string) (_ context.Context, end func(agent.Tokens, error)) {
	model = label(model)
	ctx, span := otel.Tracer(scope).Start(ctx, "chat "+model,
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(
			semconv.GenAIOperationNameChat,
			providerName(api),
			semconv.GenAIRequestModel(model),
			attribute.String("reckon.run.id", runID),
		))
	return ctx, func(tokens agent.Tokens, err error) {
		if tokens != (agent.Tokens{}) {
			span.SetAttributes(
				semconv.GenAIUsageInputTokens(tokens.PromptTokens),
				semconv.GenAIUsageOutputTokens(tokens.CompletionTokens),
				semconv.GenAIUsageCacheReadInputTokens(tokens.CachedTokens),
				semconv.GenAIUsageCacheCreationInputTokens(tokens.CacheWriteTokens),
				semconv.GenAIUsageReasoningOutputTokens(tokens.ReasoningTokens),
			)
		}
		if err != nil {
			span.SetAttributes(semconv.ErrorType(err))
			span.SetStatus(codes.Error, "the model call failed")
		}
		span.End()
	}
}

// providerName names the wire format, whoever serves it.
func providerName(api string) attribute.KeyValue {
	switch api {
	case "chat", "responses":
		return semconv.GenAIProviderNameOpenAI
	case "gemini":
		return semconv.GenAIProviderNameGCPGenAI
	}
	return semconv.GenAIProviderNameKey.String(label(api))
}

// StartTool starts the span of the tool call that key identifies, on the global provider.
func StartTool(ctx context.Context, tool, key string) (_ context.Context, end func(failed bool)) {
	tool = label(tool)
	ctx, span := otel.Tracer(scope).Start(ctx, "execute_tool "+tool, trace.WithAttributes(
		semconv.GenAIOperationNameExecuteTool,
		semconv.GenAIToolName(tool),
		semconv.GenAIToolCallID(key),
	))
	return ctx, func(failed bool) {
		if failed {
			span.SetAttributes(semconv.ErrorTypeKey.String("tool_error"))
			span.SetStatus(codes.Error, "the tool failed")
		}
		span.End()
	}
}

// DescribeAgent makes a span that of a whole run. The name is its preset's, or empty.
func DescribeAgent(span trace.Span, name, session string, result agent.Result) {
	span.SetName(strings.TrimSpace("invoke_agent " + text.Line(name, 64)))
	span.SetAttributes(
		semconv.GenAIOperationNameInvokeAgent,
		semconv.GenAIUsageInputTokens(result.Usage.PromptTokens),
		semconv.GenAIUsageOutputTokens(result.Usage.CompletionTokens),
		attribute.String("reckon.run.id", result.RunID),
		attribute.String("reckon.run.outcome", string(result.Outcome)),
	)
	if name != "" {
		span.SetAttributes(semconv.GenAIAgentName(name))
	}
	if session != "" {
		span.SetAttributes(semconv.GenAIConversationID(session))
	}
	if result.Error != nil {
		span.SetAttributes(semconv.ErrorTypeKey.String(string(result.Error.Code)))
	}
}
