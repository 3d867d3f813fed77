package decide

import (
	"context"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// complete gives a call the result that the doer of its work has sent. That may come before the tool has
// returned, or long after its run has ended.
func (d *decision) complete(ctx context.Context) error {
	var sent wire.Completion
	if err := read(d, &sent, &sent.ID); err != nil {
		return err
	}
	if sent.Result == nil {
		return agent.Errorf(agent.CodeMalformed, "a completion needs a result")
	}
	completion := agent.Completion{ID: sent.ID, Result: d.redact(wire.JSONText(sent.Result)), Failed: sent.Failed, By: sent.By}
	var e store.Effect
	err := d.desk.Store.Read(ctx, func(tx *store.Tx) error {
		var known bool
		e, known = tx.FindEffect(sent.ID)
		if !known || !e.Completable || !d.reaches(tx, e.RunKey) {
			return notPending(sent.ID, "a call that takes a completion and")
		}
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
		return agent.Errorf(agent.CodeNotPending, "%s has its result already", sent.ID)
	}
	return err
}
