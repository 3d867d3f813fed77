package client

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Inspect returns the request that the run's model got in a turn, counted from 1. The request is made
// again and not stored, so check [agent.Inspection.Exact].
func (r *Run) Inspect(ctx context.Context, turn int) (agent.Inspection, error) {
	var inspection agent.Inspection
	encoded, err := r.client.via.read(ctx, r, wire.ReadRequest, strconv.Itoa(turn))
	if err == nil {
		err = json.Unmarshal(encoded, &inspection)
	}
	return inspection, err
}

// ReplayOptions say how a replay differs from the past run. The zero value changes nothing.
type ReplayOptions struct {
	// ID is the replay's own, as for [Client.Start]. Empty means a new, random one.
	ID string
	// FromTurn is the first turn to take again. Zero means 1.
	FromTurn int
	// Model names another profile, and Instructions replace the run's.
	Model        string
	Instructions string
}

// Replay starts a run that takes this one again on its recorded results, on this one's task queue and at
// its tenant's cost. No tool runs. See [agent.Replay], with which [Client.Start] does the same.
func (r *Run) Replay(ctx context.Context, options ReplayOptions) (*Run, error) {
	scope, home, err := r.client.via.replay(ctx, r)
	if err != nil {
		return nil, err
	}
	scope.Session = ""

	return home.Start(ctx, options.ID, agent.Request{
		Replay:       &agent.Replay{RunID: r.id, FromTurn: options.FromTurn},
		Model:        options.Model,
		Instructions: options.Instructions,
		Scope:        scope,
	})
}

// replay returns a run's scope, and the client that reaches its store.
func (viaTemporal) replay(ctx context.Context, r *Run) (agent.Scope, *Client, error) {
	info, err := r.describe(ctx)
	if err != nil {
		return agent.Scope{}, nil, err
	}
	return r.client.lastKnown(info).Scope, r.client.on(info.GetTaskQueue()), nil
}

// ForkSessionAt is [Client.ForkSession] for the conversation as it was before a turn. The fork's model
// is told of the effects that stand from after that point.
func (c *Client) ForkSessionAt(ctx context.Context, from, to agent.Scope, at agent.ForkPoint) error {
	sessions := wire.ForkInput{From: c.scoped(from), To: c.scoped(to)}
	_, err := ask(ctx, c.console(), wire.ForkSessionAt, wire.ForkAtInput{ForkInput: sessions, At: at})
	return err
}
