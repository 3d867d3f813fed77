package client

import (
	"context"
	"encoding/json"
	"errors"
	"iter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// transport is how a client reaches runs: through Temporal, or through a worker's HTTP API. What is
// not here needs Temporal.
type transport interface {
	start(ctx context.Context, c *Client, id string, request agent.Request) error
	send(ctx context.Context, c *Client, request agent.Request) (*Run, error)
	list(ctx context.Context, c *Client, filter Filter) iter.Seq2[agent.Status, error]
	listPage(ctx context.Context, c *Client, filter Filter, paging wire.Paging) (wire.Page[agent.Status], error)
	pending(ctx context.Context, c *Client, tenant string) iter.Seq2[agent.Pending, error]
	effects(ctx context.Context, c *Client, filter agent.EffectFilter) iter.Seq2[agent.Effect, error]
	usage(ctx context.Context, c *Client, filter agent.UsageFilter) iter.Seq2[agent.TenantUsage, error]
	erase(ctx context.Context, c *Client, what agent.Erasure) (agent.Erased, error)

	status(ctx context.Context, r *Run) (agent.Status, error)
	wait(ctx context.Context, r *Run) (agent.Result, error)
	watch(ctx context.Context, r *Run, cursor wire.Cursor, yield func(agent.Event, error) bool) error
	cancel(ctx context.Context, r *Run) error
	decide(ctx context.Context, r *Run, name string, payload json.RawMessage) error
	replay(ctx context.Context, r *Run) (agent.Scope, *Client, error)
	report(ctx context.Context, r *Run) (agent.Report, error)
	transcript(ctx context.Context, r *Run) iter.Seq2[agent.Message, error]
	// read takes one of the operations that give bytes.
	read(ctx context.Context, r *Run, op wire.ConsoleOp[wire.ReadInput, wire.Chunk], name string) ([]byte, error)
}

// viaTemporal reaches the store through the console.
type viaTemporal struct{}

var errNoTemporal = errors.New("the HTTP API does not offer this; it needs a connection to Temporal")
