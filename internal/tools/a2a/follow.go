package a2a

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/reckon/reckon/internal/tools"
)

type followArguments struct {
	TaskID sdk.TaskID `json:"task_id"`
	// Answered identifies a question that the task may still show, though it has its answer.
	Answered string `json:"answered,omitempty"`
}

// Check implements [tools.Awaiter]. It polls, which every agent supports and which a new worker can take
// up at any point. An agent that is out of reach may come back, so only the lack of time ends the wait.
func (r remote) Check(ctx context.Context, call tools.Call, handle tools.Handle) (tools.Finding, error) {
	var in followArguments
	if err := json.Unmarshal(handle.State, &in); err != nil {
		return tools.Finding{}, err
	}
	task, err := r.lookUp(ctx, in.TaskID)
	switch {
	case err == nil && settled(task, in.Answered):
		return tools.Finding{Applied: true, Result: report(ctx, call, task)}, nil
	case errors.Is(err, sdk.ErrTaskNotFound):
		said := fmt.Sprintf("The agent accepted task %s but no longer knows it. Some or all of the work may have been done.", in.TaskID)
		return tools.Finding{Applied: true, Result: tools.Result{Text: said, Failed: true}}, nil
	case time.Since(handle.Since) < r.patience:
		return tools.Finding{Running: true, Note: fmt.Sprintf("remote agent %s has task %s", r.name, in.TaskID)}, nil
	case err == nil:
		err = fmt.Errorf("it did not finish within %v", r.patience)
	}
	return tools.Finding{}, fmt.Errorf("task %s may still be running: %w", in.TaskID, r.failure(err))
}

func (r remote) lookUp(ctx context.Context, id sdk.TaskID) (*sdk.Task, error) {
	client, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	return getTask(ctx, client, id)
}

// Cancel implements [tools.Awaiter].
func (r remote) Cancel(ctx context.Context, call tools.Call, handle tools.Handle) (tools.Finding, error) {
	var in followArguments
	if err := json.Unmarshal(handle.State, &in); err != nil {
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
