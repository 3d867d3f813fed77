package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/effect"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// decision is a person's decision on its way to the store.
type decision struct {
	*run
	wire.Deciding
	addressee store.Run // the run that it was sent to
	out       wire.Decided
}

// Decide commits a person's decision. One that is refused changes nothing.
func (e *Engine) Decide(ctx context.Context, task Task, in wire.Deciding) (wire.Decided, error) {
	d := &decision{Deciding: in}
	err := d.address(ctx, e, task)
	if err == nil {
		err = map[string]func(context.Context) error{
			wire.SignalReconcile: d.reconcile, wire.SignalApprove: d.approve, wire.SignalAnswer: d.answer, wire.SignalHostLost: d.loseHost,
		}[in.Signal](ctx)
	}
	if refusal, refused := errors.AsType[*agent.Error](err); refused {
		return wire.Decided{ID: text.Line(d.out.ID, 200), Ack: agent.Ack{Code: refusal.Code, Reason: text.Clip(e.Redact(refusal.Reason), 1<<10)}}, nil
	}
	d.out.Ack.Accepted = d.out.Elsewhere == ""
	return d.out, err
}

func (d *decision) address(ctx context.Context, e *Engine, task Task) error {
	if err := e.serves(d.Ref.Store); err != nil {
		return err
	}
	err := e.Store.Read(ctx, func(tx *store.Tx) error {
		var found bool
		if d.addressee, found = tx.Run(d.Ref.Key); !found {
			d.addressee, found = tx.LatestRun(text.Printable(d.RunID))
		}
		if !found {
			return agent.Errorf(agent.CodeNotPending, "the store has no such run, so nothing of it is pending")
		}
		return nil
	})
	if err == nil {
		d.run, err = e.resume(ctx, task, wire.Ref{Key: d.addressee.Key})
	}
	return err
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

func (d *decision) authorize(ctx context.Context, about agent.Decision) error {
	if d.Authorize == nil {
		return nil
	}
	about.RunID, about.Scope, about.Metadata = d.addressee.ID, d.addressee.Scope, d.plan.Request.Metadata
	if _, err := effect.Guard(ctx, func(ctx context.Context) (wire.None, error) { return wire.None{}, d.Authorize(ctx, about) }); err != nil {
		return agent.Errorf(agent.CodeUnauthorized, "%v", err)
	}
	return nil
}

func notPending(id, what string) error {
	return agent.Errorf(agent.CodeNotPending, "%q is not %s that this run waits for", id, what)
}

func (d *decision) reconcile(ctx context.Context) error {
	var r agent.Reconciliation
	if err := read(d, &r, &r.ID); err != nil {
		return err
	}
	r.Result, r.Evidence = d.Redact(r.Result), d.Redact(r.Evidence)
	// check runs twice: before the slow questions, and again with the commit.
	var e store.Effect
	check := func(tx *store.Tx) (err error) {
		var known bool
		switch e, known = tx.Effect(r.ID); {
		case !known || !d.reaches(tx, e.RunKey):
			return notPending(r.ID, "an unknown outcome")
		case e.Token == d.task.Token:
			return nil
		case !e.Open():
			return agent.Errorf(agent.CodeNotPending, "the outcome of %s has been settled already", r.ID)
		}
		if refusal := policy.MayReconcile(e.Pending(), r); refusal != nil {
			return refusal
		}
		return nil
	}
	if err := d.Store.Read(ctx, check); err != nil {
		return err
	}
	if e.Open() {
		if err := d.vet(ctx, e, r); err != nil || d.out.Elsewhere != "" {
			return err
		}
	}
	return d.Store.Write(ctx, func(tx *store.Tx) error {
		run, _ := tx.LockRun(e.RunKey)
		if err := check(tx); err != nil {
			return err
		}
		session, _ := tx.Session(e.Session)
		holder, _ := tx.Run(session.Owner)
		if d.out.Wake = []string{holder.ID}; e.Call.Kind == wire.KindSandbox {
			d.out.Wake = append(d.out.Wake, wire.SandboxOwnerID(e.Session))
		}
		if e.Open() {
			effect.Decide(tx, e, run, r, d.task.Token)
			tx.Emit(holder, agent.EventDecided, agent.EventData{ID: e.ID, By: r.By, Text: string(r.Verdict) + ": " + r.Evidence})
			d.Metrics.Recovered("person")
		}
		return nil
	})
}

// vet asks the authorizer, and refuses a verdict that the world can be seen to contradict.
func (d *decision) vet(ctx context.Context, e store.Effect, r agent.Reconciliation) (err error) {
	if r.Verdict == agent.VerdictApplied || r.Verdict == agent.VerdictNotApplied {
		if host, err := d.witness(ctx, e); err != nil || host != "" && !d.HostAway {
			d.out.Elsewhere = host
			return err
		}
		if alive, err := d.journal.Alive(ctx, e, d.probe(e, false)); err != nil {
			return err
		} else if alive {
			return agent.Errorf(agent.CodeOwnerAlive, "the action is still under way on host %s; stop it or let it finish, or abandon it", e.Host)
		}
	}
	if err := d.authorize(ctx, agent.Decision{Pending: *d.present(e), Reconciliation: &r}); err != nil {
		return err
	}
	if r.Verdict == agent.VerdictAdopt {
		return d.verifyAdoption(ctx, e, r.SandboxID)
	}
	return nil
}

func (d *decision) approve(ctx context.Context) error {
	var a agent.Approval
	if err := read(d, &a, &a.ID); err != nil {
		return err
	}
	var stated struct{ Approved *bool }
	if _ = json.Unmarshal(d.Payload, &stated); stated.Approved == nil {
		return agent.Errorf(agent.CodeMalformed, "approved must be true or false")
	}
	if !slices.Contains([]agent.Grant{"", agent.GrantPattern, agent.GrantAll}, a.Grant) {
		return agent.Errorf(agent.CodeMalformed, "grant is %q or %q, and not %q", agent.GrantPattern, agent.GrantAll, a.Grant)
	}
	return d.settleQuestion(ctx, agent.PendingApproval, a.Digest, agent.Decision{Approval: &a}, func(q *store.Question, run *store.Run) (by, what string) {
		q.Approval, what = &a, "denied"
		if a.Approved {
			what = "approved"
			if rule := map[agent.Grant]string{agent.GrantPattern: q.Pending.Pattern, agent.GrantAll: "*"}[a.Grant]; rule != "" {
				run.Granted = append(run.Granted, rule)
			}
		}
		return a.By, strings.TrimSuffix(what+": "+a.Message, ": ")
	})
}

func (d *decision) answer(ctx context.Context) error {
	var a agent.Answer
	if err := read(d, &a, &a.ID); err != nil {
		return err
	}
	if a.Text = d.Redact(a.Text); a.Text == "" {
		return agent.Errorf(agent.CodeMalformed, "the answer has no text")
	}
	return d.settleQuestion(ctx, agent.PendingQuestion, "", agent.Decision{Answer: &a}, func(q *store.Question, _ *store.Run) (by, what string) {
		q.Answer = &a
		return a.By, "answered: " + a.Text
	})
}

func (d *decision) settleQuestion(ctx context.Context, kind agent.PendingKind, digest string, about agent.Decision, settle func(*store.Question, *store.Run) (by, what string)) error {
	var q store.Question
	check := func(tx *store.Tx) error {
		var known bool
		q, known = tx.Question(d.out.ID)
		switch run, _ := tx.Run(q.RunKey); {
		case !known || q.Pending.Kind != kind || !d.reaches(tx, q.RunKey):
			return notPending(d.out.ID, "a pending "+string(kind))
		case q.Token == d.task.Token:
			return nil
		case !q.Decided.IsZero():
			return agent.Errorf(agent.CodeNotPending, "%s has been decided already", d.out.ID)
		case !run.Live() || run.Stopping:
			return agent.Errorf(agent.CodeRunClosed, "the run has ended")
		case cmp.Or(digest, q.Pending.Digest) != q.Pending.Digest:
			return agent.Errorf(agent.CodeStaleDigest, "the digest is not that of the pending %s; read the status again", kind)
		}
		return nil
	}
	if err := d.Store.Read(ctx, check); err != nil {
		return err
	}
	about.Pending = q.Pending
	if err := d.authorize(ctx, about); err != nil {
		return err
	}
	return d.Store.Write(ctx, func(tx *store.Tx) error {
		run, _ := tx.LockRun(q.RunKey)
		d.out.Wake = []string{run.ID}
		if err := check(tx); err != nil || !q.Decided.IsZero() {
			return err
		}
		by, what := settle(&q, &run)
		q.Decided, q.Token = time.Now(), d.task.Token
		tx.PutQuestion(q)
		tx.PutRun(run)
		tx.Emit(run, agent.EventDecided, agent.EventData{ID: q.Pending.ID, By: by, Text: d.Redact(what)})
		return nil
	})
}

func (d *decision) loseHost(ctx context.Context) error {
	var loss agent.HostLoss
	if err := read(d, &loss, &loss.Host); err != nil {
		return err
	}
	if loss.Host != d.addressee.Host {
		return agent.Errorf(agent.CodeNotPending, "the run's workspace is not on host %q", loss.Host)
	}
	if err := d.authorize(ctx, agent.Decision{HostLoss: &loss}); err != nil {
		return err
	}
	return d.retire(ctx, loss)
}

// retire fences a host for good.
func (e *Engine) retire(ctx context.Context, loss agent.HostLoss) error {
	if strings.TrimSpace(loss.Evidence) == "" {
		return agent.Errorf(agent.CodeMalformed, "evidence is empty; say how you know that the host is gone")
	}
	return e.Store.Write(ctx, func(tx *store.Tx) error {
		tx.UpdateHost(loss.Host, func(host *store.Host) { host.Lost = cmp.Or(host.Lost, &loss) })
		return nil
	})
}
