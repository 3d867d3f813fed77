package admin

import (
	"context"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/builtin"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/wire"
)

const forkNews = "This conversation was forked from one that went further. These calls were made or ended in the part that is not shown, " +
	"and whatever they changed still stands. Do not make them again unless you are asked to:\n"

// ForkSessionAt makes a session that has another's conversation as it was before a turn.
func (a *Admin) ForkSessionAt(ctx context.Context, c Caller, in wire.ForkAtInput) (wire.None, error) {
	return a.fork(ctx, c, in.ForkInput, func(tx *store.Tx, source store.Session) (store.Session, error) {
		return a.before(tx, source, in.At)
	})
}

// before returns a session as it was at a point in its past, but for having to hear of what came after.
func (a *Admin) before(tx *store.Tx, session store.Session, at agent.ForkPoint) (store.Session, error) {
	runs := tx.SessionRuns(session.ID)
	place := len(runs) - 1
	for place >= 0 && at.RunID != "" && runs[place].ID != at.RunID {
		place--
	}
	if place < 0 && at.RunID == "" {
		return session, agent.Errorf(agent.CodeNotFound, "session %q has no run of its own, and so no turns", session.Scope.Session)
	}
	if place < 0 {
		return session, agent.Errorf(agent.CodeNotFound, "session %q has no run %.200q", session.Scope.Session, at.RunID)
	}
	start, err := tx.TurnStart(runs[place], at.Turn)
	if err != nil {
		return session, err
	}

	if unseen := a.Runs.StandingAmong(session, effectsAfter(tx, runs, place, at.Turn, start.Head)); len(unseen) > 0 {
		session.Unheard = append(slices.Clone(session.Unheard), forkNews+prompt.ListEffects(unseen))
	}
	session.Head = start.Head
	session.Todo = builtin.TodoAfter(tx, session.ID, tx.Lineage(session.ID, start.Head), a.Secrets.Redact)
	session.Fresh = false
	return session, nil
}

// effectsAfter returns the effects of a turn of runs[place] and of all later turns and runs. It adds
// the earlier ones that had not ended when the conversation was at head, such as a background child's.
func effectsAfter(tx *store.Tx, runs []store.Run, place, turn int, head string) []store.Effect {
	var all, later []store.Effect
	for i, record := range runs {
		for _, e := range tx.RunEffects(record.Key) {
			all = append(all, e)
			if i > place || i == place && e.Call.Step >= turn {
				later = append(later, e)
			}
		}
	}
	isLater := map[string]bool{}
	for _, e := range tx.WithChildren(later) {
		isLater[e.ID] = true
	}
	then := tx.Entry(runs[place].Session, head).Time
	return slices.DeleteFunc(tx.WithChildren(all), func(e store.Effect) bool { return !isLater[e.ID] && !e.Moved().After(then) })
}
