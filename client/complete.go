package client

import (
	"context"
	"crypto/rand"

	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// Complete gives its result to a call that waits for its tool. It may come before the tool has returned
// [agent.ErrDeferred], and after the wait or the run has ended. The first completion of a call stands,
// and a later one is refused with [agent.CodeNotPending].
func (r *Run) Complete(ctx context.Context, completion agent.Completion) error {
	err := update(ctx, r, wire.SignalComplete, completion)
	if !refusedAs(err, agent.CodeRunClosed) {
		return err
	}
	input := wire.LateCompletion{RunID: r.id, Completion: wire.Completion{
		ID:     completion.ID,
		Result: plainjson.Must(completion.Result),
		Failed: completion.Failed,
		By:     completion.By,
	}}
	options := temporalclient.StartWorkflowOptions{ID: "reckon-complete-" + rand.Text(), TaskQueue: r.client.queue}
	started, err := r.client.temporal.ExecuteWorkflow(ctx, options, wire.WorkflowComplete, input)
	if err != nil {
		return err
	}
	return acknowledged(ctx, started.Get)
}
