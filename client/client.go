// Package client starts, follows and decides on runs. It needs only a Temporal connection, or the URL
// of a worker's HTTP API.
//
// A refusal, whether of a request or of a decision, is an [*agent.Error].
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

const maxIDBytes = 200

// Client is safe for concurrent use.
type Client struct {
	via      transport
	temporal temporalclient.Client
	queue    string
	// standsInFor is the queue of the run in question, if that has no worker and this one is tried.
	standsInFor string
	// standIn, if set, is the client to try once this one's queue turns out to have no worker.
	standIn *Client
	// tenant is nil for a client that may see every run.
	tenant *string
	// converter reads memos, which the connection does not decode by itself.
	converter converter.DataConverter
	livePause time.Duration
}

// Option changes a [Client].
type Option func(*Client)

// WithTaskQueue names the queue that the workers serve, if it is not "reckon".
func WithTaskQueue(queue string) Option {
	return func(c *Client) { c.queue = cmp.Or(queue, agent.DefaultTaskQueue) }
}

// WithTenant binds a client to one tenant. Its runs get that tenant, and every method treats
// another tenant's run as one that does not exist.
func WithTenant(tenant string) Option { return func(c *Client) { c.tenant = &tenant } }

// WithDataConverter must repeat the connection's data converter, if it has one of its own.
func WithDataConverter(dc converter.DataConverter) Option {
	return func(c *Client) { c.converter = dc }
}

// WithLivePause sets how long live text is saved up for one event of [Run.Watch]. The default is a second,
// since each costs two of the actions that Temporal Cloud bills. A reply's first text comes at once.
func WithLivePause(pause time.Duration) Option { return func(c *Client) { c.livePause = pause } }

// WithURL makes the client use a worker's HTTP API, with a token unless that is empty. The token's name is
// then who decides, whatever a decision says. The connection may be nil, unless the client is to
// rewind, or to look after sessions, sandboxes, hosts or storage.
func WithURL(url, token string) Option {
	return func(c *Client) { c.via = viaHTTP{base: strings.TrimSuffix(url, "/"), token: token} }
}

// New returns a client on a connection, which the caller closes.
func New(temporal temporalclient.Client, options ...Option) *Client {
	c := &Client{via: viaTemporal{}, temporal: temporal, queue: agent.DefaultTaskQueue, converter: converter.GetDefaultDataConverter(), livePause: time.Second}
	for _, option := range options {
		option(c)
	}
	return c
}

// Get returns a handle on a run, without looking whether there is one.
func (c *Client) Get(id string) *Run { return &Run{client: c, id: id} }

// Start starts a run, and is safe to repeat: the same request under the same id attaches to the
// run, even after it has ended, and another one fails with [agent.CodeIDConflict]. An empty id
// means a new, random one.
func (c *Client) Start(ctx context.Context, id string, request agent.Request) (*Run, error) {
	request, err := c.admit(request)
	if err != nil {
		return nil, err
	}
	if id == "" {
		id = "run-" + strings.ToLower(rand.Text()[:12])
	}
	if len(id) > maxIDBytes || text.Line(id, maxIDBytes) != id || !isASCII(id) {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "a run's id is one line of at most %d printable ASCII characters", maxIDBytes)
	}
	if id == "." || id == ".." {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "a run's id cannot be %q, which no URL can name", id)
	}
	if err := c.via.start(ctx, c, id, request); err != nil {
		return nil, err
	}
	return c.Get(id), nil
}

func (viaTemporal) start(ctx context.Context, c *Client, id string, request agent.Request) error {
	_, err := c.temporal.ExecuteWorkflow(ctx, temporalclient.StartWorkflowOptions{
		ID:                                       id,
		TaskQueue:                                c.queue,
		WorkflowTaskTimeout:                      wire.TaskTimeout,
		StaticSummary:                            wire.MarkdownText(request.Prompt, 200),
		Memo:                                     map[string]any{wire.MemoScope: request.Scope},
		Priority:                                 temporal.Priority{FairnessKey: text.Head(request.Scope.Tenant, 64)},
		WorkflowIDReusePolicy:                    enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}, agent.WorkflowType, wire.Payload(request))
	if taken, ok := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); ok {
		return c.compare(ctx, id, taken.RunId, request)
	}
	return err
}

// isASCII reports whether Temporal's SDK can send an id, which it puts in a header.
func isASCII(id string) bool {
	return !strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' })
}

// admit gives a request the client's tenant, and checks it as a worker would.
func (c *Client) admit(request agent.Request) (agent.Request, error) {
	if c.tenant != nil {
		if request.Scope.Tenant != "" && request.Scope.Tenant != *c.tenant {
			return request, agent.Errorf(agent.CodeUnauthorized, "the client is bound to tenant %q", *c.tenant)
		}
		request.Scope.Tenant = *c.tenant
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return request, agent.Errorf(agent.CodeInvalidRequest, "%v", err)
	}
	return agent.ParseRequest(encoded)
}

// compare reads the request that an execution began with, whoever started it.
func (c *Client) compare(ctx context.Context, id, execution string, request agent.Request) error {
	first, err := c.temporal.GetWorkflowHistory(ctx, id, execution, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT).Next()
	if err != nil {
		return err
	}
	var (
		started = first.GetWorkflowExecutionStartedEventAttributes()
		earlier agent.Request
		carried struct {
			RequestDigest string `json:"request_digest"`
		}
	)
	if started.GetWorkflowType().GetName() == agent.WorkflowType && c.converter.FromPayloads(started.GetInput(), &earlier, &carried) == nil {
		if digest := wire.RequestDigest(request); digest == carried.RequestDigest || digest == wire.RequestDigest(earlier) {
			return nil
		}
	}
	return agent.Errorf(agent.CodeIDConflict, "the id %s was used for a different request; choose another", id)
}
