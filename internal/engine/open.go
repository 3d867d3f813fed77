package engine

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// minPreflightTime lets a run with a tiny budget be admitted, so that its session has its prompt.
const minPreflightTime = 2 * time.Second

// Open is [Engine.Preflight] within the run's time. The workflow does not read the request, so
// the answer also says whose run it is where the run is refused, sent elsewhere or given up.
func (e *Engine) Open(ctx context.Context, task Task, in wire.PreflightInput) (wire.PreflightOutput, error) {
	if in.Delegated {
		return e.Preflight(ctx, task, in)
	}
	request, err := agent.ParseRequest(in.Request)
	if err != nil {
		// Preflight refuses it, unless the run was admitted under the limits of an earlier release.
		request = agent.Request{}
	}
	opened, err := e.preflightInTime(ctx, task, in)
	if opened.Ref.Key != "" && err == nil {
		opened.RequestDigest = wire.RequestDigest(request)
		return opened, nil
	}
	opened.Scope = request.Scope
	opened.Metadata = request.Metadata
	opened.Deadline = request.Budget.Deadline
	refusal, refused := errors.AsType[*agent.Error](err)
	if !refused || !in.TakesRefusal || ctx.Err() != nil {
		return opened, err
	}
	reason := *refusal
	reason.Reason = text.Ends(e.Redact(reason.Reason), 4<<10)
	return wire.PreflightOutput{Refusal: &reason, Scope: request.Scope, Metadata: request.Metadata}, nil
}

func (e *Engine) preflightInTime(ctx context.Context, task Task, in wire.PreflightInput) (wire.PreflightOutput, error) {
	if in.Canceled {
		opened, _, err := e.preflightIfAdmitted(ctx, task, in)
		return opened, err
	}
	request, _ := e.applyPreset(in.Request) // Preflight reports what is wrong with it
	allowed, limit := preflightTime(request.Budget)
	limited, cancel := context.WithTimeout(ctx, allowed)
	defer cancel()
	opened, err := e.Preflight(limited, task, in)
	if err == nil || limited.Err() == nil || ctx.Err() != nil {
		return opened, err
	}
	// The time may have run out just as the session was taken. The run must then end in the store.
	_, counted := errors.AsType[*agent.Error](err)
	opened, admitted, err := e.preflightIfAdmitted(ctx, task, in)
	if admitted || err != nil {
		return opened, err
	}
	if !counted {
		e.Metrics.RunEnded(agent.Failed)
	}
	return opened, agent.Errorf(agent.CodeBudgetExceeded, "the run reached %s while its request was being checked", limit)
}

// preflightIfAdmitted makes no plan. It answers only for a run that has taken its session.
func (e *Engine) preflightIfAdmitted(ctx context.Context, task Task, in wire.PreflightInput) (opened wire.PreflightOutput, admitted bool, err error) {
	pinned, err := e.loadPlan(ctx, in.Key)
	if err != nil || pinned == nil {
		return wire.PreflightOutput{}, false, err
	}
	opened, err = e.Preflight(ctx, task, in)
	return opened, true, err
}

// preflightTime returns how long preflight may take, and the name of the limit that says so.
func preflightTime(budget agent.Budget) (allowed time.Duration, limit string) {
	_, allowed = policy.Limits(budget)
	limit = "budget.timeout"
	if left := time.Until(budget.Deadline); !budget.Deadline.IsZero() && left < allowed {
		allowed = left
		limit = "budget.deadline"
	}
	return max(allowed, minPreflightTime), limit
}
