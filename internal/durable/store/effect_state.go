package store

import (
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
)

// EffectState is where an effect stands in the journal.
type EffectState string

// An effect is open while it is Claimed, Waiting or InDoubt.
const (
	// Claimed means that a worker has said that it is about to act.
	Claimed EffectState = "claimed"
	// Waiting means that the work has been handed on, and that a live run waits for its result.
	Waiting EffectState = "waiting"
	// InDoubt means that an inspection found no proof either way.
	InDoubt EffectState = "in_doubt"
	// Void means that the last attempt is proven not to have happened. Another may claim.
	Void EffectState = "void"
	// Settled means that there is a receipt.
	Settled EffectState = "settled"
	// Decided means that a person has given a verdict.
	Decided EffectState = "decided"

	// unrecorded is the state of an effect that the journal does not have yet.
	unrecorded EffectState = ""
)

// nextStates lists the moves that the protocol has.
var nextStates = map[EffectState][]EffectState{
	// A gap in the records is in doubt from the start.
	unrecorded: {Claimed, InDoubt},
	// An idempotent effect is claimed again with the same key.
	Claimed: {Claimed, Waiting, InDoubt, Void, Settled, Decided},
	Waiting: {InDoubt, Void, Settled, Decided},
	// A late receipt may say that the work was handed on.
	InDoubt: {Waiting, Void, Settled, Decided},
	// An attempt that was half done may be left so, and a late receipt outweighs a probe.
	Void: {Claimed, Waiting, InDoubt, Settled},
	// A late receipt is noted beside the verdict.
	Decided: {Decided},
}

// Transition is an entry in an effect's audit trail.
type Transition struct {
	From    EffectState `json:"from"`
	To      EffectState `json:"to"`
	Attempt int         `json:"attempt"`
	Time    time.Time   `json:"time"`
	Why     string      `json:"why,omitempty"`
}

// MoveEffect is the only function that changes an effect's state. It stores the effect, with the move
// added to its history. A move that the protocol does not have fails the transaction.
func (tx *Tx) MoveEffect(e *Effect, to EffectState, why string) {
	if !slices.Contains(nextStates[e.State], to) {
		tx.fail(agent.Errorf(agent.CodeInternal, "effect %s cannot go from %q to %q", e.ID, e.State, to))
		return
	}
	if to == Claimed && tx.isReplay(e.RunKey) {
		tx.fail(ErrReplay)
		return
	}
	begins := to == Claimed || e.State == unrecorded
	e.History = append(e.History, Transition{From: e.State, To: to, Attempt: e.Attempt, Time: tx.Now(), Why: why})
	e.State = to
	if begins {
		tx.putEffect(*e)
	} else {
		tx.updateEffect(*e)
	}
}

func (tx *Tx) putEffect(e Effect) {
	stored, textID := tx.withoutText(e)
	tx.exec(`INSERT INTO effects (id, call_id, run_key, session_id, tool, kind, state, host, started, moved, doubted, decided_by, text_id, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
		ON CONFLICT (id) DO UPDATE SET
			state = excluded.state, host = excluded.host, started = excluded.started, moved = excluded.moved,
			doubted = excluded.doubted, decided_by = excluded.decided_by, text_id = excluded.text_id, body = excluded.body`,
		e.ID, e.Call.ID(e.RunKey), e.RunKey, e.Session, e.Tool, string(e.Call.Kind), string(e.State), e.Host,
		millis(e.Started), millis(e.Moved()), millis(e.doubted()), e.decidedBy(), textID, encode(tx, stored))
}

// updateEffect leaves out the columns that only a claim changes, since SQLite writes the indexes of
// all that are set.
func (tx *Tx) updateEffect(e Effect) {
	stored, textID := tx.withoutText(e)
	tx.exec(`UPDATE effects SET state = $2, moved = $3, doubted = $4, decided_by = $5, text_id = $6, body = $7 WHERE id = $1`,
		e.ID, string(e.State), millis(e.Moved()), millis(e.doubted()), e.decidedBy(), textID, encode(tx, stored))
}

// NoteEffect stores what more is known of an effect that stays in its state.
func (tx *Tx) NoteEffect(e Effect) {
	stored, textID := tx.withoutText(e)
	if !exists(tx, `UPDATE effects SET text_id = $3, body = $4 WHERE id = $1 AND state = $2 RETURNING 1`, e.ID, string(e.State), textID, encode(tx, stored)) {
		tx.fail(agent.Errorf(agent.CodeInternal, "the store has no effect %s in the state %q", e.ID, e.State))
	}
}

func (tx *Tx) withoutText(e Effect) (stored Effect, textID string) {
	e.Receipt, textID = tx.storeText(e.Session, e.Receipt)
	return e, textID
}
