package store

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// EffectState is where an effect stands in the journal.
type EffectState string

// An effect is open while it is Claimed or InDoubt.
const (
	// Claimed means that a worker has said that it is about to act.
	Claimed EffectState = "claimed"
	// InDoubt means that an inspection found no proof either way.
	InDoubt EffectState = "in_doubt"
	// Void means that the last attempt is proven not to have happened. Another may claim.
	Void EffectState = "void"
	// Settled means that there is a receipt.
	Settled EffectState = "settled"
	// Decided means that a person has given a verdict.
	Decided EffectState = "decided"
)

// Effect is the journal's record of an action that may change the world.
type Effect struct {
	ID      string    `json:"id"`
	RunKey  string    `json:"run_key"`
	RunID   string    `json:"run_id"`
	Session string    `json:"session"`
	Call    wire.Call `json:"call"`
	// Tool is what acts: the call's tool, or one of its hooks.
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Intent    json.RawMessage `json:"intent,omitempty"`

	State    EffectState `json:"state"`
	Attempt  int         `json:"attempt"`
	Host     string      `json:"host"`
	Started  time.Time   `json:"started"`
	Deadline time.Time   `json:"deadline"`
	// Lock is the inode of the attempt's lock file, which tells that file from a copy.
	Lock uint64 `json:"lock,omitempty"`
	// Unclaimed marks a record that stands in for claims which the store may have lost. There is
	// nothing to probe with, so only a person can close it.
	Unclaimed bool `json:"unclaimed,omitempty"`
	// Repeated is set once an idempotent effect has been tried again after an unclear try.
	Repeated bool `json:"repeated,omitempty"`
	// Partial is set once an attempt has been found half done.
	Partial bool `json:"partial,omitempty"`
	// Undone is set once a rewind has taken back all that the effect changed.
	Undone bool `json:"undone,omitempty"`
	// Doubt says why the outcome is unknown.
	Doubt      string   `json:"doubt,omitempty"`
	LastOutput string   `json:"last_output,omitempty"`
	Candidates []string `json:"candidates,omitempty"`

	Receipt  *tools.Result         `json:"receipt,omitempty"`
	Decision *agent.Reconciliation `json:"decision,omitempty"`
	// Token is that of the activity that committed the decision.
	Token string `json:"token,omitempty"`
	// History lists the states that the effect has left, and when.
	History []Transition `json:"history,omitempty"`
}

// Transition is an entry in an effect's audit trail.
type Transition struct {
	From    EffectState `json:"from"`
	To      EffectState `json:"to"`
	Attempt int         `json:"attempt"`
	Time    time.Time   `json:"time"`
	Why     string      `json:"why,omitempty"`
}

// Move changes the effect's state, and keeps the earlier one in its history.
func (e *Effect) Move(to EffectState, why string) {
	e.History = append(e.History, Transition{e.State, to, e.Attempt, time.Now(), why})
	e.State = to
}

// Open reports whether nobody knows yet what came of the effect.
func (e Effect) Open() bool { return e.State == Claimed || e.State == InDoubt }

// Contradiction tells of a late receipt that disagrees with a person's verdict, or is "".
func (e Effect) Contradiction() string {
	if e.Decision == nil || e.Receipt == nil {
		return ""
	}
	verdict := e.Decision.Verdict
	if verdict != agent.VerdictAbandon && e.Receipt.Harmless.Proven() == (verdict == agent.VerdictNotApplied) {
		return ""
	}
	truth := "it ran"
	if e.Receipt.Harmless.Proven() {
		truth = "it did not take effect"
	}
	return fmt.Sprintf("a late receipt contradicts the decision %q on %s: %s", verdict, e.Call.Summary, truth)
}

// Pending presents an open effect to a person.
func (e Effect) Pending() agent.Pending {
	reason := e.Doubt
	if reason == "" {
		reason = "it was started, and no result was recorded"
	}
	kind := agent.PendingEffect
	if e.Call.Kind == wire.KindSandbox {
		kind = agent.PendingSandbox
	}
	return agent.Pending{
		ID: e.ID, Kind: kind, Candidates: e.Candidates, RunID: e.RunID, Tool: e.Tool, Arguments: text.Ends(string(e.Arguments), 8<<10),
		Reason: reason, Key: e.ID, Host: e.Host, Since: e.Started, LastOutput: e.LastOutput,
		Digest: text.Digest(fmt.Sprintf("%s %d %d %s", e.ID, e.Attempt, e.Started.UnixNano(), e.Arguments))[:16],
	}
}

