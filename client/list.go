package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Filter narrows a list. An empty field matches everything.
type Filter struct {
	// State, if it is [agent.StateNeedsReconciliation], also matches the runs that have ended with
	// an outcome that is still unknown.
	State  agent.State
	Tenant string
	// Session is the scope's third field.
	Session string
}

// quotable matches the values that can go in a query as they are. Others are left to
// [Filter.matches], which has the last word in any case.
var quotable = regexp.MustCompile(`^[\w.@:/ -]+$`)

// queries returns a narrow query, and a wide one for a namespace without the search attributes.
func (f Filter) queries() (narrow, wide string) {
	wide = fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus != 'ContinuedAsNew'", agent.WorkflowType)
	state := string(f.State)
	if f.State == agent.StateDone {
		wide = wide + " AND ExecutionStatus != 'Running'"
		state = ""
	} else if f.State != "" {
		wide += " AND ExecutionStatus = 'Running'"
	}
	narrow = wide
	for name, value := range map[string]string{
		wire.AttributeState:   state,
		wire.AttributeTenant:  f.Tenant,
		wire.AttributeSession: f.Session,
	} {
		if quotable.MatchString(value) {
			// A run has no attributes until it has passed preflight.
			narrow += fmt.Sprintf(" AND (%s = '%s' OR %s IS NULL)", name, value, wire.AttributeState)
		}
	}
	return narrow, wide
}

func (f Filter) matches(s agent.Status) bool {
	return (f.State == "" || f.State == s.State) && (f.Tenant == "" || f.Tenant == s.Scope.Tenant) && (f.Session == "" || f.Session == s.Scope.Session)
}

// List yields runs, the latest first, as of their last change of state. It can lag by a moment. A
// result here has its outcome, its error and what is still unresolved; [Run.Wait] gives the rest.
//
// The Pending of a run that has ended are the first eight effects that it left open and that are
// open still. Only those need a worker. Without one, a run that may have some has a warning.
func (c *Client) List(ctx context.Context, filter Filter) iter.Seq2[agent.Status, error] {
	if c.tenant != nil && filter.Tenant == "" {
		filter.Tenant = *c.tenant
	}
	return func(yield func(agent.Status, error) bool) {
		unresolved := c.newUnresolvedRuns(ctx)
		listed := map[string]bool{}
		for status, err := range c.executions(ctx, filter) {
			if err == nil && mayHaveLeftOpen(status) {
				status = unresolved.complete(status)
			}
			listed[status.RunID] = true
			if !yield(status, err) || err != nil {
				return
			}
		}
		if filter.State != agent.StateNeedsReconciliation {
			return
		}
		filter.State = agent.StateDone
		for status, err := range unresolved.matching(ctx, filter) {
			if err == nil && listed[status.RunID] {
				continue // Temporal's list has yet to show its end
			}
			if !yield(status, err) {
				return
			}
		}
	}
}

// executions yields the runs as Temporal lists them.
func (c *Client) executions(ctx context.Context, filter Filter) iter.Seq2[agent.Status, error] {
	narrow, wide := filter.queries()
	return func(yield func(agent.Status, error) bool) {
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: narrow, PageSize: 200}
		listed := map[string]bool{} // a retry, a reset or a reused id leaves earlier executions
		for {
			page, err := c.temporal.ListWorkflow(ctx, request)
			_, unindexed := errors.AsType[*serviceerror.InvalidArgument](err)
			if unindexed && request.Query != wide {
				request.Query = wide
				continue
			}
			if err != nil {
				yield(agent.Status{}, err)
				return
			}
			for _, info := range page.GetExecutions() {
				status := c.lastKnown(info)
				if !listed[status.RunID] && c.sees(info) && filter.matches(status) && !yield(status, nil) {
					return
				}
				listed[status.RunID] = true
			}
			request.NextPageToken = page.GetNextPageToken()
			if len(request.NextPageToken) == 0 {
				return
			}
		}
	}
}
