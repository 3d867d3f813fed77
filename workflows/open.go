package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// open checks the request and takes the session.
func (r *run) open(ctx workflow.Context, raw converter.RawValue) error {
	opening := wire.Opening{Key: cmp.Or(r.Key, workflow.GetInfo(ctx).FirstRunID), Delegated: r.Key != ""}
	opening.Cron = workflow.GetInfo(ctx).CronSchedule != ""
	if !opening.Delegated {
		opening.Request = raw.Payload().GetData()
		request, err := agent.ParseRequest(opening.Request)
		if err != nil {
			return err
		}
		r.RequestDigest = wire.RequestDigest(request)
		// Preflight's answer replaces these. If it refuses, they let the status and a webhook say so.
		r.Opened.Scope, r.Opened.Metadata, r.Opened.Webhook = request.Scope, request.Metadata, true
		r.Opened.Deadline = request.Budget.Deadline
	}
	opened, err := r.preflight(ctx, opening)
	if err != nil {
		return err
	}
	r.Opened = opened
	r.publish(ctx)
	return ctx.Err()
}

// preflight goes to the host that has the workspace. While that is away the store knows nothing
// of the run, so the run itself looks now and then whether the host has been retired.
func (r *run) preflight(ctx workflow.Context, opening wire.Opening) (wire.Opened, error) {
	// A preflight that is under way takes the session whether or not anyone still waits for it.
	firm, _ := workflow.NewDisconnectedContext(ctx)
	options := steady("check the request")
	for patience := 15 * time.Second; ; patience = min(2*patience, time.Hour) {
		opened, err := track(firm, &r.Position, wire.Preflight, opening, options)
		if err != nil || opened.Elsewhere == "" {
			return opened, err
		}
		r.Opened.Host = opened.Elsewhere
		opened, err = track(firm, &r.Position, wire.Preflight, opening, onHost(ctx, r.Opened.Host, options))
		if err == nil && opened.Elsewhere == "" || err != nil && !unstarted(err) {
			return opened, err
		}
		if deadline := r.Opened.Deadline; !deadline.IsZero() {
			if patience = min(patience, deadline.Sub(workflow.Now(ctx))); patience <= 0 {
				return opened, agent.Errorf(agent.CodeBudgetExceeded, "the run reached budget.deadline while host %s was away", r.Opened.Host)
			}
		}
		waiting, stop := workflow.WithCancel(ctx)
		wakes := r.wakes
		workflow.Go(waiting, func(ctx workflow.Context) {
			_, _ = workflow.AwaitWithTimeout(ctx, patience, func() bool { return r.wakes != wakes })
			stop()
		})
		r.awaitHost(waiting)
		if stop(); ctx.Err() != nil {
			return opened, ctx.Err()
		}
	}
}

// prepare settles what earlier runs left open, and then readies the workspace.
func (r *run) prepare(ctx workflow.Context) error {
	inherited, calls := r.Opened.Inherited, r.Opened.Calls
	r.Opened.Inherited, r.Opened.Calls = nil, nil
	for _, id := range inherited {
		if _, err := r.settle(ctx, id, 0); err != nil {
			return err
		}
	}
	return r.dispatchAll(ctx, calls)
}
