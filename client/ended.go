package client

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// storePatience is how long a look at runs waits for the store before it makes do without.
	storePatience = 15 * time.Second
	// firstPollPatience allows for a worker that has only just started.
	firstPollPatience = time.Second
)

// askIfServed runs a question to the store that must not hold its caller up for want of a worker.
func askIfServed[T any](ctx context.Context, c *Client, question func(context.Context) (T, error)) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	unserved := fmt.Errorf("%w %q", ErrNoWorker, c.queue)
	err = retry(ctx, func() error {
		served, err := c.served(ctx)
		if err != nil {
			return backoff.Permanent(err)
		}
		if !served {
			return unserved
		}
		return nil
	}, backoff.NewConstantBackOff(firstPollPatience/20), firstPollPatience)
	if err != nil {
		return answer, err
	}
	return question(ctx)
}

func storeWarning(cause error) string {
	return fmt.Sprintf("the store could not be read, so what is unresolved and the usage may be behind: %v", cause)
}

// storedResult returns the result of an execution that closed without one. It falls back on
// outline, which is what Temporal knows.
func (r *Run) storedResult(ctx context.Context, closed *workflowpb.WorkflowExecutionInfo, outline agent.Result) (agent.Result, error) {
	serving := r.client.serving(ctx, closed)
	result, err := askIfServed(ctx, serving, func(ctx context.Context) (agent.Result, error) {
		name := wire.RunName{ID: r.id, First: closed.GetFirstRunId()}
		return ask(ctx, serving.console(), wire.ReadResult, wire.ClosedRun{Run: name, Execution: closed.GetExecution().GetRunId()})
	})
	if err == nil {
		return result, nil
	}
	outline.Warnings = append(outline.Warnings, storeWarning(err))
	return outline, ctx.Err()
}

// mayHaveLeftOpen reports whether a run has ended in one of the ways that go with an open effect.
func mayHaveLeftOpen(s agent.Status) bool {
	return s.Result != nil && (s.Result.Outcome == agent.Canceled || s.Result.Outcome == agent.Unknown)
}

// unresolvedRuns is the store's list of the ended runs that have open effects.
type unresolvedRuns struct {
	client *Client
	// read asks when it is first called, and returns the latest run first.
	read func() ([]agent.Status, error)
}

func (c *Client) newUnresolvedRuns(ctx context.Context) unresolvedRuns {
	read := func() ([]agent.Status, error) { return askIfServed(ctx, c, c.readUnresolved) }
	return unresolvedRuns{client: c, read: sync.OnceValues(read)}
}

func (c *Client) readUnresolved(ctx context.Context) (all []agent.Status, err error) {
	for status, err := range list(ctx, c, wire.ListUnresolved) {
		if err != nil {
			return nil, err
		}
		status.Result.Unresolved = status.Pending
		all = append(all, status)
	}
	slices.SortFunc(all, func(a, b agent.Status) int { return b.Started.Compare(a.Started) })
	return all, nil
}

// complete gives an ended run the effects that are open now.
func (u unresolvedRuns) complete(status agent.Status) agent.Status {
	all, err := u.read()
	if err != nil {
		status.Result.Warnings = append(status.Result.Warnings, storeWarning(err))
		return status
	}
	status.Result.Unresolved = nil
	if i := slices.IndexFunc(all, func(s agent.Status) bool { return s.RunID == status.RunID }); i >= 0 {
		status.Pending = all[i].Pending
		status.Result.Unresolved = all[i].Pending
		status.Turn = all[i].Turn
		status.Usage = all[i].Usage
	}
	return status
}

// matching yields the runs that fit a filter for ended runs.
func (u unresolvedRuns) matching(ctx context.Context, filter Filter) iter.Seq2[agent.Status, error] {
	all, err := u.read()
	if err != nil {
		return u.suspects(ctx, filter)
	}
	return func(yield func(agent.Status, error) bool) {
		for _, status := range all {
			if filter.matches(status) && !yield(status, nil) {
				return
			}
		}
	}
}

// suspects stands in for the store. It yields each run of which Temporal cannot show that it left
// nothing open, since an empty list would read as proof that nothing waits for a person.
func (u unresolvedRuns) suspects(ctx context.Context, filter Filter) iter.Seq2[agent.Status, error] {
	return func(yield func(agent.Status, error) bool) {
		for status, err := range u.client.executions(ctx, filter) {
			if err != nil {
				yield(status, err)
				return
			}
			if mayHaveLeftOpen(status) && !u.leftNothing(ctx, status) && !yield(u.complete(status), nil) {
				return
			}
		}
	}
}

// leftNothing reports whether a run's workflow closed with a result that has nothing unresolved.
func (u unresolvedRuns) leftNothing(ctx context.Context, status agent.Status) bool {
	if !status.Result.Truncated {
		return false // only a memo's result is cut, and so the workflow had none
	}
	result, err := u.client.Get(status.RunID).Wait(ctx)
	return err == nil && len(result.Unresolved) == 0
}
