package store

import (
	"encoding/json"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/text"
)

// Session is a transcript and what goes with it. Lock its id before changing it, or anything
// of its runs.
type Session struct {
	ID    string      `json:"id"`
	Scope agent.Scope `json:"scope"`
	// Head is the hash of the transcript's last entry.
	Head string `json:"head,omitempty"`
	// Owner is the key of the run that has the session, or had it last.
	Owner   string    `json:"owner,omitempty"`
	Updated time.Time `json:"updated"`
	// Agent is the preset to which the conversation was last handed.
	Agent string `json:"agent,omitempty"`
	// Fresh makes the next run start a new branch, since the old one would only fail again.
	Fresh bool `json:"fresh,omitempty"`
	// Suspect is set from a refusal that may have been the conversation's fault, until a reply.
	Suspect bool `json:"suspect,omitempty"`
	// Forebears are the effects that stand and are not in the session's journal: those of the
	// session from which it was forked, and of its deleted runs.
	Forebears []prompt.Effect `json:"forebears,omitempty"`
	// Todo is the to-do list. TodoChanged is set until an entry of the transcript has recorded it.
	Todo        string `json:"todo,omitempty"`
	TodoChanged bool   `json:"todo_changed,omitempty"`
	// Guides lists the AGENTS.md files that the model has been shown.
	Guides []string `json:"guides,omitempty"`
	// Unheard holds what the next run must tell the model first.
	Unheard []string `json:"unheard,omitempty"`
	// Host has the session's local workspace. Base is the commit of Origin that was cloned.
	Origin string `json:"origin,omitempty"`
	Host   string `json:"host,omitempty"`
	Base   string `json:"base,omitempty"`
	// Trail is set if the workspace is in a data directory, and so is restored with that.
	Trail TrailEnd `json:"trail,omitzero"`
}

// TrailEnd names the last entry that a host's trail is known to have.
type TrailEnd struct {
	Host string `json:"host"`
	Mark string `json:"mark"`
}

// SessionID identifies a scope's session. A scope that names none has one for each run.
func SessionID(scope agent.Scope, runKey string) string {
	if scope.Session != "" {
		runKey = ""
	}
	fields, _ := json.Marshal([]string{scope.Tenant, scope.Project, scope.Session, runKey})
	return text.Digest(fields)[:32]
}

// Session loads a session that the store must have.
func (tx *Tx) Session(id string) Session {
	s, found := tx.FindSession(id)
	tx.require(found, "session", id)
	return s
}

// FindHolder loads the run that has a session, or had it last.
func (tx *Tx) FindHolder(session string) (Run, bool) {
	s, found := tx.FindSession(session)
	if !found {
		return Run{}, false
	}
	return tx.FindRun(s.Owner)
}

// FindSession loads a session. A record that claims another identity fails the transaction.
func (tx *Tx) FindSession(id string) (Session, bool) {
	s, found := first(lookUpAll[Session](tx, SessionOf(id)))
	if found && (s.ID != id || s.Scope.Session != "" && SessionID(s.Scope, "") != id) {
		tx.fail(agent.Errorf(agent.CodeSessionCorrupt, "the record of session %s has another identity", id))
	}
	return s, found
}

// PutSession stores a session.
func (tx *Tx) PutSession(s Session) {
	if tx.holds(SessionOf(s.ID), encode(tx, s)) {
		return
	}
	s.Updated = time.Now()
	encoded := encode(tx, s)
	tx.exec(`INSERT INTO sessions (id, tenant, body) VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET body = excluded.body`, s.ID, s.Scope.Tenant, encoded)
	tx.remember(SessionOf(s.ID), encoded)
}

// Sessions returns up to limit sessions whose ids follow after: a tenant's, or with nil all.
func (tx *Tx) Sessions(tenant *string, after string, limit int) []Session {
	if tenant == nil {
		return bodies[Session](tx, `SELECT body FROM sessions WHERE id > $1 ORDER BY id LIMIT $2`, after, limit)
	}
	return bodies[Session](tx, `SELECT body FROM sessions WHERE id > $1 AND tenant = $3 ORDER BY id LIMIT $2`, after, limit, *tenant)
}
