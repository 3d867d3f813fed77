package admin

import (
	"cmp"
	"context"
	"iter"
	"math"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/wire"
)

// View reads one run that its caller may see. It serves the worker's own HTTP API, and so no console.
type View struct {
	admin *Admin
	// Record is as it was when the view was opened.
	Record store.Run
}

// View fails with [agent.CodeNotFound] unless the store has the run, and the caller may see it.
func (a *Admin) View(ctx context.Context, c Caller, name wire.RunName) (View, error) {
	record, err := a.findRun(ctx, c, name)
	return View{admin: a, Record: record}, err
}

// ViewSession returns the view of the run that has a session, or had it last.
func (a *Admin) ViewSession(ctx context.Context, c Caller, scope agent.Scope) (View, error) {
	id, err := c.sessionID(scope)
	if err != nil {
		return View{}, err
	}
	runs, err := store.Get(ctx, a.Store, func(tx *store.Tx) []store.Run {
		if holder, held := tx.FindHolder(id); held && !run.IsHold(holder.ID) {
			return []store.Run{holder}
		}
		return nil
	})
	if err != nil || len(runs) == 0 {
		return View{}, cmp.Or(err, noSuchSession(scope))
	}
	return View{admin: a, Record: runs[0]}, nil
}

// Watch yields the run's events after a stored one.
func (v View) Watch(ctx context.Context, after int) iter.Seq2[agent.Event, error] {
	return v.admin.Feeds.Watch(ctx, v.Record, after)
}

// Events returns all the run's stored events.
func (v View) Events(ctx context.Context) ([]agent.Event, error) {
	return store.GetOne(ctx, v.admin.Store, func(tx *store.Tx) []agent.Event { return tx.Events(v.Record.Key, 0, math.MaxInt32) })
}

// CountEvents returns how many there are.
func (v View) CountEvents(ctx context.Context) (int, error) {
	return store.GetOne(ctx, v.admin.Store, func(tx *store.Tx) int { return tx.CountEvents(v.Record.Key) })
}

// Waiting returns what the store says that the run waits for.
func (v View) Waiting(ctx context.Context) ([]agent.Pending, error) {
	return store.Get(ctx, v.admin.Store, func(tx *store.Tx) []agent.Pending { return v.admin.waiting(tx, tx.Run(v.Record.Key)) })
}

// FindPending returns something that the run's session has had pending, decided or not, and the decision if there is one.
func (v View) FindPending(ctx context.Context, id string) (pending agent.Pending, decided agent.Decided, err error) {
	err = v.admin.Store.Read(ctx, func(tx *store.Tx) error {
		var found bool
		if pending, _, found = v.findPending(tx, id); !found {
			return agent.Errorf(agent.CodeNotPending, "the conversation has nothing pending with the id %.200q", id)
		}
		decided, _ = tx.FindDecision(id)
		return nil
	})
	return pending, decided, err
}

// findPending also returns the session's run in which, or under which, it arose.
func (v View) findPending(tx *store.Tx, id string) (pending agent.Pending, origin store.Run, found bool) {
	var key string
	if q, asked := tx.FindQuestion(id); asked {
		key = q.RunKey
		pending = q.Pending
	} else if e, known := tx.FindEffect(id); known {
		key = e.RunKey
		pending = *v.admin.Journal.Present(e)
	} else {
		return pending, origin, false
	}
	for _, above := range tx.WithAncestors(tx.Run(key)) {
		if above.Session == v.Record.Session {
			return pending, above, true
		}
	}
	return agent.Pending{}, origin, false
}

// AsOf returns the view of the earlier run of the session that went on from a decision, or else v itself.
func (v View) AsOf(ctx context.Context, decisionID string) (View, error) {
	err := v.admin.Store.Read(ctx, func(tx *store.Tx) error {
		_, origin, found := v.findPending(tx, decisionID)
		if decision, decided := tx.FindDecision(decisionID); found && decided && !origin.Ended.Before(decision.Time) {
			v.Record = origin
		}
		return nil
	})
	return v, err
}

// Result returns what the model is told of one of the run's calls.
func (v View) Result(ctx context.Context, callID string) (string, error) {
	call, err := store.GetOne(ctx, v.admin.Store, func(tx *store.Tx) store.Call { return tx.Call(callID) })
	if call.Result == nil {
		return "", err
	}
	return call.Result.Text, nil
}

// Reply returns the whole text that the model wrote in a turn.
func (v View) Reply(ctx context.Context, turn int) (said string, err error) {
	err = v.back(ctx, func(entry store.Entry) bool {
		found := entry.RunID == v.Record.ID && entry.Step == turn && !entry.Base && entry.Messages[0].Role == chat.Assistant
		if found {
			said = entry.Messages[0].Text
		}
		return !found
	})
	return said, err
}

// LastMessages returns the end of the run's transcript.
func (v View) LastMessages(ctx context.Context, count int) (last []agent.Message, err error) {
	err = v.back(ctx, func(entry store.Entry) bool {
		last = append(shownMessages(entry), last...)
		return len(last) < count
	})
	return last[max(len(last)-count, 0):], err
}

// back visits the transcript's entries from where the run has got to, for as long as visit wants more.
func (v View) back(ctx context.Context, visit func(store.Entry) bool) error {
	return v.admin.Store.Read(ctx, func(tx *store.Tx) error {
		record := tx.Run(v.Record.Key)
		for hash := headOf(tx, record); hash != ""; {
			entry := tx.Entry(record.Session, hash)
			if tx.Err() != nil || !visit(entry) {
				break
			}
			hash = entry.Parent
		}
		return nil
	})
}

// BindReply returns the pending thing that a message has answered before, or else ties it to the given
// one, which may be none. A repeat of "yes" then cannot approve the next call.
func (v View) BindReply(ctx context.Context, messageID, pendingID string) (bound string, err error) {
	err = v.admin.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(v.Record.Session)
		bound = tx.BindReply(v.Record, replyKey(messageID), pendingID)
		return nil
	})
	return bound, err
}

// replyKey is longer than any key that a request may have.
func replyKey(messageID string) string { return strings.Repeat("reply ", 40) + messageID }