// Effect loads an effect.
func (tx *Tx) Effect(id string) (Effect, bool) {
	return body[Effect](tx, `SELECT body FROM effects WHERE id = $1`, text.Printable(id))
}

// PutEffect stores an effect.
func (tx *Tx) PutEffect(e Effect) {
	tx.exec(`INSERT INTO effects VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO UPDATE SET state = excluded.state, body = excluded.body`,
		e.ID, e.Call.ID(e.RunKey), e.RunKey, e.Session, string(e.State), encode(tx, e))
}

// CallEffects returns the effects of one call: its own and its hooks'.
func (tx *Tx) CallEffects(callID string) []Effect {
	return bodies[Effect](tx, `SELECT body FROM effects WHERE call_id = $1 ORDER BY id`, callID)
}

// RunEffects returns all the effects of a run.
func (tx *Tx) RunEffects(key string) []Effect {
	return bodies[Effect](tx, `SELECT body FROM effects WHERE run_key = $1 ORDER BY id`, key)
}

// OpenEffects returns the open effects of a session, or with "" of all.
func (tx *Tx) OpenEffects(session string) []Effect {
	return bodies[Effect](tx, `SELECT body FROM effects WHERE state IN ('claimed', 'in_doubt') AND (session_id = $1 OR $1 = '') ORDER BY id`, session)
}

// Question is an approval or a question that was put to a person, and their decision.
type Question struct {
	Pending agent.Pending `json:"pending"`
	RunKey  string        `json:"run_key"`
	// Asked is a tool's own question, which it gets back with the answer.
	Asked    *tools.Question `json:"asked,omitempty"`
	Approval *agent.Approval `json:"approval,omitempty"`
	Answer   *agent.Answer   `json:"answer,omitempty"`
	Decided  time.Time       `json:"decided,omitzero"`
	Token    string          `json:"token,omitempty"`
}

// Question loads a question.
func (tx *Tx) Question(id string) (Question, bool) {
	return body[Question](tx, `SELECT body FROM questions WHERE id = $1`, text.Printable(id))
}

// PutQuestion stores a question.
func (tx *Tx) PutQuestion(q Question) {
	tx.exec(`INSERT INTO questions VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET body = excluded.body`, q.Pending.ID, q.RunKey, encode(tx, q))
}

// Unanswered returns what a run has put to people and not yet heard back about.
func (tx *Tx) Unanswered(key string) []Question {
	all := bodies[Question](tx, `SELECT body FROM questions WHERE run_key = $1 ORDER BY id`, key)
	return slices.DeleteFunc(all, func(q Question) bool { return !q.Decided.IsZero() })
}

// OpenEffectsUnder returns the open effects of a session, and of the children of its runs.
func (tx *Tx) OpenEffectsUnder(session string) []Effect {
	open := tx.OpenEffects(session)
	for _, below := range values[string](tx, `
		SELECT DISTINCT child.session_id FROM runs parent
		JOIN children ON children.parent_key = parent.run_key JOIN runs child ON child.run_key = children.run_key
		WHERE parent.session_id = $1 ORDER BY 1`, session) {
		open = append(open, tx.OpenEffectsUnder(below)...)
	}
	return open
}

// Heirs returns the live runs that may be parked on an effect of this run: those
// that have its session, or the session of an ancestor that has ended.
func (tx *Tx) Heirs(run Run) (heirs []Run) {
	for above, found := run, true; found; above, found = tx.Run(above.Parent) {
		session, _ := tx.Session(above.Session)
		if holder, known := tx.Run(session.Owner); known && holder.Live() && (above.Key == run.Key || holder.Key != above.Key) {
			heirs = append(heirs, holder)
		}
	}
	return heirs
}
