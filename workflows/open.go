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

// changeIndexRefused marks the histories in which a run that preflight has refused gets its search attributes.
const changeIndexRefused = "index-refused"

// open has the request checked and the session taken.
func (r *run) open(ctx workflow.Context, raw converter.RawValue) error {
	input := wire.PreflightInput{Key: cmp.Or(r.Key, workflow.GetInfo(ctx).FirstRunID), Delegated: r.Key != ""}
	input.Cron = workflow.GetInfo(ctx).CronSchedule != ""
	if !input.Delegated {
		request := raw.Payload().GetData()
		input.Request = wire.ForwardedRequest(request)
		input.TakesRefusal = hasChange(ctx, changeUnreadRequest)
		if !input.TakesRefusal {
			if err := r.readAsRelease1(request); err != nil {
				return err
			}
		}
		// Preflight's answer replaces this. If it refuses, a webhook can say so.
		r.Opened.Webhook = true
	}
	opened, err := r.preflight(ctx, input)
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
func (r *run) tryPreflight(ctx workflow.Context, input wire.PreflightInput, options workflow.ActivityOptions) (wire.PreflightOutput, error) {
	uncanceled, _ := workflow.NewDisconnectedContext(ctx)
	if !input.TakesRefusal {
		return track(uncanceled, &r.Position, wire.Preflight, input, options)
	}
	options.WaitForCancellation = true
	opened, err := track(ctx, &r.Position, wire.Preflight, input, options)
	if err != nil && ctx.Err() != nil {
		input.Canceled = true
		opened, err = track(uncanceled, &r.Position, wire.Preflight, input, steady("see whether the session was taken"))
	}
	if err != nil || opened.Ref.Key != "" {
		return opened, err
	}
	r.Opened.Scope = opened.Scope
	r.Opened.Metadata = opened.Metadata
	r.Opened.Deadline = opened.Deadline
	r.Opened.Indexed = opened.Indexed && hasChange(ctx, changeIndexRefused)
	if opened.Refusal != nil {
		return opened, opened.Refusal
	}
	return opened, ctx.Err()
}

// preflight goes to the host that has the workspace. While that is away the store knows nothing
// of the run, so the run itself looks now and then whether the host has been retired.
func (r *run) preflight(ctx workflow.Context, input wire.PreflightInput) (wire.PreflightOutput, error) {
	options := steady("check the request")
	options.HeartbeatTimeout = preflightHeartbeat
	for patience := 15 * time.Second; ; patience = min(2*patience, time.Hour) {
		opened, err := r.tryPreflight(ctx, input, options)
		if err != nil || opened.Elsewhere == "" {
			return opened, err
		}
		r.Opened.Host = opened.Elsewhere
		opened, err = r.tryPreflight(ctx, input, onHost(ctx, r.Opened.Host, options))
		if err == nil && opened.Elsewhere == "" || err != nil && !unstarted(err) {
			return opened, err
		}
		if deadline := r.Opened.Deadline; !deadline.IsZero() {
			patience = min(patience, deadline.Sub(workflow.Now(ctx)))
			if patience <= 0 {
				return opened, agent.Errorf(agent.CodeBudgetExceeded, "the run reached budget.deadline while host %s was away", r.Opened.Host)
			}
		}
		waiting, stop := workflow.WithCancel(ctx)
		wakes := r.wakes
		workflow.Go(waiting, func(ctx workflow.Context) {
			// However the wait ends, it is time to look again.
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
	inherited := r.Opened.Inherited
	calls := r.Opened.Calls
	r.Opened.Inherited = nil
	r.Opened.Calls = nil
	for _, id := range inherited {
		if _, err := r.settle(ctx, id, 0); err != nil {
			return err
		}
	}
	return r.dispatchAll(ctx, calls)
}
