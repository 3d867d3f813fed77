package store

import (
	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
)

// Tell queues a message for a run's model, unless one of this name was queued before.
func (tx *Tx) Tell(key, name string, message chat.Message) {
	tx.exec(`INSERT INTO notes (run_key, name, seq, told, body)
		SELECT $1, $2, COALESCE(MAX(seq), 0) + 1, 0, $3 FROM notes WHERE run_key = $1 ON CONFLICT DO NOTHING`,
		key, text.Digest(name), encode(tx, message))
}

// Untold returns the queued messages that are not in the transcript yet.
func (tx *Tx) Untold(key string) []chat.Message {
	return bodies[chat.Message](tx, `SELECT body FROM notes WHERE run_key = $1 AND told = 0 ORDER BY seq`, key)
}

// MarkTold records that the queued messages are now in the transcript.
func (tx *Tx) MarkTold(key string) {
	tx.exec(`UPDATE notes SET told = 1, body = '{}' WHERE run_key = $1 AND told = 0`, key)
}

// Emit adds to a run's events, and to its root's if a person must know. The run's session must
// be locked.
func (tx *Tx) Emit(run Run, kind agent.EventType, data agent.EventData) {
	event := agent.Event{RunID: run.ID, Time: tx.Now(), Type: kind, Data: data}
	keys := []string{run.Key}
	if run.Root != "" && (kind == agent.EventPending || kind == agent.EventDecided) {
		tx.LockSessionOf(run.Root)
		keys = append(keys, run.Root)
	}
	for _, key := range keys {
		tx.exec(`INSERT INTO events (run_key, seq, body) SELECT $1, COALESCE(MAX(seq), 0) + 1, $2 FROM events WHERE run_key = $1`, key, encode(tx, event))
	}
}

// Events returns up to limit of a run's events, in order. They are numbered from 1 without
// gaps, and the first returned is number after+1.
func (tx *Tx) Events(key string, after, limit int) []agent.Event {
	return bodies[agent.Event](tx, `SELECT body FROM events WHERE run_key = $1 AND seq > $2 ORDER BY seq LIMIT $3`, key, after, limit)
}
