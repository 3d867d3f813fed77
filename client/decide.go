package client

import (
	"context"
	"crypto/rand"
	"errors"

	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Reconcile decides an unknown outcome, also one that the run left open when it ended. Like the
// other decisions it returns once the decision is committed, and needs a worker for that.
func (r *Run) Reconcile(ctx context.Context, decision agent.Reconciliation) error {
	err := update(ctx, r, wire.SignalReconcile, decision)
	if !refusedAs(err, agent.CodeRunClosed) {
		return err
	}
	input := wire.LateReconciliation{RunID: r.id, Reconciliation: decision}
	options := temporalclient.StartWorkflowOptions{ID: "reckon-reconcile-" + rand.Text(), TaskQueue: r.client.queue}
	started, err := r.client.temporal.ExecuteWorkflow(ctx, options, wire.WorkflowReconcile, input)
	if err != nil {
		return err
	}
	return acknowledged(ctx, started.Get)
}

// Approve allows or denies a call that waits for approval.
func (r *Run) Approve(ctx context.Context, decision agent.Approval) error {
	return update(ctx, r, wire.SignalApprove, decision)
}

// Answer replies to the model's or a tool's question.
func (r *Run) Answer(ctx context.Context, answer agent.Answer) error {
	return update(ctx, r, wire.SignalAnswer, answer)
}

// Steer sends the model a message, which it sees after the results of the calls under way. A
// run that is too near its end refuses with [agent.CodeRunClosed].
func (r *Run) Steer(ctx context.Context, message agent.Steer) error {
	return update(ctx, r, wire.SignalSteer, message)
}

func update[T any](ctx context.Context, r *Run, name string, payload T) error {
	if _, err := r.describe(ctx); err != nil {
		return err
	}
	handle, err := r.client.temporal.UpdateWorkflow(ctx, temporalclient.UpdateWorkflowOptions{
		WorkflowID:   r.id,
		UpdateName:   name,
		Args:         []any{payload},
		WaitForStage: temporalclient.WorkflowUpdateStageCompleted,
	})
	if err == nil {
		err = acknowledged(ctx, handle.Get)
	}
	if notFound(err) {
		return agent.Errorf(agent.CodeRunClosed, "run %s has ended", r.id)
	}
	return err
}

func acknowledged(ctx context.Context, get func(context.Context, any) error) error {
	var ack agent.Ack
	if err := get(ctx, &ack); err != nil || ack.Accepted {
		return err
	}
	return &agent.Error{Code: ack.Code, Reason: ack.Reason}
}

func refusedAs(err error, code agent.Code) bool {
	refusal, ok := errors.AsType[*agent.Error](err)
	return ok && refusal.Code == code
}
