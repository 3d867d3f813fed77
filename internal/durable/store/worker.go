package store

import (
	"time"
)

// Worker is a process that serves a task queue, or did.
type Worker struct {
	ID    string
	Queue string
	// Beats goes up for as long as it lives. Seen is when it last did, by its own clock.
	Beats int64
	Seen  time.Time
	// Waker is the worker that has found it gone, or "".
	Waker string
}

// Beat records a worker's sign of life.
func (tx *Tx) Beat(id, queue string) {
	tx.exec(`INSERT INTO workers AS known (id, queue, beats, seen, waker) VALUES ($1, $2, 1, $3, '')
		ON CONFLICT (id) DO UPDATE SET beats = known.beats + 1, seen = excluded.seen, waker = ''`, id, queue, millis(time.Now()))
}

// Workers returns those that use the store, and those whose runs have yet to be woken.
func (tx *Tx) Workers() []Worker {
	type row struct {
		Worker
		seen int64
	}
	fields := func(r *row) []any { return []any{&r.ID, &r.Queue, &r.Beats, &r.seen, &r.Waker} }
	var workers []Worker
	for _, r := range rows(tx, fields, `SELECT id, queue, beats, seen, waker FROM workers ORDER BY id`) {
		r.Seen = time.UnixMilli(r.seen)
		workers = append(workers, r.Worker)
	}
	return workers
}

// BecomeWaker reports whether waker is now the one to wake a worker's runs. It is not if the worker's
// record has changed since it was read.
func (tx *Tx) BecomeWaker(waker string, gone Worker) bool {
	return exists(tx, `UPDATE workers SET waker = $1 WHERE id = $2 AND beats = $3 AND waker = $4 RETURNING 1`, waker, gone.ID, gone.Beats, gone.Waker)
}

// DeleteWorker deletes a worker's record, unless it has shown life since that was read.
func (tx *Tx) DeleteWorker(gone Worker) {
	tx.exec(`DELETE FROM workers WHERE id = $1 AND beats = $2`, gone.ID, gone.Beats)
}
