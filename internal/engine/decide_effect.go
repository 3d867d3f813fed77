package engine

import (
	"context"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// reconcile closes an open effect with a person's verdict.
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
			return nil // an earlier try of this activity committed it
		case !e.Open():
			run, _ := tx.Run(e.RunKey)
			d.out.Wake = runIDs(tx.Heirs(run)) // one that was reset may wait for what has been decided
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
		if d.out.Wake = runIDs(tx.Heirs(run)); e.Call.Kind == wire.KindSandbox {
			d.out.Wake = append(d.out.Wake, wire.TendInput{Session: e.Session, Store: d.Store.ID}.OwnerID())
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

func runIDs(runs []store.Run) []string {
	ids := make([]string, len(runs))
	for i, run := range runs {
		ids[i] = run.ID
	}
	return ids
}
