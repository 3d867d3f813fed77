package workflows

import (
	"errors"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// carryOut does what a call needs done about a child. Children are known by workflow id alone,
// since a handle would not survive continue-as-new.
func (r *run) carryOut(ctx workflow.Context, order wire.TeamOrder) error {
	if order.Start != "" {
		if err := r.startChild(ctx, order); err != nil {
			return err
		}
	}
	// A child that has closed refuses these, and its result will say how it ended.
	if order.Steer != nil {
		_ = workflow.SignalExternalWorkflow(ctx, order.ID, "", wire.SignalSteer, order.Steer).Get(ctx, nil)
	}
	if order.Cancel {
		_ = workflow.RequestCancelExternalWorkflow(ctx, order.ID, "").Get(ctx, nil)
	}
	if order.Await {
		return r.awaitChild(ctx, func() bool { return r.child(order.ID).Done })
	}
	return nil
}

func (r *run) startChild(ctx workflow.Context, order wire.TeamOrder) error {
	// The run must learn that the child has started even if it is canceled meanwhile.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	r.child(order.ID).Starting = true
	options := workflow.ChildWorkflowOptions{
		WorkflowID:            order.ID,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		ParentClosePolicy:     enumspb.PARENT_CLOSE_POLICY_ABANDON,
		RetryPolicy:           &temporal.RetryPolicy{MaximumAttempts: int32(order.Retries) + 1},
		WorkflowTaskTimeout:   wire.TaskTimeout,
		StaticSummary:         "child of " + wire.MarkdownText(runID(ctx), 200),
	}
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), agent.WorkflowType, nil, &carried{Parent: runID(ctx), Key: order.Start})
	err := child.GetChildWorkflowExecution().Get(ctx, nil)
	r.child(order.ID).Starting = false
	if _, earlier := errors.AsType[*temporal.ChildWorkflowExecutionAlreadyStartedError](err); earlier {
		return nil // by the execution that a reset has replaced
	}
	return err
}

func (r *run) child(id string) *wire.ChildNews {
	i := slices.IndexFunc(r.Children, func(c wire.ChildNews) bool { return c.ID == id })
	if i < 0 {
		i = len(r.Children)
		r.Children = append(r.Children, wire.ChildNews{ID: id})
	}
	return &r.Children[i]
}

func (r *run) noteChild(ctx workflow.Context, news wire.ChildNews) {
	if child := r.child(news.ID); !child.Done {
		*child = news
		r.publish(ctx)
	}
}

func (r *run) childrenDone() bool {
	return !slices.ContainsFunc(r.Children, func(c wire.ChildNews) bool { return !c.Done })
}

// awaitChild looks at the store ever more rarely. A child's signal is lost if the child was
// terminated, or if it went to an execution that a reset has replaced.
func (r *run) awaitChild(ctx workflow.Context, done func() bool) error {
	r.awaiting++
	defer func() { r.awaiting-- }()
	for patience := time.Minute; !done(); patience = min(2*patience, 6*time.Hour) {
		if heard, err := workflow.AwaitWithTimeout(ctx, patience, done); heard || err != nil {
			return err
		}
		ended, err := execute(ctx, wire.EndedChildren, r.Opened.Ref, steady("look for children that have ended"))
		if err != nil {
			return err
		}
		for _, id := range ended {
			r.noteChild(ctx, wire.ChildNews{ID: id, Done: true})
		}
	}
	return nil
}

// awaitChildren holds an answer back until the children have ended, or a message arrives.
func (r *run) awaitChildren(ctx workflow.Context) error {
	return r.awaitChild(ctx, func() bool { return r.childrenDone() || len(r.Inbox) > 0 })
}

// cancelChildren waits a bounded time. A child that outlasts it can claim nothing once its
// parent has ended, and its open effects are reported as unresolved.
func (r *run) cancelChildren(ctx workflow.Context) {
	if r.childrenDone() {
		return
	}
	// A request that overtook a child's start would find nothing to cancel. Neither wait can
	// fail, since the context of a run that is ending cannot be canceled.
	_ = workflow.Await(ctx, func() bool {
		return !slices.ContainsFunc(r.Children, func(c wire.ChildNews) bool { return c.Starting })
	})
	for _, child := range slices.Clone(r.Children) {
		if !child.Done && workflow.RequestCancelExternalWorkflow(ctx, child.ID, "").Get(ctx, nil) != nil {
			r.child(child.ID).Done = true
		}
	}
	_, _ = workflow.AwaitWithTimeout(ctx, time.Minute, r.childrenDone)
}

// reportToParent stores a child's result and then says so, unless Temporal will try it again.
func (r *run) reportToParent(ctx workflow.Context, result agent.Result) {
	info := workflow.GetInfo(ctx)
	if r.Parent == "" || result.Retryable && info.RetryPolicy != nil && info.Attempt < info.RetryPolicy.MaximumAttempts {
		return
	}
	input := wire.ReportInput{Ref: wire.Ref{Key: r.Key, Store: r.Opened.Ref.Store}, Result: result}
	_, err := execute(ctx, wire.Report, input, steady("report to the parent"))
	logFailure(ctx, "the result was not stored with the parent", err)
	// A parent that has closed refuses this, and one that misses it looks in the store.
	_ = r.tellParent(ctx, wire.ChildNews{ID: runID(ctx), Done: true}).Get(ctx, nil)
}

func (r *run) tellParent(ctx workflow.Context, news wire.ChildNews) workflow.Future {
	return workflow.SignalExternalWorkflow(ctx, r.Parent, "", wire.SignalChild, news)
}
