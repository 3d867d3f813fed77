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
	err := json.NewDecoder(r.open(ctx, wire.ReadRequest, strconv.Itoa(turn))).Decode(&inspection)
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
	info, err := r.describe(ctx)
	if err != nil {
		return nil, err
	}
	scope := r.client.lastKnown(info).Scope
	scope.Session = ""

	return r.client.on(info.GetTaskQueue()).Start(ctx, options.ID, agent.Request{
		Replay:       &agent.Replay{RunID: r.id, FromTurn: options.FromTurn},
		Model:        options.Model,
		Instructions: options.Instructions,
		Scope:        scope,
	})
}

// ForkSessionAt is [Client.ForkSession] for the conversation as it was before a turn. The fork's model
// is told of the effects that stand from after that point.
func (c *Client) ForkSessionAt(ctx context.Context, from, to agent.Scope, at agent.ForkPoint) error {
	sessions := wire.ForkInput{From: c.scoped(from), To: c.scoped(to)}
	_, err := ask(ctx, c.console(), wire.ForkSessionAt, wire.ForkAtInput{ForkInput: sessions, At: at})
	return err
}
