package a2a

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/internal/tools"
)

const (
	firstPause = 50 * time.Millisecond
	lastPause  = 5 * time.Second
	// maxOutage is how long an agent may be out of reach before a wait fails.
	maxOutage = 2 * time.Minute
)

type followArguments struct {
	TaskID sdk.TaskID `json:"task_id"`
	// Answered identifies a question that the task may still show, though it has its answer.
	Answered string `json:"answered,omitempty"`
}

func (r remote) prepareFollow(_ context.Context, call tools.Call, in followArguments) (tools.Action, error) {
	return tools.Action{Intent: call.Arguments, Do: func(ctx context.Context) (tools.Result, error) {
		task, err := r.await(ctx, in)
		switch {
		case err == nil:
			return report(ctx, call, task), nil
		case errors.Is(err, sdk.ErrTaskNotFound):
			return tools.Result{Failed: true, Text: fmt.Sprintf(
				"The agent accepted task %s but no longer knows it. Some or all of the work may have been done.", in.TaskID)}, nil
		default:
			return tools.Result{}, fmt.Errorf("task %s may still be running: %w", in.TaskID, r.failure(err))
		}
	}}, nil
}

// await polls, which every agent supports and which a new worker can take up at any point.
func (r remote) await(ctx context.Context, in followArguments) (*sdk.Task, error) {
	var client *a2aclient.Client
	poll := func() (_ *sdk.Task, err error) {
		if client == nil {
			client, err = r.connect(ctx)
			if err != nil {
				return nil, err
			}
		}
		return getTask(ctx, client, in.TaskID)
	}
	reached := time.Now()
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 1.5, MaxInterval: lastPause}
	for {
		task, err := poll()
		switch {
		case err == nil && settled(task, in.Answered):
			return task, nil
		case err == nil:
			reached = time.Now()
		case errors.Is(err, sdk.ErrTaskNotFound), time.Since(reached) > maxOutage:
			return nil, err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// cancel asks the agent to stop a task, and reports how the task ended if it has.
func (r remote) cancel(ctx context.Context, call tools.Call, intent json.RawMessage) (tools.Finding, error) {
	var in followArguments
	if err := json.Unmarshal(intent, &in); err != nil {
		return tools.Finding{}, err
	}
	ctx, stop := context.WithTimeout(ctx, requestTimeout)
	defer stop()
	client, err := r.connect(ctx)
	if err != nil {
		return tools.Finding{}, r.failure(err)
	}
	task, err := client.CancelTask(ctx, &sdk.CancelTaskRequest{ID: in.TaskID})
	if errors.Is(err, sdk.ErrTaskNotCancelable) {
		task, err = getTask(ctx, client, in.TaskID)
	}
	if err != nil {
		return tools.Finding{}, r.failure(err)
	}
	if !task.Status.State.Terminal() {
		return tools.Finding{Running: true, Note: fmt.Sprintf("task %s is still %s", task.ID, stateOf(task))}, nil
	}
	return tools.Finding{Applied: true, Result: report(ctx, call, task)}, nil
}

func getTask(ctx context.Context, client *a2aclient.Client, id sdk.TaskID) (*sdk.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return client.GetTask(ctx, &sdk.GetTaskRequest{ID: id, HistoryLength: new(0)})
}
