package client

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"iter"
	"slices"
	"strings"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// List yields runs, the latest first, as of their last change of state. It can lag by a moment. A
// result here has its outcome, its error and what is still unresolved; [Run.Wait] gives the rest.
//
// The Pending of a run that has ended are the first eight effects that it left open and that are
// open still. Only those need a worker. Without one, a run that may have some has a warning.
func (c *Client) List(ctx context.Context, filter Filter) iter.Seq2[agent.Status, error] {
	if err := filter.check(); err != nil {
		return func(yield func(agent.Status, error) bool) { yield(agent.Status{}, err) }
	}
	return c.via.list(ctx, c, c.narrowed(filter))
}

// ListPage is [Client.List] for a caller that keeps no state between pages. cursor is "" or the next of
// the page before, and limit at most 200. A page may be short, or empty, and still have a next. A run
// that was retried or reset may be on two.
func (c *Client) ListPage(ctx context.Context, filter Filter, cursor string, limit int) (runs []agent.Status, next string, err error) {
	if err := filter.check(); err != nil {
		return nil, "", err
	}
	page, err := c.via.listPage(ctx, c, c.narrowed(filter), wire.Paging{After: cursor, Limit: limit})
	return page.Items, page.Next, err
}

func (c *Client) narrowed(filter Filter) Filter {
	if c.tenant != nil && filter.Tenant == "" {
		filter.Tenant = *c.tenant
	}
	return filter
}

func (viaTemporal) list(ctx context.Context, c *Client, filter Filter) iter.Seq2[agent.Status, error] {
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

func (viaTemporal) listPage(ctx context.Context, c *Client, filter Filter, paging wire.Paging) (wire.Page[agent.Status], error) {
	page, err := c.executionsPage(ctx, filter, paging)
	if err != nil {
		return page, err
	}
	unresolved := c.newUnresolvedRuns(ctx)
	for i, status := range page.Items {
		if mayHaveLeftOpen(status) {
			page.Items[i] = unresolved.complete(status)
		}
	}
	if page.Next != "" || filter.State != agent.StateNeedsReconciliation {
		return page, nil
	}
	filter.State = agent.StateDone
	for status, err := range unresolved.matching(ctx, filter) {
		if err != nil {
			return page, err
		}
		if !slices.ContainsFunc(page.Items, func(s agent.Status) bool { return s.RunID == status.RunID }) {
			page.Items = append(page.Items, status)
		}
	}
	return page, nil
}

// executions yields the runs as Temporal lists them.
func (c *Client) executions(ctx context.Context, filter Filter) iter.Seq2[agent.Status, error] {
	// Its first mention of an id hides the others, even if it does not fit the filter.
	all := eachItem(func(after string) (wire.Page[agent.Status], error) {
		return c.visiblePage(ctx, filter, wire.Paging{After: after})
	})
	return func(yield func(agent.Status, error) bool) {
		for status, err := range onceEach(all) {
			if (err != nil || filter.matches(status)) && !yield(status, err) {
				return
			}
		}
	}
}

// onceEach leaves out the earlier executions that a retry, a reset or a reused id leaves behind.
func onceEach(all iter.Seq2[agent.Status, error]) iter.Seq2[agent.Status, error] {
	return func(yield func(agent.Status, error) bool) {
		listed := map[string]bool{}
		for status, err := range all {
			if !listed[status.RunID] && !yield(status, err) {
				return
			}
			listed[status.RunID] = true
		}
	}
}

func (c *Client) executionsPage(ctx context.Context, filter Filter, paging wire.Paging) (wire.Page[agent.Status], error) {
	page, err := c.visiblePage(ctx, filter, paging)
	listed := map[string]bool{}
	page.Items = slices.DeleteFunc(page.Items, func(s agent.Status) bool {
		repeated := listed[s.RunID]
		listed[s.RunID] = true
		return repeated || !filter.matches(s)
	})
	return page, err
}

// visiblePage returns the executions that the client may see, of a page that may fit the filter.
func (c *Client) visiblePage(ctx context.Context, filter Filter, paging wire.Paging) (wire.Page[agent.Status], error) {
	const longest = 200
	var page wire.Page[agent.Status]
	token, intact := readToken(paging.After)
	if !intact {
		return page, agent.Errorf(agent.CodeMalformed, "%.100q is not a cursor; use the next of the page before", paging.After)
	}
	request := &workflowservice.ListWorkflowExecutionsRequest{PageSize: int32(min(cmp.Or(max(paging.Limit, 0), longest), longest)), NextPageToken: token}
	found, err := c.listExecutions(ctx, filter, request)
	for _, info := range found.GetExecutions() {
		if c.sees(info) {
			page.Items = append(page.Items, c.lastKnown(info))
		}
	}
	page.Next = writeToken(found.GetNextPageToken())
	return page, err
}

// writeToken adds a checksum, since Temporal answers a token that is damaged as if it were down.
func writeToken(token []byte) string {
	if len(token) == 0 {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(token) + "." + text.Digest(token)[:8]
}

func readToken(cursor string) (token []byte, intact bool) {
	encoded, _, _ := strings.Cut(cursor, ".")
	token, err := base64.RawURLEncoding.DecodeString(encoded)
	return token, err == nil && writeToken(token) == cursor
}

func (c *Client) listExecutions(ctx context.Context, filter Filter, request *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	narrow, wide := filter.queries()
	request.Query = narrow
	found, err := c.temporal.ListWorkflow(ctx, request)
	if _, unindexed := errors.AsType[*serviceerror.InvalidArgument](err); unindexed && narrow != wide {
		request.Query = wide
		return c.temporal.ListWorkflow(ctx, request)
	}
	return found, err
}
