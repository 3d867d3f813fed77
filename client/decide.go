package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// Reconcile decides an unknown outcome, also one that the run left open when it ended. Like the
// other decisions it returns once the decision is committed, and needs a worker for that.
func (r *Run) Reconcile(ctx context.Context, decision agent.Reconciliation) error {
	return decide(ctx, r, wire.SignalReconcile, decision)
}

// Approve allows or denies a call that waits for approval. If an edit of its arguments is refused,
// the call still waits.
func (r *Run) Approve(ctx context.Context, decision agent.Approval) error {
	edit := strings.TrimSpace(string(decision.Arguments))
	if decision.Arguments != "" && (!strings.HasPrefix(edit, "{") || !json.Valid([]byte(edit))) {
		return agent.Errorf(agent.CodeMalformed, "arguments must be a JSON object")
	}
	return decide(ctx, r, wire.SignalApprove, decision)
}

// Answer replies to the model's or a tool's question.
func (r *Run) Answer(ctx context.Context, answer agent.Answer) error {
	return decide(ctx, r, wire.SignalAnswer, answer)
}

// Steer sends the model a message, which it sees after the results of the calls under way. A
// run that is too near its end refuses with [agent.CodeRunClosed].
func (r *Run) Steer(ctx context.Context, message agent.Steer) error {
	return decide(ctx, r, wire.SignalSteer, message)
}

// Complete gives its result to a call that waits for its tool. It may come before the tool has returned
// [agent.ErrDeferred], and after the wait or the run has ended. The first completion of a call stands,
// and a later one is refused with [agent.CodeNotPending].
func (r *Run) Complete(ctx context.Context, completion agent.Completion) error {
	return decide(ctx, r, wire.SignalComplete, completion)
}

func decide[T any](ctx context.Context, r *Run, name string, decision T) error {
	return r.client.via.decide(ctx, r, name, plainjson.Must(decision))
}

// lateWorkflows take the decisions that a run which has ended can still be sent.
var lateWorkflows = map[string]string{wire.SignalReconcile: wire.WorkflowReconcile, wire.SignalComplete: wire.WorkflowComplete}

func (viaTemporal) decide(ctx context.Context, r *Run, name string, payload json.RawMessage) error {
	err := update(ctx, r, name, payload)
	workflow, takesLate := lateWorkflows[name]
	if !takesLate || !refusedAs(err, agent.CodeRunClosed) {
		return err
	}
	// Its input is the decision with one more field.
	return late(ctx, r, workflow, fmt.Appendf(nil, `{"run_id":%s,%s`, plainjson.Must(r.id), payload[1:]))
}

// update sends a decision to a run's workflow, and waits for its acknowledgement.
func update(ctx context.Context, r *Run, name string, payload json.RawMessage) error {
	info, err := r.describe(ctx)
	if err != nil {
		return err
	}
	own := r.client.on(cmp.Or(info.GetTaskQueue(), r.client.queue))
	if isOpen(info) {
		if err := own.requireWorker(ctx); err != nil {
			return err
		}
	}
	var accepted atomic.Bool
	err = own.whileServed(ctx, func(context.Context) bool { return !accepted.Load() }, func(ctx context.Context) error {
		handle, err := own.temporal.UpdateWorkflow(ctx, temporalclient.UpdateWorkflowOptions{
			WorkflowID:   r.id,
			UpdateName:   name,
			Args:         []any{payload},
			WaitForStage: temporalclient.WorkflowUpdateStageAccepted,
		})
		if err != nil {
			return err
		}
		accepted.Store(true)
		return acknowledged(ctx, handle.Get)
	})
	if notFound(err) {
		return agent.Errorf(agent.CodeRunClosed, "run %s has ended", r.id)
	}
	return err
}

// late takes a decision to a run that has ended, through a workflow that returns an acknowledgement.
func late(ctx context.Context, r *Run, workflow string, input json.RawMessage) error {
	info, err := r.describe(ctx)
	if err != nil {
		return err
	}
	serving := r.client.serving(ctx, info)
	if err := serving.requireWorker(ctx); err != nil {
		return err
	}
	options := temporalclient.StartWorkflowOptions{ID: "reckon-" + workflow + "-" + rand.Text(), TaskQueue: serving.queue}
	started, err := serving.temporal.ExecuteWorkflow(ctx, options, workflow, input)
	if err != nil {
		return err
	}
	return serving.whileServed(ctx, serving.unstarted(options.ID), func(ctx context.Context) error { return acknowledged(ctx, started.Get) })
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
