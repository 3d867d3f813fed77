package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	temporalclient "go.temporal.io/sdk/client"

	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// ErrNoWorker means that something needs a worker, and none serves the task queue: the run's own for
// what concerns one run, and otherwise the client's. The error's text says whether the request may
// still take effect. Repeating a decision is safe, and so is repeating a message that has a key.
var ErrNoWorker = errors.New("no worker serves the task queue")

// console is the client's end of the workflow through which it reaches the store. All pages of
// one watch or read go through one workflow.
type console struct {
	client *Client
	id     string
	// withdrawn is set once a request has been taken back for want of a worker.
	withdrawn *atomic.Bool
}

func (c *Client) console() console {
	return console{client: c, id: wire.ConsolePrefix + strings.ToLower(rand.Text()[:16]), withdrawn: new(atomic.Bool)}
}

// current returns the console that requests go to now.
func (c console) current() console {
	if c.withdrawn.Load() && c.client.standIn != nil {
		c.client = c.client.standIn
	}
	return c
}

func ask[In, Out any](ctx context.Context, c console, op wire.ConsoleOp[In, Out], in In) (Out, error) {
	c = c.current()
	if c.client.temporal == nil {
		return *new(Out), errNoTemporal
	}
	if out, served, err := askDirectly(ctx, c.client, op, in); served {
		return out, err
	}
	var response wire.Response[Out]
	handle, err := c.submit(ctx, temporalclient.UpdateWorkflowOptions{
		UpdateID:     rand.Text(),
		UpdateName:   string(op),
		WaitForStage: temporalclient.WorkflowUpdateStageAccepted,
		Args:         []any{wire.Inquiry[In]{Caller: wire.Caller{Tenant: c.client.tenant}, Input: in}},
	})
	if err != nil && c.current().client != c.client {
		return ask(ctx, c, op, in)
	}
	if err == nil {
		err = c.await(ctx, string(op), func(ctx context.Context) error { return handle.Get(ctx, &response) })
	}
	switch {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case response.Refusal != nil && response.Refusal.Code == agent.CodeNotFound && c.client.standsInFor != "":
		// That this store lacks it does not show that the run's own does.
		err = fmt.Errorf("%w; the workers on %q say: %w", noWorker(c.client.standsInFor), c.client.queue, response.Refusal)
	case response.Refusal != nil:
		err = response.Refusal
	}
	return response.Output, err
}

// askDirectly serves a client inside a worker, which has the store at hand.
func askDirectly[In, Out any](ctx context.Context, c *Client, op wire.ConsoleOp[In, Out], in In) (out Out, served bool, err error) {
	shortcut, inWorker := c.temporal.(wire.Shortcut)
	if !inWorker {
		return out, false, nil
	}
	response, served, err := shortcut.Serve(ctx, string(op), wire.Inquiry[json.RawMessage]{Caller: wire.Caller{Tenant: c.tenant}, Input: plainjson.Must(in)})
	switch {
	case !served || err != nil:
		return out, served, err
	case response.Refusal != nil:
		return out, true, response.Refusal
	}
	return out, true, json.Unmarshal(response.Output, &out)
}

// await waits for the answer to an update that a worker has accepted.
func (c console) await(ctx context.Context, op string, get func(context.Context) error) error {
	if op == string(wire.ReadEvents) { // a watch waits out a worker that is away
		return get(ctx)
	}
	return c.client.whileServed(ctx, func(context.Context) bool { return false }, get)
}

// submit returns once a worker has accepted an update. It waits as long as there is one to do so.
func (c console) submit(ctx context.Context, update temporalclient.UpdateWorkflowOptions) (temporalclient.WorkflowUpdateHandle, error) {
	start := temporalclient.StartWorkflowOptions{
		ID:                       c.id,
		TaskQueue:                c.client.queue,
		StaticSummary:            update.UpdateName,
		WorkflowTaskTimeout:      wire.TaskTimeout,
		Priority:                 temporal.Priority{PriorityKey: wire.UrgentPriority},
		WorkflowExecutionTimeout: 2 * time.Hour,
		WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}
	missed := 0
	sent := time.Now()
	for {
		waiting, cancel := context.WithTimeout(ctx, queryPatience)
		handle, err := c.client.temporal.UpdateWithStartWorkflow(waiting, temporalclient.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: c.client.temporal.NewWithStartWorkflowOperation(start, wire.WorkflowConsole),
			UpdateOptions:          update,
		})
		cancel()
		_, slow := errors.AsType[*temporalclient.WorkflowUpdateServiceTimeoutOrCanceledError](err)
		switch {
		case err == nil || ctx.Err() != nil:
			return handle, err
		case slow:
			if err := c.endIfUnserved(ctx, time.Since(sent)); err != nil {
				return nil, err
			}
		case missed < 3: // the console may have been closing
			missed++
		default:
			return nil, err
		}
	}
}

// endIfUnserved returns [ErrNoWorker] if no worker polls. It then ends the console, or else the
// next worker would do what the caller is now told was not done.
func (c console) endIfUnserved(ctx context.Context, waited time.Duration) error {
	served, err := c.client.polledWithin(ctx, allowedSilence(waited))
	if err != nil || served {
		return err
	}
	unserved := noWorker(c.client.queue)
	err = c.client.temporal.TerminateWorkflow(ctx, c.id, "", ErrNoWorker.Error())
	if err != nil && !notFound(err) {
		return fmt.Errorf("%w; the request could not be withdrawn, so that worker may still carry it out: %w", unserved, err)
	}
	c.withdrawn.Store(true)
	return unserved
}

// locate returns a console that reaches the run's store, and the name that tells the run from others
// that have had its id. One that Temporal has forgotten may still be in the store of the client's
// queue, which checks the tenant for itself.
func (r *Run) locate(ctx context.Context) (console, wire.RunName, error) {
	if _, inWorker := r.client.temporal.(wire.Shortcut); inWorker {
		return r.client.console(), wire.RunName{ID: r.id}, nil
	}
	info, err := r.describe(ctx)
	if refusedAs(err, agent.CodeNotFound) {
		return r.client.console(), wire.RunName{ID: r.id}, nil
	}
	if err != nil {
		return console{}, wire.RunName{}, err
	}
	return r.client.serving(ctx, info).console(), wire.RunName{ID: r.id, First: info.GetFirstRunId()}, nil
}
