// Package decide commits people's decisions: approvals, answers, verdicts on unknown outcomes, and the
// loss of a host. A signal, an update and a decision on a run that has closed all come this way.
package decide

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/dispatch"
	"github.com/reckon/reckon/internal/core/host"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/sandbox"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// authorizerPatience bounds the wait for the worker's authorizer, which holds up the run's end.
const authorizerPatience = 30 * time.Second

// errNothingKnown has the code that makes a run look at the store again, and so find its gap.
var errNothingKnown = agent.Errorf(agent.CodeNotPending, "%s", store.ErrBehind.Reason)

// Authorizer is the worker's say on a decision. Nil allows all.
type Authorizer func(context.Context, agent.Decision) error

// Check asks it. Any error of its is a refusal, and so is a panic.
func (a Authorizer) Check(ctx context.Context, about agent.Decision) error {
	if a == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, authorizerPatience)
	defer cancel()
	_, err := effect.Guard(ctx, func(ctx context.Context) (wire.None, error) { return wire.None{}, a(ctx, about) })
	if err != nil {
		return agent.Errorf(agent.CodeUnauthorized, "%v", err)
	}
	return nil
}

// Desk takes the decisions that reach one worker.
type Desk struct {
	Store      *store.Store
	Journal    *effect.Journal
	Runs       *run.Keeper
	Dispatcher *dispatch.Dispatcher
	Sandboxes  *sandbox.Manager
	Authorizer Authorizer
	Cluster    task.Cluster
	Secrets    *config.Secrets
	Metrics    *telemetry.Metrics
}

// decision is a person's decision on its way to the store.
type decision struct {
	desk *Desk
	in   wire.DecideInput
	out  wire.DecideOutput
	// token is the same for every retry of the activity that commits it.
	token string
	// sender is the identity of a signal that names nobody.
	sender string
	// addressee is the run that it was sent to, and metadata that run's.
	addressee store.Run
	metadata  map[string]string
}

var handlers = map[string]func(*decision, context.Context) error{
	wire.SignalReconcile: (*decision).reconcile,
	wire.SignalApprove:   (*decision).approve,
	wire.SignalAnswer:    (*decision).answer,
	wire.SignalComplete:  (*decision).complete,
	wire.SignalHostLost:  (*decision).loseHost,
}

// Decide commits a person's decision. One that is refused changes nothing.
func (desk *Desk) Decide(ctx context.Context, t task.Task, in wire.DecideInput) (wire.DecideOutput, error) {
	d := &decision{desk: desk, in: in, token: t.Token}
	err := d.address(ctx, t)
	if err == nil {
		err = d.identifySender(ctx, t)
	}
	if err == nil {
		err = handlers[in.Signal](d, ctx)
	}
	if err == nil && d.out.Elsewhere == "" {
		err = d.readRecord(ctx)
	}
	if refusal, refused := errors.AsType[*agent.Error](err); refused {
		ack := agent.Ack{Code: refusal.Code, Reason: text.Clip(desk.Secrets.Redact(refusal.Reason), 1<<10)}
		return wire.DecideOutput{ID: text.Line(d.out.ID, 200), Wake: d.out.Wake, Ack: ack}, nil
	}
	d.out.Ack.Accepted = d.out.Elsewhere == ""
	return d.out, err
}

func (d *decision) identifySender(ctx context.Context, t task.Task) (err error) {
	var named struct{ By string }
	if d.in.SignalNumber == 0 || json.Unmarshal(d.in.Payload, &named) != nil || named.By != "" {
		return nil
	}
	d.sender, err = d.desk.Cluster.SignalSender(ctx, t, d.in.Signal, d.in.SignalNumber)
	return err
}

func (d *decision) readRecord(ctx context.Context) error {
	return d.desk.Store.Read(ctx, func(tx *store.Tx) error {
		if record, found := tx.FindDecision(d.out.ID); found {
			d.out.Decided = &record
		}
		return nil
	})
}

