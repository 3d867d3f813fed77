package client

import (
	"context"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// queryPatience is how long a status waits for a worker before it makes do without one.
const queryPatience = 5 * time.Second

// Run is a handle on a run. Its methods fail with [agent.CodeNotFound] if there is none.
type Run struct {
	client *Client
	id     string
}

// ID returns the run's id, which is its workflow's.
func (r *Run) ID() string { return r.id }

func notFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

// describe returns the run's latest execution, if the client may see it.
func (r *Run) describe(ctx context.Context) (*workflowpb.WorkflowExecutionInfo, error) {
	if r.client.temporal == nil {
		return nil, errNoTemporal
	}
	if !isASCII(r.id) {
		return nil, agent.Errorf(agent.CodeNotFound, "there is no run %q, since an id is printable ASCII", r.id)
	}
	described, err := r.client.temporal.DescribeWorkflowExecution(ctx, r.id, "")
	info := described.GetWorkflowExecutionInfo()
	if notFound(err) || err == nil && !r.client.sees(info) {
		return nil, agent.Errorf(agent.CodeNotFound, "there is no run %q", r.id)
	}
	return info, err
}

func (c *Client) sees(info *workflowpb.WorkflowExecutionInfo) bool {
	return info.GetType().GetName() == agent.WorkflowType && (c.tenant == nil || c.lastKnown(info).Scope.Tenant == *c.tenant)
}

func isOpen(info *workflowpb.WorkflowExecutionInfo) bool {
	return info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING || info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW
}

// closedFromOutside reports whether an execution had no say in its end. A result in its memo is
// then that of the execution which it tried again.
func closedFromOutside(info *workflowpb.WorkflowExecutionInfo) bool {
	return info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED || info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT
}

// lastKnown is a run's status as of its last change of state. It needs no worker.
func (c *Client) lastKnown(info *workflowpb.WorkflowExecutionInfo) agent.Status {
	status := agent.Status{State: agent.StateRunning, Pending: []agent.Pending{}, Refusals: []agent.Refusal{}}
	memo := info.GetMemo().GetFields()
	// A run that no worker has seen yet, or that another client started, lacks one or the other.
	_ = c.converter.FromPayload(memo[wire.MemoStatus], &status)
	_ = c.converter.FromPayload(memo[wire.MemoScope], &status.Scope)
	status.RunID = info.GetExecution().GetWorkflowId()
	if status.Started.IsZero() && info.GetStartTime() != nil {
		status.Started = info.GetStartTime().AsTime()
	}
	if isOpen(info) && status.State == agent.StateDone { // it is being tried again, or was reset
		status.State = agent.StateRunning
		status.Result = nil
	} else if !isOpen(info) && (status.Result == nil || closedFromOutside(info)) {
		status.Result = new(cutShort(status))
		status.State = agent.StateDone
		status.Pending = []agent.Pending{}
	}
	return status
}

// cutShort is what Temporal alone knows of the result of a run whose workflow closed without one.
func cutShort(last agent.Status) agent.Result {
	result := agent.Result{
		RunID: last.RunID,
		Usage: last.Usage,
		Error: agent.Errorf(agent.CodeTerminated, "the run's workflow was terminated or timed out"),
	}
	for _, pending := range last.Pending {
		if pending.Kind == agent.PendingEffect || pending.Kind == agent.PendingSandbox {
			result.Unresolved = append(result.Unresolved, pending)
		}
	}
	return policy.Judge(result)
}

// Wait returns the run's result once it has ended. The error is only about finding that out: a
// run that failed, was canceled or ended unknown says so in its Outcome, so check that.
//
// The result of a run that was terminated or timed out is read from the store. If no worker
// answers, it is as of the run's last change of state, with a warning that says so.
func (r *Run) Wait(ctx context.Context) (agent.Result, error) { return r.client.via.wait(ctx, r) }

func (viaTemporal) wait(ctx context.Context, r *Run) (agent.Result, error) {
	for {
		info, err := r.describe(ctx)
		if err != nil {
			return agent.Result{}, err
		}
		var result agent.Result
		err = r.client.temporal.GetWorkflow(ctx, r.id, info.GetExecution().GetRunId()).Get(ctx, &result)
		if _, closed := errors.AsType[*temporal.WorkflowExecutionError](err); !closed {
			return result, err
		}
		if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Details(&result) == nil && result.Outcome != "" {
			return result, nil
		}
		if canceled, ok := errors.AsType[*temporal.CanceledError](err); ok && canceled.Details(&result) == nil && result.Outcome != "" {
			return result, nil
		}
		latest, err := r.describe(ctx)
		if err != nil {
			return result, err
		}
		// A reset terminates one execution of the run, and goes on in another.
		if latest.GetFirstRunId() != info.GetFirstRunId() || !isOpen(latest) && latest.GetExecution().GetRunId() == info.GetExecution().GetRunId() {
			return r.storedResult(ctx, info, r.client.outline(info, latest))
		}
	}
}

// outline is [cutShort] for the execution that was awaited. latest is a later look at its id.
func (c *Client) outline(awaited, latest *workflowpb.WorkflowExecutionInfo) agent.Result {
	if latest.GetFirstRunId() != awaited.GetFirstRunId() {
		latest = awaited // another run has the id by now
	}
	last := c.lastKnown(latest)
	if last.Result != nil {
		last.Pending = last.Result.Unresolved
	}
	return cutShort(last)
}

// Status returns what the run is doing. If no worker answers, it returns the status as of the
// run's last change of state, with a warning that says so.
func (r *Run) Status(ctx context.Context) (agent.Status, error) { return r.client.via.status(ctx, r) }

func (viaTemporal) status(ctx context.Context, r *Run) (agent.Status, error) {
	info, err := r.describe(ctx)
	if err != nil {
		return agent.Status{}, err
	}
	status := r.client.lastKnown(info)
	if !isOpen(info) {
		result, err := r.Wait(ctx) // a memo has only its outline
		if err == nil && result.Reconciled > 0 {
			// A receipt that contradicts a verdict may have come since the workflow closed.
			result, err = r.storedResult(ctx, info, result)
		}
		if err == nil {
			status.Result = &result
			status.Usage = result.Usage
		}
		return status, err
	}
	querying, cancel := context.WithTimeout(ctx, queryPatience)
	defer cancel()
	answer, err := r.client.temporal.QueryWorkflow(querying, r.id, "", wire.QueryStatus)
	if err != nil {
		status.Warnings = append(status.Warnings, "no worker answered on task queue "+info.GetTaskQueue()+", so turn and usage may be behind")
		return status, ctx.Err()
	}
	current := agent.Status{Scope: status.Scope}
	err = answer.Get(&current)
	return current, err
}

// Cancel asks the run to stop, and does not wait for it. A run that has ended is left as it is.
func (r *Run) Cancel(ctx context.Context) error { return r.client.via.cancel(ctx, r) }

func (viaTemporal) cancel(ctx context.Context, r *Run) error {
	if _, err := r.describe(ctx); err != nil {
		return err
	}
	err := r.client.temporal.CancelWorkflow(ctx, r.id, "")
	if notFound(err) {
		return nil
	}
	return err
}
