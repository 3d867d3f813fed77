package store

import (
	"time"

	"github.com/reckon/reckon/agent"
)

// DeleteRun deletes an ended run's records, but for its charges, the outlines of its effects and a trace.
// Without the trace, a reset of its workflow would be taken for a new run, and repeat its effects.
func (tx *Tx) DeleteRun(r Run) {
	tx.keepOutlines(r)
	for _, table := range []string{"plans", "steps", "calls", "notes", "changes", "events", "questions", "jobs", "effects", "marks"} {
		tx.exec(`DELETE FROM `+table+` WHERE run_key = $1`, r.Key)
	}
	tx.exec(`DELETE FROM live_text WHERE run_key = $1`, r.Key)
	tx.exec(`DELETE FROM inbox WHERE run_key = $1`, r.Key)
	tx.exec(`DELETE FROM handoff_plans WHERE run_key = $1`, r.Key)
	tx.exec(`DELETE FROM children WHERE parent_key = $1`, r.Key)
	tx.PutRun(Run{
		Key:        r.Key,
		ID:         r.ID,
		Session:    r.Session,
		Scope:      agent.Scope{Tenant: r.Scope.Tenant},
		Parent:     r.Parent,
		Host:       r.Host,
		Lease:      r.Lease,
		Started:    r.Started,
		Ended:      r.Ended,
		Executions: r.Executions,
		Epoch:      r.Epoch,
		Charges:    r.Charges,
	})
}

// DeleteHold deletes a record that only stood in for a run, to hold a session for a while.
func (tx *Tx) DeleteHold(key string) {
	tx.releaseLease(key)
	tx.exec(`DELETE FROM runs WHERE run_key = $1`, key)
}

// DeleteSession deletes a session's transcript and artifacts. The records of its sandboxes stay,
// so that no generation is used twice.
func (tx *Tx) DeleteSession(id string) {
	for _, table := range []string{"entries", "artifacts", "seen", "message_keys", "next_runs"} {
		tx.exec(`DELETE FROM `+table+` WHERE session_id = $1`, id)
	}
	tx.exec(`DELETE FROM sessions WHERE id = $1`, id)
	clear(tx.artifacts)
}

// Kept reports whether the store still has a run's records, and not only a trace of it.
func (tx *Tx) Kept(key string) bool { return exists(tx, `SELECT 1 FROM plans WHERE run_key = $1`, key) }

// KeptRuns returns up to limit of the runs whose keys follow after, and whose records are kept.
func (tx *Tx) KeptRuns(after string, limit int) []Run {
	return bodies[Run](tx, `SELECT r.body FROM runs r JOIN plans p ON p.run_key = r.run_key WHERE r.run_key > $1 ORDER BY r.run_key LIMIT $2`, after, limit)
}

// LastEnd returns when the last of a session's runs ended, deleted ones included. It is zero if
// the store has never heard of the session.
func (tx *Tx) LastEnd(session string) time.Time {
	last, _ := body[Run](tx, `SELECT body FROM runs WHERE session_id = $1 ORDER BY started DESC LIMIT 1`, session)
	return last.Ended
}

// TenantSessions returns up to limit of the ids that follow after, of all the sessions that a tenant has
// had. Children's are left out.
func (tx *Tx) TenantSessions(tenant, after string, limit int) []string {
	return values[string](tx, `
		SELECT id FROM (
			SELECT session_id AS id FROM runs WHERE live = 0 AND tenant = $1
			UNION SELECT session_id FROM runs WHERE live = 1 AND tenant = $1
			UNION SELECT id FROM sessions WHERE tenant = $1
		) known
		WHERE id > $2 AND NOT EXISTS (SELECT 1 FROM runs WHERE session_id = known.id AND parent_key <> '')
		ORDER BY id LIMIT $3`, tenant, after, limit)
}

// Traces returns all the runs that a session has had, deleted ones too, and their descendants.
func (tx *Tx) Traces(session string) []Run {
	runs := bodies[Run](tx, `SELECT body FROM runs WHERE session_id = $1 ORDER BY started`, session)
	for i := 0; i < len(runs); i++ {
		runs = append(runs, bodies[Run](tx, `SELECT body FROM runs WHERE parent_key <> '' AND parent_key = $1`, runs[i].Key)...)
	}
	return runs
}
