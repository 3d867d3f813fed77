package store

import (
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// Question is an approval or a question that was put to a person, and their decision.
type Question struct {
	Pending agent.Pending `json:"pending"`
	RunKey  string        `json:"run_key"`
	// Call is set for an approval whose arguments may be edited. Redacted means that a secret has been
	// taken out of those that are shown.
	Call     *wire.Call `json:"call,omitempty"`
	Redacted bool       `json:"redacted,omitempty"`
	// Asked is a tool's own question, which it gets back with the answer.
	Asked    *tools.Question `json:"asked,omitempty"`
	Approval *agent.Approval `json:"approval,omitempty"`
	Answer   *agent.Answer   `json:"answer,omitempty"`
	Decided  time.Time       `json:"decided,omitzero"`
	// Token is that of the activity that committed the decision.
	Token string `json:"token,omitempty"`
}

// Expired reports whether the time to approve is over.
func (q Question) Expired(now time.Time) bool {
	return !q.Pending.Expires.IsZero() && now.After(q.Pending.Expires)
}

// DecidedBy returns who approved, denied or answered, if anyone has.
func (q Question) DecidedBy() string {
	switch {
	case q.Approval != nil:
		return q.Approval.By
	case q.Answer != nil:
		return q.Answer.By
	}
	return ""
}

// FindQuestion loads a question.
func (tx *Tx) FindQuestion(id string) (Question, bool) {
	return body[Question](tx, `SELECT body FROM questions WHERE id = $1`, text.Printable(id))
}

// PutQuestion stores a question of a live run.
func (tx *Tx) PutQuestion(q Question) {
	tx.exec(`INSERT INTO questions (id, run_key, tool, asked, decided, decided_by, waiting, body) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (id) DO UPDATE SET decided = excluded.decided, decided_by = excluded.decided_by, waiting = excluded.waiting, body = excluded.body`,
		q.Pending.ID, q.RunKey, q.Pending.Tool, millis(q.Pending.Since), millis(q.Decided), q.DecidedBy(), bit(q.Decided.IsZero()), encode(tx, q))
}

// Unanswered returns what a run has put to people and not yet heard back about.
func (tx *Tx) Unanswered(key string) []Question {
	return bodies[Question](tx, `SELECT body FROM questions WHERE run_key = $1 AND decided = 0 ORDER BY id`, key)
}

// Wait is a question or an unknown outcome on which a live run waits for a person.
type Wait struct {
	ID     string
	RunKey string
	Since  time.Time
}

// Waits returns up to limit of them, the oldest first.
func (tx *Tx) Waits(limit int) []Wait {
	type row struct {
		id, runKey string
		since      int64
	}
	fields := func(r *row) []any { return []any{&r.id, &r.runKey, &r.since} }
	var waits []Wait
	// With "live = 1", PostgreSQL would expect few matches, and test every row before it sorts.
	for _, r := range rows(tx, fields, `
		SELECT * FROM (SELECT id, run_key, asked FROM questions WHERE waiting = 1 ORDER BY asked LIMIT $1) questions
		UNION ALL
		SELECT * FROM (
			SELECT id, run_key, doubted FROM effects
			WHERE doubted > 0 AND (SELECT MAX(live) FROM runs WHERE runs.session_id = effects.session_id) > 0
			ORDER BY doubted LIMIT $1
		) doubts
		ORDER BY 3 LIMIT $1`, limit) {
		waits = append(waits, Wait{ID: r.id, RunKey: r.runKey, Since: time.UnixMilli(r.since)})
	}
	return waits
}
