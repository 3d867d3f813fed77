package store

import (
	"math/rand/v2"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/system/bell"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// Tell queues a message for a run's model, unless one of this name was queued before.
func (tx *Tx) Tell(key, name string, message chat.Message) {
	tx.exec(`INSERT INTO notes (run_key, name, seq, told, body)
		SELECT $1, $2, COALESCE(MAX(seq), 0) + 1, 0, $3 FROM notes WHERE run_key = $1 ON CONFLICT DO NOTHING`,
		key, text.Digest(name), encode(tx, message))
}

// Untold returns the queued messages that are not in the transcript yet.
func (tx *Tx) Untold(key string) []chat.Message {
	return lookUpAll[chat.Message](tx, UntoldOf(key))
}

// MarkTold records that the queued messages are now in the transcript.
func (tx *Tx) MarkTold(key string) {
	tx.exec(`UPDATE notes SET told = 1, body = '{}' WHERE run_key = $1 AND told = 0`, key)
}

// Emit adds to a run's events, and to its root's as [forRoot] says. The run's session must be locked.
func (tx *Tx) Emit(run Run, kind agent.EventType, data agent.EventData) {
	event := agent.Event{RunID: run.ID, Time: tx.Now(), Type: kind, Data: data}
	tx.appendEvent(run.Key, event)
	if run.Root == "" {
		return
	}
	if shown, passes := forRoot(run, event); passes {
		tx.LockSessionOf(run.Root)
		tx.appendEvent(run.Root, shown)
	}
}

// forRoot returns a child's event as its root's watchers get it. What needs a person stays as it is.
// The rest has a type of its own and no turn, so that nobody takes it for the root's.
func forRoot(child Run, event agent.Event) (_ agent.Event, passes bool) {
	if event.Type == agent.EventPending || event.Type == agent.EventDecided {
		return event, true
	}
	if event.Type == agent.EventUsage || event.Type == agent.EventReasoning {
		return event, false
	}
	if event.Type == agent.EventDone {
		event.Data.Text = string(child.Result.Outcome)
		event.Data.Failed = child.Result.Outcome != agent.Succeeded
	}
	event.Data.ChildEvent = event.Type
	event.Data.Turn = 0
	event.Type = agent.EventChild
	return event, true
}

func (tx *Tx) appendEvent(key string, event agent.Event) {
	// For INSERT … SELECT, SQLite would first copy the row to a temporary table.
	tx.exec(`INSERT INTO events (run_key, seq, body) VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM events WHERE run_key = $1), $2)`,
		key, encode(tx, event))
	tx.onCommit = append(tx.onCommit, func() { tx.store.news.Ring(key) })
}

// Events returns up to limit of a run's events, in order. They are numbered from 1 without
// gaps, and the first returned is number after+1.
func (tx *Tx) Events(key string, after, limit int) []agent.Event {
	return bodies[agent.Event](tx, `SELECT body FROM events WHERE run_key = $1 AND seq > $2 ORDER BY seq LIMIT $3`, key, after, limit)
}

// CountEvents returns the number of a run's last event.
func (tx *Tx) CountEvents(key string) int {
	return scalar[int](tx, `SELECT COALESCE(MAX(seq), 0) FROM events WHERE run_key = $1`, key)
}

// ListenForEvents returns a listener that hears when this process has committed events of a run's.
func (s *Store) ListenForEvents(key string) *bell.Listener { return s.news.Listen(key) }

// PutLiveText stores the latest text from one of a run's sources, for other workers' watchers.
func (tx *Tx) PutLiveText(key string, live wire.Live) {
	tx.exec(`INSERT INTO live_text (run_key, source, version, body) VALUES ($1, $2, $3, $4)
		ON CONFLICT (run_key, source) DO UPDATE SET version = excluded.version, body = excluded.body`,
		key, live.ID, rand.Int32(), encode(tx, live))
}

// LiveTextVersions returns, by run key, a number that changes with a run's live text.
func (tx *Tx) LiveTextVersions() map[string]int64 {
	type row struct {
		key     string
		version int64
	}
	versions := map[string]int64{}
	for _, r := range rows(tx, func(r *row) []any { return []any{&r.key, &r.version} }, `SELECT run_key, version FROM live_text`) {
		versions[r.key] += r.version
	}
	return versions
}

// DeleteLiveText deletes it.
func (tx *Tx) DeleteLiveText(key, source string) {
	tx.exec(`DELETE FROM live_text WHERE run_key = $1 AND source = $2`, key, source)
}

// LiveText returns what workers have stored of a run's live text. Some may be out of date.
func (tx *Tx) LiveText(key string) []wire.Live {
	return bodies[wire.Live](tx, `SELECT body FROM live_text WHERE run_key = $1 ORDER BY source`, key)
}
