package store

import (
	"time"

	"github.com/reckon/reckon/internal/text"
)

// KeyedMessage is a message that a session has taken under an idempotency key.
type KeyedMessage struct {
	PromptDigest string
	// RunKey and RunID name the run that got it.
	RunKey string
	RunID  string
}

// FindKeyedMessage loads what a session has taken under a key.
func (tx *Tx) FindKeyedMessage(session, key string) (KeyedMessage, bool) {
	fields := func(m *KeyedMessage) []any { return []any{&m.PromptDigest, &m.RunKey, &m.RunID} }
	return first(rows(tx, fields, `SELECT prompt_hash, run_key, run_id FROM message_keys WHERE session_id = $1 AND key_hash = $2`, session, text.Digest(key)))
}

// PutKeyedMessage records that a run has got a prompt. The key lasts as long as the session.
func (tx *Tx) PutKeyedMessage(run Run, key, prompt string) { tx.putKey(run, key, text.Digest(prompt)) }

func (tx *Tx) putKey(run Run, key, value string) {
	tx.exec(`INSERT INTO message_keys (session_id, key_hash, prompt_hash, run_key, run_id) VALUES ($1, $2, $3, $4, $5)`,
		run.Session, text.Digest(key), value, run.Key, run.ID)
}

// BindReply returns the id that a session has under a key. If it has none, that is the given one from now on.
func (tx *Tx) BindReply(run Run, key, id string) string {
	if earlier, bound := tx.FindKeyedMessage(run.Session, key); bound {
		return earlier.PromptDigest
	}
	tx.putKey(run, key, id)
	return id
}

// NextRunID returns the id that is reserved for a session's next run, or "".
func (tx *Tx) NextRunID(session string) string {
	id, _ := value[string](tx, `SELECT run_id FROM next_runs WHERE session_id = $1`, session)
	return id
}

// ReserveRunID sets the id of a session's next run.
func (tx *Tx) ReserveRunID(session, id string) {
	tx.exec(`INSERT INTO next_runs (session_id, run_id, reserved) VALUES ($1, $2, $3)
		ON CONFLICT (session_id) DO UPDATE SET run_id = excluded.run_id, reserved = excluded.reserved`, session, id, millis(time.Now()))
}

// UseRunID ends the reservation of a run's id, if there is one.
func (tx *Tx) UseRunID(run Run) {
	tx.exec(`DELETE FROM next_runs WHERE session_id = $1 AND run_id = $2`, run.Session, run.ID)
}

// DeleteReservations deletes the ids that were reserved before a time, and that no run has used.
func (tx *Tx) DeleteReservations(before time.Time) {
	tx.exec(`DELETE FROM next_runs WHERE reserved < $1`, millis(before))
}

// HeldMessage is one that a run has accepted, and that its workflow has yet to pass to the model.
type HeldMessage struct {
	Key      string    `json:"key"`
	Text     string    `json:"text"`
	Received time.Time `json:"received"`
}

// Hold adds a message to a run's inbox.
func (tx *Tx) Hold(runKey string, message HeldMessage) {
	tx.exec(`INSERT INTO inbox (run_key, key_hash, seq, step, body)
		SELECT $1, $2, COALESCE(MAX(seq), 0) + 1, 0, $3 FROM inbox WHERE run_key = $1`,
		runKey, text.Digest(message.Key), encode(tx, message))
}

// Held returns the messages that wait in a run's inbox, oldest first.
func (tx *Tx) Held(runKey string) []HeldMessage {
	return lookUpAll[HeldMessage](tx, HeldOf(runKey))
}

// FindInboxStep returns the step that was to read a message of a run's inbox, or 0 while it is held.
func (tx *Tx) FindInboxStep(runKey, key string) (int, bool) {
	return value[int](tx, `SELECT step FROM inbox WHERE run_key = $1 AND key_hash = $2`, runKey, text.Digest(key))
}

// Release records that a held message has been queued for a run's next step.
func (tx *Tx) Release(run Run, key string) {
	tx.exec(`UPDATE inbox SET step = $3, body = '{}' WHERE run_key = $1 AND key_hash = $2 AND step = 0`, run.Key, text.Digest(key), run.Step+1)
}

// HasUnanswered reports whether a message of a run's inbox was queued for a step that has no reply.
func (tx *Tx) HasUnanswered(run Run) bool {
	return exists(tx, `SELECT 1 FROM inbox WHERE run_key = $1 AND step > $2 LIMIT 1`, run.Key, run.Step)
}
