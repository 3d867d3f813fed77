package workflows

import (
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/observe/telemetry"
)

// describeSpan makes the workflow's own span that of the agent, if Temporal's tracing interceptor has
// begun one. The spans of its model calls and tools are below that already.
func (r *run) describeSpan(ctx workflow.Context, result agent.Result) {
	if span, traced := opentelemetry.SpanFromWorkflowContext(ctx); traced {
		telemetry.DescribeAgent(span, r.Opened.Agent, r.Opened.Scope.Session, result)
	}
}