// address finds the run that the decision was sent to.
func (d *decision) address(ctx context.Context, t task.Task) error {
	if err := d.desk.Runs.CheckStore(d.in.Ref.Store); err != nil {
		return err
	}
	err := d.desk.Store.Read(ctx, func(tx *store.Tx) error {
		if tx.Lacks(d.in.Ref.Key, t.Position.Marks()...) {
			return errNothingKnown
		}
		var found bool
		d.addressee, found = tx.FindRun(d.in.Ref.Key)
		if !found {
			d.addressee, found = tx.FindLatestRun(text.Printable(d.in.RunID))
		}
		if !found {
			return agent.Errorf(agent.CodeNotPending, "the store has no such run, so nothing of it is pending")
		}
		if len(d.in.Waiting) == 0 { // the workflow has closed, or has yet to hear what the store knows
			d.in.Waiting = undecided(tx, d.addressee)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// What a store that is behind shows as pending may have been decided, and done, long ago.
	found, err := d.desk.Journal.Compare(ctx, d.addressee.Session)
	if err != nil {
		return err
	}
	if len(found.Forgotten) > 0 && d.in.Ref.Key != "" {
		return errNothingKnown
	}
	r, err := d.desk.Runs.Load(ctx, t, wire.Ref{Key: d.addressee.Key})
	if err != nil {
		return err
	}
	d.metadata = r.Plan.Request.Metadata
	return nil
}

func undecided(tx *store.Tx, record store.Run) (ids []string) {
	for _, open := range tx.OpenEffectsUnder(record.Session) {
		if open.State != store.Claimed || !record.Live() {
			ids = append(ids, open.ID)
		}
	}
	if record.Live() {
		for _, q := range tx.Unanswered(record.Key) {
			ids = append(ids, q.Pending.ID)
		}
	}
	return ids
}

// wholeID returns the id that a short one stands for, and any other as it is.
func (d *decision) wholeID(id string) string {
	for _, waiting := range d.in.Waiting {
		if wire.ShortID(waiting) == id {
			return waiting
		}
	}
	return id
}

// read decodes the payload. It fills in who has sent it, and the id where only one thing waits.
func read[T any](d *decision, payload *T, id, by *string) error {
	if err := wire.Decode(d.in.Payload, payload); err != nil {
		return agent.Errorf(agent.CodeMalformed, "%v", err)
	}
	if *id == "" && len(d.in.Waiting) != 1 {
		return agent.Errorf(agent.CodeNotPending, "the decision names no id, and %d things are pending", len(d.in.Waiting))
	}
	if *id == "" {
		*id = d.in.Waiting[0]
	}
	*id = d.wholeID(*id)
	*by = cmp.Or(*by, d.sender)
	d.out.ID = *id
	return nil
}

// reaches reports whether a decision sent to the addressee may settle something of a run's: its
// own, its session's or a descendant's.
func (d *decision) reaches(tx *store.Tx, key string) bool {
	return slices.ContainsFunc(tx.WithAncestors(tx.Run(key)), func(above store.Run) bool { return above.Session == d.addressee.Session })
}

func (d *decision) authorize(ctx context.Context, about agent.Decision) error {
	about.RunID = d.addressee.ID
	about.Scope = d.addressee.Scope
	about.Metadata = maps.Clone(d.metadata)
	return d.desk.Authorizer.Check(ctx, about)
}

func (d *decision) redact(s string) string { return d.desk.Secrets.Redact(s) }

func notPending(id, what string) error {
	return agent.Errorf(agent.CodeNotPending, "%q is not %s that this run waits for", id, what)
}

func (d *decision) loseHost(ctx context.Context) error {
	var loss agent.HostLoss
	if err := read(d, &loss, &loss.Host, &loss.By); err != nil {
		return err
	}
	if loss.Host != d.addressee.Host {
		return agent.Errorf(agent.CodeNotPending, "the run's workspace is not on host %q", loss.Host)
	}
	if err := d.authorize(ctx, agent.Decision{HostLoss: &loss}); err != nil {
		return err
	}
	return host.Retire(ctx, d.desk.Store, loss)
}
