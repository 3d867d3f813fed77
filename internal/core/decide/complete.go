package decide

import (
	"cmp"
	"context"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// complete gives a call the result that the doer of its work has sent. That may come before the tool has
// returned, or long after its run has ended.
func (d *decision) complete(ctx context.Context) error {
	var sent wire.Completion
	if err := wire.Decode(d.in.Payload, &sent); err != nil {
		return agent.Errorf(agent.CodeMalformed, "%v", err)
	}
	sent.ID = d.wholeID(sent.ID)
	sent.By = cmp.Or(sent.By, d.sender)
	d.out.ID = sent.ID
	if sent.Result == nil {
		return agent.Errorf(agent.CodeMalformed, "a completion needs a result")
	}
	completion := agent.Completion{ID: sent.ID, Result: d.redact(wire.JSONText(sent.Result)), Failed: sent.Failed, By: sent.By}
	var e store.Effect
	err := d.desk.Store.Read(ctx, func(tx *store.Tx) (err error) {
		if e, err = d.findCompleted(tx, completion); err != nil {
			return err
		}
		completion.ID = e.ID
		d.out.ID = e.ID
		d.out.Wake = runIDs(tx.Heirs(tx.Run(e.RunKey))) // one that was reset may wait for what has come
		return nil
	})
	if err != nil {
		return err
	}
	if err := d.authorize(ctx, agent.Decision{Pending: *d.desk.Journal.Present(e), Completion: &completion}); err != nil {
		return err
	}
	accepted, err := d.desk.Journal.Complete(ctx, completion, d.token)
	if err == nil && !accepted {
		return agent.Errorf(agent.CodeNotPending, "%s has its result already", e.ID)
	}
	return err
}

// findCompleted returns the call that a completion is for.
func (d *decision) findCompleted(tx *store.Tx, completion agent.Completion) (store.Effect, error) {
	takesOne := func(id string) (store.Effect, bool) {
		e, known := tx.FindEffect(id)
		return e, known && e.Completable && d.reaches(tx, e.RunKey)
	}
	if completion.ID != "" {
		e, found := takesOne(completion.ID)
		if !found {
			return e, agent.Errorf(agent.CodeNotPending, "this run has no call %q that takes a completion", completion.ID)
		}
		return e, nil
	}

	var waiting []store.Effect
	for _, id := range d.in.Waiting {
		if e, found := takesOne(id); found && (e.Receipt == nil || e.Token == d.token) {
			waiting = append(waiting, e)
		}
	}
	if len(waiting) != 1 {
		return store.Effect{}, agent.Errorf(agent.CodeNotPending, "the completion names no id, and %d calls wait for one", len(waiting))
	}
	// Sent again, a completion with no id would become the result of the next call.
	said := effect.CompletionResult(completion).Text
	for _, e := range tx.WithChildren(tx.RunEffects(d.addressee.Key)) {
		if e.Completable && e.Receipt != nil && e.Receipt.Text == said && e.Token != d.token {
			return e, agent.Errorf(agent.CodeNotPending, "the call %s has had this very result; if it is also that of %s, name that id", e.ID, waiting[0].ID)
		}
	}
	return waiting[0], nil
}
