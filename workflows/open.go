package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// changeUnreadRequest marks the histories in which only preflight reads the request, and a cancel
// reaches a preflight that is under way.
const changeUnreadRequest = "unread-request"

// open has the request checked and the session taken.
func (r *run) open(ctx workflow.Context, raw converter.RawValue) error {
	opening := wire.PreflightInput{Key: cmp.Or(r.Key, workflow.GetInfo(ctx).FirstRunID), Delegated: r.Key != ""}
	opening.Cron = workflow.GetInfo(ctx).CronSchedule != ""
	if !opening.Delegated {
		request := raw.Payload().GetData()
		opening.Request = wire.ForwardedRequest(request)
		opening.TakesRefusal = workflow.GetVersion(ctx, changeUnreadRequest, workflow.DefaultVersion, 1) == 1
		if !opening.TakesRefusal {
			if err := r.readAsRelease1(request); err != nil {
				return err
			}
		}
		// Preflight's answer replaces this. If it refuses, a webhook can say so.
		r.Opened.Webhook = true
	}
	opened, err := r.preflight(ctx, opening)
	if err != nil {
		return err
	}
	r.RequestDigest = cmp.Or(r.RequestDigest, opened.RequestDigest)
	r.Opened = opened
	r.publish(ctx)
	return ctx.Err()
}

// readAsRelease1 serves the histories in which the workflow read the request itself.
func (r *run) readAsRelease1(data []byte) error {
	if !release1Accepts(data) {
		return agent.Errorf(agent.CodeInvalidRequest, "the request is not valid")
	}
	request := readChecked[agent.Request](data)
	r.RequestDigest = wire.RequestDigest(request)
	r.Opened.Scope = request.Scope
	r.Opened.Metadata = request.Metadata
	r.Opened.Deadline = request.Budget.Deadline
	return nil
}

// tryPreflight runs preflight once. One that is under way may take the session whether or not
// anyone still waits for it, so the run never leaves without knowing whether it did.
func (r *run) tryPreflight(ctx workflow.Context, opening wire.PreflightInput, options workflow.ActivityOptions) (wire.PreflightOutput, error) {
	firm, _ := workflow.NewDisconnectedContext(ctx)
	if !opening.TakesRefusal {
		return track(firm, &r.Position, wire.Preflight, opening, options)
	}
	options.WaitForCancellation = true
	opened, err := track(ctx, &r.Position, wire.Preflight, opening, options)
	if err != nil && ctx.Err() != nil {
		opening.Canceled = true
		opened, err = track(firm, &r.Position, wire.Preflight, opening, steady("see whether the session was taken"))
	}
	if err != nil || opened.Ref.Key != "" {
		return opened, err
	}
	r.Opened.Scope = opened.Scope
	r.Opened.Metadata = opened.Metadata
	r.Opened.Deadline = opened.Deadline
	if opened.Refusal != nil {
		return opened, opened.Refusal
	}
	return opened, ctx.Err()
}

// preflight goes to the host that has the workspace. While that is away the store knows nothing
// of the run, so the run itself looks now and then whether the host has been retired.
func (r *run) preflight(ctx workflow.Context, opening wire.PreflightInput) (wire.PreflightOutput, error) {
	options := steady("check the request")
	for patience := 15 * time.Second; ; patience = min(2*patience, time.Hour) {
		opened, err := r.tryPreflight(ctx, opening, options)
		if err != nil || opened.Elsewhere == "" {
			return opened, err
		}
		r.Opened.Host = opened.Elsewhere
		opened, err = r.tryPreflight(ctx, opening, onHost(ctx, r.Opened.Host, options))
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
		stop()
		if ctx.Err() != nil {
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
