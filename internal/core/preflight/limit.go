package preflight

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// leastTime lets a run with a tiny budget be admitted, so that its session has its prompt.
const leastTime = 2 * time.Second

// Preflight opens a run within the run's time. The workflow does not read the request, so the answer
// also says whose run it is where the run is refused, sent elsewhere or given up.
func (pl *Planner) Preflight(ctx context.Context, t task.Task, in wire.PreflightInput) (wire.PreflightOutput, error) {
	if in.Delegated {
		return pl.open(ctx, t, in)
	}
	request, err := agent.ParseRequest(in.Request)
	if err != nil {
		// It is refused below, unless the run was admitted under the limits of an earlier release.
		request = agent.Request{}
	}
	out, err := pl.openInTime(ctx, t, in)
	if out.Ref.Key != "" && err == nil {
		out.RequestDigest = wire.RequestDigest(request)
		return out, nil
	}
	request.Scope = pl.Config.ScopeOf(request.Agent, request.Scope)
	out.Scope = request.Scope
	out.Metadata = request.Metadata
	out.Deadline = request.Budget.Deadline
	out.Indexed = in.Canceled && pl.Cluster.IndexWarning(ctx) == ""
	refusal, refused := errors.AsType[*agent.Error](err)
	if !refused || !in.TakesRefusal || ctx.Err() != nil {
		return out, err
	}
	reason := *refusal
	reason.Reason = text.Ends(pl.Secrets.Redact(reason.Reason), 4<<10)
	indexed := pl.Cluster.IndexWarning(ctx) == ""
	return wire.PreflightOutput{Refusal: &reason, Scope: request.Scope, Metadata: request.Metadata, Indexed: indexed}, nil
}

func (pl *Planner) openInTime(ctx context.Context, t task.Task, in wire.PreflightInput) (wire.PreflightOutput, error) {
	if in.Canceled {
		out, _, err := pl.openIfAdmitted(ctx, t, in)
		return out, err
	}
	request, _ := plan.ApplyPreset(in.Request, pl.Config.Agents) // open reports what is wrong with it
	allowed, limit := timeAllowed(request.Budget)
	limited, cancel := context.WithTimeout(ctx, allowed)
	defer cancel()
	out, err := pl.open(limited, t, in)
	if err == nil || limited.Err() == nil || ctx.Err() != nil {
		return out, err
	}
	// The time may have run out just as the session was taken. The run must then end in the store.
	_, counted := errors.AsType[*agent.Error](err)
	out, admitted, err := pl.openIfAdmitted(ctx, t, in)
	if admitted || err != nil {
		return out, err
	}
	if !counted {
		pl.Metrics.RunEnded(agent.Failed)
	}
	return out, agent.Errorf(agent.CodeBudgetExceeded, "the run reached %s while its request was being checked", limit)
}

// openIfAdmitted makes no plan. It answers only for a run that has taken its session.
func (pl *Planner) openIfAdmitted(ctx context.Context, t task.Task, in wire.PreflightInput) (out wire.PreflightOutput, admitted bool, err error) {
	pinned, err := pl.Runs.FindPlan(ctx, in.Key)
	if err != nil || pinned == nil {
		return wire.PreflightOutput{}, false, err
	}
	out, err = pl.open(ctx, t, in)
	return out, true, err
}

// timeAllowed returns how long preflight may take, and the name of the limit that says so.
func timeAllowed(budget agent.Budget) (allowed time.Duration, limit string) {
	_, allowed = policy.Limits(budget)
	limit = "budget.timeout"
	if left := time.Until(budget.Deadline); !budget.Deadline.IsZero() && left < allowed {
		allowed = left
		limit = "budget.deadline"
	}
	return max(allowed, leastTime), limit
}
