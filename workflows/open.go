package workflows

import (
	"cmp"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// open checks the request and takes the session.
func (r *run) open(ctx workflow.Context, raw converter.RawValue) error {
	opening := wire.Opening{Key: cmp.Or(r.Key, workflow.GetInfo(ctx).FirstRunID), Delegated: r.Key != ""}
	if !opening.Delegated {
		opening.Request = raw.Payload().GetData()
		request, err := agent.ParseRequest(opening.Request)
		if err != nil {
			return err
		}
		r.RequestDigest = wire.RequestDigest(request)
		// Preflight's answer replaces these. If it refuses, they let the status and a webhook say so.
		r.Opened.Scope, r.Opened.Metadata, r.Opened.Webhook = request.Scope, request.Metadata, true
	}
	// A preflight that is under way takes the session whether or not anyone still waits for it.
	firm, _ := workflow.NewDisconnectedContext(ctx)
	opened, err := execute(firm, wire.Preflight, opening, steady("check the request"))
	if err == nil && opened.Elsewhere != "" {
		r.Opened.Host = opened.Elsewhere
		opened, err = atHome(ctx, r, wire.Preflight, opening, steady("check the request"))
	}
	if err != nil {
		return err
	}
	r.Opened = opened
	r.publish(ctx)
	return ctx.Err()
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
