package admin

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// unusedIDLife is how long gc spares an id that has been reserved for a run, whatever it is asked.
const unusedIDLife = 24 * time.Hour

// RouteMessage says which run has a message already, or else where it must go.
func (a *Admin) RouteMessage(ctx context.Context, c Caller, in wire.RouteInput) (wire.Route, error) {
	in.Scope = a.Config.ScopeOf(in.Agent, in.Scope)
	session, err := c.sessionID(in.Scope)
	if err != nil {
		return wire.Route{}, err
	}
	var spent string
	for {
		var found routing
		err := a.Store.Write(ctx, func(tx *store.Tx) (err error) {
			found, err = route(tx, session, in, spent)
			return err
		})
		if err != nil {
			return wire.Route{}, err
		}
		// The store does not hear of a run that is terminated, or that preflight refuses.
		var outdated bool
		switch {
		case found.holder != nil:
			outdated, err = a.Runs.EvictClosed(ctx, *found.holder)
		case found.reservedBefore:
			spent = found.route.Next
			outdated, err = a.Cluster.HasClosed(ctx, spent)
		}
		if err != nil || !outdated {
			return found.route, err
		}
	}
}

// routing is a route, and what Temporal must confirm of it.
type routing struct {
	route          wire.Route
	holder         *store.Run
	reservedBefore bool
}

// route goes by the store alone. spent is an id that is known to be of no more use.
func route(tx *store.Tx, id string, in wire.RouteInput, spent string) (routing, error) {
	tx.Lock(id)
	if earlier, taken := tx.FindKeyedMessage(id, in.Key); taken {
		if earlier.PromptDigest != in.PromptDigest {
			return routing{}, run.KeyConflict(in.Key, earlier)
		}
		return routing{route: wire.Route{Delivered: earlier.RunID}}, nil
	}
	session, _ := tx.FindSession(id)
	holder, held := tx.FindRun(session.Owner)
	held = held && holder.Live()
	switch {
	case held && run.IsHold(holder.ID):
		return routing{holder: &holder}, nil
	case in.Imports && (held || session.Head != ""):
		return routing{}, run.ErrHasHistory
	case held:
		return routing{route: wire.Route{Live: holder.ID}, holder: &holder}, nil
	}
	if next := tx.NextRunID(id); next != "" && next != spent {
		return routing{route: wire.Route{Next: next}, reservedBefore: true}, nil
	}
	next := "run-" + strings.ToLower(rand.Text()[:12])
	tx.ReserveRunID(id, next)
	return routing{route: wire.Route{Next: next}}, nil
}

// collectReservations deletes the ids that were reserved for runs which never began.
func (a *Admin) collectReservations(ctx context.Context) error {
	return a.Store.Write(ctx, func(tx *store.Tx) error {
		tx.DeleteReservations(time.Now().Add(-unusedIDLife))
		return nil
	})
}

// heldLines shows the messages that wait for a run's model, as the end of its transcript. They take
// their lasting place after the results of the calls under way.
func heldLines(tx *store.Tx, record store.Run) []byte {
	var lines []byte
	for _, held := range tx.Held(record.Key) {
		message := agent.Message{RunID: record.ID, Turn: run.ReadingTurn(record), Time: held.Received, Role: "user", Text: held.Text}
		lines = append(lines, plainjson.Must(message)...)
		lines = append(lines, '\n')
	}
	return lines
}
