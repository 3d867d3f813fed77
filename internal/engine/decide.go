package engine

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// authorizerPatience bounds the wait for the worker's authorizer, which holds up the run's end.
const authorizerPatience = 30 * time.Second

// errNothingKnown has the code that makes a run look at the store again, and so find its gap.
var errNothingKnown = agent.Errorf(agent.CodeNotPending, "%s", store.ErrBehind.Reason)

// decision is a person's decision on its way to the store.
type decision struct {
	*run
	wire.DecideInput
	addressee store.Run // the run that it was sent to
	out       wire.DecideOutput
}

// Decide commits a person's decision. One that is refused changes nothing.
func (e *Engine) Decide(ctx context.Context, task Task, in wire.DecideInput) (wire.DecideOutput, error) {
	d := &decision{DecideInput: in}
	err := d.address(ctx, e, task)
	if err == nil {
		err = map[string]func(context.Context) error{
			wire.SignalReconcile: d.reconcile, wire.SignalApprove: d.approve, wire.SignalAnswer: d.answer, wire.SignalHostLost: d.loseHost,
		}[in.Signal](ctx)
	}
	if refusal, refused := errors.AsType[*agent.Error](err); refused {
		return wire.DecideOutput{
			ID: text.Line(d.out.ID, 200), Wake: d.out.Wake,
			Ack: agent.Ack{Code: refusal.Code, Reason: text.Clip(e.Redact(refusal.Reason), 1<<10)},
		}, nil
	}
	d.out.Ack.Accepted = d.out.Elsewhere == ""
	return d.out, err
}

func (d *decision) address(ctx context.Context, e *Engine, task Task) error {
	if err := e.serves(d.Ref.Store); err != nil {
		return err
	}
	err := e.Store.Read(ctx, func(tx *store.Tx) error {
		if tx.Lacks(d.Ref.Key, task.Position.Marks()...) {
			return errNothingKnown
		}
		var found bool
		if d.addressee, found = tx.Run(d.Ref.Key); !found {
			d.addressee, found = tx.LatestRun(text.Printable(d.RunID))
		}
		if !found {
			return agent.Errorf(agent.CodeNotPending, "the store has no such run, so nothing of it is pending")
		}
		if len(d.Waiting) == 0 { // the workflow has closed, or has yet to hear what the store knows
			d.Waiting = undecided(tx, d.addressee)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// What a store that is behind shows as pending may have been decided, and done, long ago.
	found, err := e.journal.Compare(ctx, d.addressee.Session)
	if err != nil {
		return err
	}
	if len(found.Forgotten) > 0 && d.Ref.Key != "" {
		return errNothingKnown
	}
	d.run, err = e.resume(ctx, task, wire.Ref{Key: d.addressee.Key})
	return err
}

func undecided(tx *store.Tx, run store.Run) (ids []string) {
	for _, open := range tx.OpenEffectsUnder(run.Session) {
		if open.State == store.InDoubt || !run.Live() {
			ids = append(ids, open.ID)
		}
	}
	if run.Live() {
		for _, q := range tx.Unanswered(run.Key) {
			ids = append(ids, q.Pending.ID)
		}
	}
	return ids
}

// read decodes the payload, and fills in the id where only one thing waits.
func read[T any](d *decision, payload *T, id *string) error {
	if err := wire.Decode(d.Payload, payload); err != nil {
		return agent.Errorf(agent.CodeMalformed, "%v", err)
	}
	if *id == "" && len(d.Waiting) != 1 {
		return agent.Errorf(agent.CodeNotPending, "the decision names no id, and %d things are pending", len(d.Waiting))
	}
	if *id == "" {
		*id = d.Waiting[0]
	}
	d.out.ID = *id
	return nil
}

// reaches reports whether a decision sent to the addressee may settle something of this run's:
// its own, its session's or a descendant's.
func (d *decision) reaches(tx *store.Tx, key string) bool {
	for run, found := tx.Run(key); found; run, found = tx.Run(run.Parent) {
		if run.Session == d.addressee.Session {
			return true
		}
	}
	return false
}

// authorize asks the worker's authorizer. Any error of its is a refusal, and so is a panic.
func (d *decision) authorize(ctx context.Context, about agent.Decision) error {
	if d.Authorize == nil {
		return nil
	}
	about.RunID, about.Scope, about.Metadata = d.addressee.ID, d.addressee.Scope, maps.Clone(d.plan.Request.Metadata)
	ctx, cancel := context.WithTimeout(ctx, authorizerPatience)
	defer cancel()
	if _, err := effect.Guard(ctx, func(ctx context.Context) (wire.None, error) { return wire.None{}, d.Authorize(ctx, about) }); err != nil {
		return agent.Errorf(agent.CodeUnauthorized, "%v", err)
	}
	return nil
}

func notPending(id, what string) error {
	return agent.Errorf(agent.CodeNotPending, "%q is not %s that this run waits for", id, what)
}
