package decide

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
	var verdict agent.Reconciliation
	if err := read(d, &verdict, &verdict.ID, &verdict.By); err != nil {
		return err
	}
	verdict.Result = d.redact(verdict.Result)
	verdict.Evidence = d.redact(verdict.Evidence)

	// The effect is checked twice: before the slow questions, and again with the commit.
	var seen store.Effect
	err := d.desk.Store.Read(ctx, func(tx *store.Tx) (err error) {
		seen, err = d.checkEffect(tx, verdict)
		return err
	})
	if err == nil && seen.Open() {
		err = d.vet(ctx, seen, verdict)
	}
	if err != nil || d.out.Elsewhere != "" {
		return err
	}
	return d.desk.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(seen.Session)
		e, err := d.checkEffect(tx, verdict)
		if err == nil {
			d.commitVerdict(tx, e, verdict)
		}
		return err
	})
}

// checkEffect returns the effect if the verdict can close it, or has in an earlier try of this activity.
func (d *decision) checkEffect(tx *store.Tx, verdict agent.Reconciliation) (store.Effect, error) {
	e, known := tx.FindEffect(verdict.ID)
	switch {
	case !known || !d.reaches(tx, e.RunKey):
		return e, notPending(verdict.ID, "an unknown outcome")
	case e.Token == d.token:
		return e, nil
	case !e.Open():
		d.out.Wake = runIDs(tx.Heirs(tx.Run(e.RunKey))) // one that was reset may wait for what has been decided
		return e, agent.Errorf(agent.CodeNotPending, "the outcome of %s has been settled already", verdict.ID)
	}
	if refusal := policy.MayReconcile(e.Pending(), verdict); refusal != nil {
		return e, refusal
	}
	return e, nil
}

// vet asks the authorizer, and refuses a verdict that the world can be seen to contradict.
func (d *decision) vet(ctx context.Context, e store.Effect, verdict agent.Reconciliation) error {
	if verdict.Verdict == agent.VerdictApplied || verdict.Verdict == agent.VerdictNotApplied {
		witness, err := d.desk.Dispatcher.Witness(ctx, e)
		if err != nil || witness != "" && !d.in.HostAway {
			d.out.Elsewhere = witness
			return err
		}
		alive, err := d.desk.Dispatcher.Alive(ctx, e)
		if err != nil {
			return err
		}
		if alive {
			return agent.Errorf(agent.CodeOwnerAlive, "the action is still under way on host %s; stop it or let it finish, or abandon it", e.Host)
		}
	}
	if err := d.authorize(ctx, agent.Decision{Pending: *d.desk.Journal.Present(e), Reconciliation: &verdict}); err != nil {
		return err
	}
	if verdict.Verdict == agent.VerdictAdopt {
		return d.desk.Sandboxes.VerifyAdoption(ctx, e, verdict.SandboxID)
	}
	return nil
}

func (d *decision) commitVerdict(tx *store.Tx, e store.Effect, verdict agent.Reconciliation) {
	owner := tx.Run(e.RunKey)
	d.out.Wake = runIDs(tx.Heirs(owner))
	if e.Call.Kind == wire.KindSandbox {
		d.out.Wake = append(d.out.Wake, wire.TendInput{Session: e.Session, Store: d.desk.Store.ID}.OwnerID())
	}
	if !e.Open() {
		return
	}
	effect.Decide(tx, e, owner, verdict, d.token)
	if holder, held := tx.FindHolder(e.Session); held {
		tx.Emit(holder, agent.EventDecided, agent.EventData{ID: e.ID, By: verdict.By, Text: string(verdict.Verdict) + ": " + verdict.Evidence})
	}
	d.desk.Metrics.Recovered("person")
}

func runIDs(runs []store.Run) []string {
	ids := make([]string, len(runs))
	for i, record := range runs {
		ids[i] = record.ID
	}
	return ids
}
