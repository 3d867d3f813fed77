package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Sessions yields the named sessions, in no particular order.
func (c *Client) Sessions(ctx context.Context) iter.Seq2[agent.Session, error] {
	return list(ctx, c, wire.ListSessions)
}

// ForkSession makes a new session that goes on from another's conversation. It copies no files.
// It refuses while anything in the source is under way or in doubt.
func (c *Client) ForkSession(ctx context.Context, from, to agent.Scope) error {
	_, err := ask(ctx, c.console(), wire.ForkSession, wire.ForkInput{From: c.scoped(from), To: c.scoped(to)})
	return err
}

// DeleteSession deletes a session's conversation, artifacts and runs from the store, and its
// sandbox or managed workspace. Its usage stays in the ledger, and its workflows' histories in
// Temporal. It refuses while anything in the session is under way or in doubt.
func (c *Client) DeleteSession(ctx context.Context, scope agent.Scope) error {
	_, err := ask(ctx, c.console(), wire.DeleteSession, c.scoped(scope))
	return err
}

func (c *Client) scoped(scope agent.Scope) agent.Scope {
	if c.tenant != nil && scope.Tenant == "" {
		scope.Tenant = *c.tenant
	}
	return scope
}

// Sandboxes yields the sessions' sandboxes that are not closed, as the store knows them.
func (c *Client) Sandboxes(ctx context.Context) iter.Seq2[agent.SessionSandbox, error] {
	return list(ctx, c, wire.ListSandboxes)
}

// CloseSandbox kills a session's sandbox, with its files, and returns once the provider has
// confirmed that. It refuses while anything in the session is under way or in doubt.
func (c *Client) CloseSandbox(ctx context.Context, id string) error {
	_, err := ask(ctx, c.console(), wire.CloseSandbox, id)
	return err
}

// AbandonSandbox is [Client.CloseSandbox] for a sandbox that no worker can reach any more. It records
// the sandbox as closed, with the evidence, and kills nothing. It is for operators.
func (c *Client) AbandonSandbox(ctx context.Context, id, evidence string) error {
	_, err := ask(ctx, c.console(), wire.AbandonSandbox, wire.AbandonInput{Sandbox: id, Evidence: evidence})
	return err
}

// SweepSandboxes kills the sandboxes that this deployment made and that no session has any more,
// or in a dry run only lists them. A kill that fails is reported in its [agent.Orphan].
func (c *Client) SweepSandboxes(ctx context.Context, dryRun bool) ([]agent.Orphan, error) {
	return ask(ctx, c.console(), wire.SweepSandboxes, wire.SweepInput{DryRun: dryRun})
}

// Hosts yields the hosts that have used the store.
func (c *Client) Hosts(ctx context.Context) iter.Seq2[agent.Host, error] {
	return list(ctx, c, wire.ListHosts)
}

// RetireHost declares a host gone for good, so that it can never act again, and returns the runs
// that were told so. They end with [agent.CodeHostLost]. It is safe to repeat.
func (c *Client) RetireHost(ctx context.Context, loss agent.HostLoss) (told []string, err error) {
	runs, err := ask(ctx, c.console(), wire.RetireHost, loss)
	if err != nil {
		return nil, err
	}
	// The store does not know a run that is waiting for the host to admit it.
	for status, failure := range c.List(ctx, Filter{State: agent.StateWaitingForHost}) {
		err = errors.Join(err, failure)
		if status.Host == loss.Host && !slices.Contains(runs, status.RunID) {
			runs = append(runs, status.RunID)
		}
	}
	for _, id := range runs {
		if failure := c.temporal.SignalWorkflow(ctx, id, "", wire.SignalHostLost, loss); failure == nil {
			told = append(told, id)
		} else if !notFound(failure) {
			err = errors.Join(err, fmt.Errorf("tell run %s: %w", id, failure))
		}
	}
	return told, err
}

// Collect deletes the records, files and checkpoints of old runs, but nothing that a live run or
// an open effect needs. A host that does not answer is skipped, and cleaned the next time.
func (c *Client) Collect(ctx context.Context, what agent.Collection) (total agent.Collected, err error) {
	if what.OlderThan < 0 {
		return total, agent.Errorf(agent.CodeInvalidRequest, "the age of runs to collect cannot be negative")
	}
	input := wire.CollectInput{
		Before:   time.Now().Add(-time.Duration(what.OlderThan)),
		Sessions: what.Sessions,
		DryRun:   what.DryRun,
	}
	if total, err = ask(ctx, c.console(), wire.CollectRecords, input); err != nil {
		return total, err
	}
	for host, err := range c.Hosts(ctx) {
		if err != nil {
			return total, err
		}
		input.Host = host.ID
		if host.Retired != nil {
			continue
		}
		files, err := ask(ctx, c.console(), wire.CollectFiles, input)
		if err != nil {
			total.Skipped = append(total.Skipped, fmt.Sprintf("host %s: %v", host.ID, err))
		}
		total.Paths = total.Paths + files.Paths
		total.Bytes = total.Bytes + files.Bytes
	}
	return total, nil
}

func list[T any](ctx context.Context, c *Client, op wire.ConsoleOp[string, wire.Page[T]]) iter.Seq2[T, error] {
	return pages(ctx, c, op, func(after string) string { return after })
}

func pages[In, T any](ctx context.Context, c *Client, op wire.ConsoleOp[In, wire.Page[T]], input func(after string) In) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		console := c.console()
		eachItem(func(after string) (wire.Page[T], error) { return ask(ctx, console, op, input(after)) })(yield)
	}
}

// eachItem yields the items of a list, and fetches each page when it is needed.
func eachItem[T any](fetch func(after string) (wire.Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for after := ""; ; {
			page, err := fetch(after)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			after = page.Next
			if after == "" {
				return
			}
		}
	}
}
