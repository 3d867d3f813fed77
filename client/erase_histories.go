package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

const (
	idsInAQuery = 40
	// deletionPatience is long, since Temporal deletes a history only once it has done all that follows from its end.
	deletionPatience = 2 * time.Minute
)

// history is an execution as Temporal lists it.
type history = *workflowpb.WorkflowExecutionInfo

func idOf(info history) string { return info.GetExecution().GetWorkflowId() }

// covers reports whether a run that was started before the erasure is in its scope, and of this deployment.
func (e *eraser) covers(info history) bool {
	scope := e.client.lastKnown(info).Scope
	if e.scope.Session == "" {
		scope = agent.Scope{Tenant: scope.Tenant}
	}
	ours := info.GetType().GetName() == agent.WorkflowType && e.isOnOurQueue(info)
	return ours && scope == e.scope && !e.spared[idOf(info)] && info.GetStartTime().AsTime().Before(e.began)
}

// isOnOurQueue counts the queues of local runs as the deployment's.
func (e *eraser) isOnOurQueue(info history) bool {
	queue := info.GetTaskQueue()
	return queue == e.client.queue || wire.IsPrivate(queue) || wire.IsPrivate(e.client.queue) && queue == agent.DefaultTaskQueue
}

// findUnadmitted finds the runs that only Temporal knows, as those that preflight has refused.
func (e *eraser) findUnadmitted(ctx context.Context) (found []wire.RunTrace, err error) {
	known := map[string]bool{}
	for _, run := range e.runs {
		known[run.ID] = true
	}
	request := new(workflowservice.ListWorkflowExecutionsRequest)
	for {
		page, err := e.client.listExecutions(ctx, Filter{Tenant: e.scope.Tenant, Session: e.scope.Session}, request)
		if err != nil {
			return nil, err
		}
		for _, info := range page.GetExecutions() {
			if !known[idOf(info)] && e.covers(info) {
				known[idOf(info)] = true
				found = append(found, wire.RunTrace{ID: idOf(info)})
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return found, nil
		}
	}
}

func (e *eraser) eraseHistories(ctx context.Context) error {
	ofRuns, err := e.historiesOfRuns(ctx)
	if err != nil {
		return err
	}
	others, err := e.historiesOfOperations(ctx)
	if err != nil {
		return err
	}
	ofSandboxes, err := e.historiesOfSandboxes(ctx)
	if err != nil {
		return err
	}
	all := slices.Concat(ofRuns, others, ofSandboxes)
	for _, info := range all {
		request := &workflowservice.DeleteWorkflowExecutionRequest{Namespace: wire.Namespace(e.client.temporal), WorkflowExecution: info.GetExecution()}
		if _, err := e.client.temporal.WorkflowService().DeleteWorkflowExecution(ctx, request); err != nil && !notFound(err) {
			return fmt.Errorf("delete the history of %s: %w", idOf(info), err)
		}
	}
	e.total.Histories = len(all)
	waiting, cancel := context.WithTimeout(ctx, deletionPatience)
	defer cancel()
	for some := range slices.Chunk(all, idsInAQuery) {
		if err := retry(waiting, func() error { return e.checkGone(waiting, some) }, doubling(20*time.Millisecond, 2*time.Second), untilCanceled); err != nil {
			e.leave("histories that Temporal has yet to delete, such as that of %s", idOf(some[0]))
			break
		}
	}
	return ctx.Err()
}

var errNotDeleted = errors.New("the history is still there")

// checkGone looks at Temporal's list too, since a memo has content.
func (e *eraser) checkGone(ctx context.Context, some []history) error {
	var ids []string
	for _, info := range some {
		ids = append(ids, info.GetExecution().GetRunId())
		if _, err := e.client.temporal.DescribeWorkflowExecution(ctx, idOf(info), info.GetExecution().GetRunId()); !notFound(err) {
			return errNotDeleted
		}
	}
	shown, err := e.search(ctx, oneOf("RunId", ids))
	if err != nil || len(shown) > 0 {
		return errNotDeleted
	}
	return nil
}

// historiesOfRuns finds the runs' executions, their tools' workflows and their webhooks'.
func (e *eraser) historiesOfRuns(ctx context.Context) (found []history, err error) {
	for runs := range slices.Chunk(e.runs, idsInAQuery) {
		var ids, webhooks []string
		ours := map[string]bool{}
		for _, run := range runs {
			ids = append(ids, run.ID)
			for _, id := range run.Executions {
				ours[id] = true
			}
			if n := len(run.Executions); n > 0 {
				webhooks = append(webhooks, wire.NotifyInput{ID: run.Executions[n-1] + ".done"}.WorkflowID())
			}
		}
		related, err := e.search(ctx, oneOf("WorkflowId", slices.Concat(ids, webhooks))+" OR "+oneOf("ParentWorkflowId", ids))
		if err != nil {
			return nil, err
		}
		for _, info := range related {
			if e.covers(info) {
				ours[info.GetExecution().GetRunId()] = true
			}
		}
		for _, info := range related {
			// An id may have been used by someone else too.
			belongs := ours[info.GetExecution().GetRunId()] || ours[info.GetParentExecution().GetRunId()] || slices.Contains(webhooks, idOf(info))
			if belongs && e.mayDelete(ctx, info) {
				found = append(found, info)
			}
		}
	}
	return found, nil
}

// mayDelete spares a workflow that is at work, which a deletion would terminate.
func (e *eraser) mayDelete(ctx context.Context, info history) bool {
	if info.GetCloseTime() != nil || info.GetType().GetName() == wire.WorkflowWebhook {
		return true
	}
	// A run closes a moment after the store has its end, and the list shows that later still.
	err := retry(ctx, func() error {
		now, err := e.client.temporal.DescribeWorkflowExecution(ctx, idOf(info), info.GetExecution().GetRunId())
		if notFound(err) || now.GetWorkflowExecutionInfo().GetCloseTime() != nil {
			return nil
		}
		return errNotEnded
	}, doubling(20*time.Millisecond, time.Second), queryPatience)
	if err != nil {
		e.leave("the history of %s, which is still running", idOf(info))
	}
	return err == nil
}

// historiesOfOperations finds the decisions that were sent to the runs after their end, and the consoles.
// Any console may have read their content, and none is of use once it has closed.
func (e *eraser) historiesOfOperations(ctx context.Context) (found []history, err error) {
	shown, err := e.search(ctx, oneOf("WorkflowType", []string{wire.WorkflowConsole, wire.WorkflowReconcile, wire.WorkflowComplete}))
	if err != nil {
		return nil, err
	}
	for _, info := range shown {
		doomed := strings.HasPrefix(idOf(info), wire.ConsolePrefix) && info.GetCloseTime() != nil
		if !doomed {
			if doomed, err = e.mayHaveContent(ctx, info); err != nil && !notFound(err) {
				return nil, err
			}
		}
		if doomed {
			found = append(found, info)
		}
	}
	return found, nil
}

// historiesOfSandboxes finds the workflows that have looked after the sessions' sandboxes, which take verdicts.
func (e *eraser) historiesOfSandboxes(ctx context.Context) ([]history, error) {
	owners, err := e.search(ctx, oneOf("WorkflowType", []string{wire.WorkflowSandboxOwner}))
	return slices.DeleteFunc(owners, func(info history) bool {
		ours := slices.ContainsFunc(e.sessions, func(session string) bool { return strings.HasSuffix(idOf(info), "-"+session) })
		return !ours || !e.isOnOurQueue(info) || !e.mayDelete(ctx, info)
	}), err
}

// mayHaveContent reads the history of a late decision, or of a console that is open. One that only reads
// can be cut short, and a watcher then begins another.
func (e *eraser) mayHaveContent(ctx context.Context, info history) (bool, error) {
	events := e.client.temporal.GetWorkflowHistory(ctx, idOf(info), info.GetExecution().GetRunId(), false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	var reads, closed bool
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return false, err
		}
		if info.GetType().GetName() != wire.WorkflowConsole {
			var late wire.LateCompletion
			_ = e.client.converter.FromPayloads(event.GetWorkflowExecutionStartedEventAttributes().GetInput(), &late) // one that is malformed names no run
			return slices.ContainsFunc(e.runs, func(run wire.RunTrace) bool { return run.ID == late.RunID }), nil
		}
		op := event.GetWorkflowExecutionUpdateAcceptedEventAttributes().GetAcceptedRequest().GetInput().GetName()
		reads = reads || strings.HasPrefix(op, "Read") || strings.HasPrefix(op, "List")
		closed = event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED
	}
	return closed || reads && info.GetStartTime().AsTime().Before(e.emptied), nil
}

func (e *eraser) search(ctx context.Context, query string) (all []history, err error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query}
	for {
		page, err := e.client.temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		all = append(all, page.GetExecutions()...)
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return all, nil
		}
	}
}

func oneOf(attribute string, values []string) string {
	var quoted []string
	for _, value := range values {
		quoted = append(quoted, wire.Quote(value))
	}
	return attribute + " IN (" + strings.Join(quoted, ", ") + ")"
}
