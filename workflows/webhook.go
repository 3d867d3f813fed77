package workflows

import (
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// changeWebhookWorkflow marks the histories in which an end that was not delivered is handed on.
const changeWebhookWorkflow = "webhook-workflow"

// deliveryPatience is how long a run's end is offered to a webhook that is down.
const deliveryPatience = 24 * time.Hour

func (r *run) notice(ctx workflow.Context, id string, kind agent.EventType, data agent.EventData) wire.NotifyInput {
	data.Metadata = r.Opened.Metadata
	data.URL = r.Opened.URL
	return wire.NotifyInput{ID: id, Event: agent.Event{RunID: runID(ctx), Time: workflow.Now(ctx), Type: kind, Data: data}}
}

func webhookOptions(kind agent.EventType, patience time.Duration) workflow.ActivityOptions {
	options := steady("webhook: " + string(kind))
	options.RetryPolicy.InitialInterval = time.Second
	options.RetryPolicy.MaximumInterval = max(patience/100, 10*time.Second)
	options.ScheduleToCloseTimeout = patience
	return options
}

// notifyPending calls the webhook, with retries. A webhook that stays down does not fail the run.
func (r *run) notifyPending(ctx workflow.Context, id string, pending agent.Pending) {
	if r.Opened.Webhook {
		notice := r.notice(ctx, id, agent.EventPending, agent.EventData{Pending: &pending})
		_, err := execute(ctx, wire.Notify, notice, webhookOptions(agent.EventPending, time.Hour))
		logFailure(ctx, "the webhook was not delivered", err)
	}
}

// notifyDone tries once, since the run's callers are waiting, and leaves the rest to a workflow of its own.
func (r *run) notifyDone(ctx workflow.Context, result agent.Result) {
	if !r.Opened.Webhook {
		return
	}
	info := workflow.GetInfo(ctx)
	notice := r.notice(ctx, info.WorkflowExecution.RunID+".done", agent.EventDone, agent.EventData{Result: &result})
	options := webhookOptions(agent.EventDone, 30*time.Second)
	// A local run's worker ends with the run.
	local := wire.IsPrivate(info.TaskQueueName)
	if !local {
		options.RetryPolicy.MaximumAttempts = 1
	}
	_, err := execute(ctx, wire.Notify, notice, options)
	if err != nil && !local && fatal(err) == nil && hasChange(ctx, changeWebhookWorkflow) {
		notice.After = time.Second
		if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
			notice.After = max(notice.After, failure.NextRetryDelay())
		}
		ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID:        notice.WorkflowID(),
			ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON,
			StaticSummary:     "tells the webhook of the run's end",
		})
		err = workflow.ExecuteChildWorkflow(ctx, wire.WorkflowWebhook, wire.Payload(notice)).GetChildWorkflowExecution().Get(ctx, nil)
	}
	logFailure(ctx, "the webhook was not delivered", err)
}

// deliver is the workflow that offers an event to the webhook for a day.
func deliver(ctx workflow.Context, notice wire.NotifyInput) error {
	if err := workflow.Sleep(ctx, notice.After); err != nil {
		return err
	}
	_, err := execute(ctx, wire.Notify, notice, webhookOptions(notice.Event.Type, deliveryPatience))
	return err
}
