package store

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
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
	// ApprovedBy is who approved the call, if anyone had to. If they replaced its arguments, Proposed
	// has those that they were shown.
	ApprovedBy string `json:"approved_by,omitempty"`
	Proposed   string `json:"proposed,omitempty"`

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
	// JobLost marks a background job that could not be found. Any other was running when its run ended.
	JobLost bool `json:"job_lost,omitempty"`
	// Undone is set once a rewind has taken back all that the effect changed.
	Undone bool `json:"undone,omitempty"`
	// Completable is set if a completion may settle it, and CompletedBy is who sent one.
	Completable bool   `json:"completable,omitempty"`
	CompletedBy string `json:"completed_by,omitempty"`
	// Handover is set once the work has been handed on, and no worker is acting any more.
	Handover *Handover `json:"handover,omitempty"`

	// Doubt says why the outcome is unknown.
	Doubt      string   `json:"doubt,omitempty"`
	LastOutput string   `json:"last_output,omitempty"`
	Candidates []string `json:"candidates,omitempty"`

	Receipt  *tools.Result         `json:"receipt,omitempty"`
	Decision *agent.Reconciliation `json:"decision,omitempty"`
	// Token is that of the activity that committed the decision or the completion.
	Token string `json:"token,omitempty"`
	// History lists the states that the effect has left, and when.
	History []Transition `json:"history,omitempty"`
}

// Handover is what is known of work that goes on without a worker.
type Handover struct {
	// Until is when the run stops waiting. Zero means never.
	Until time.Time `json:"until,omitzero"`
	// Announced is set once watchers have been told, and Seen once the work has been found running.
	Announced bool `json:"announced,omitempty"`
	Seen      bool `json:"seen,omitempty"`
}

// Reads reports whether the record is that of a read, which has one only so that it can wait.
func (e Effect) Reads() bool {
	return e.Call.Class == agent.ClassRead && (e.Completable || e.Handover != nil)
}

// Awaited reports whether the work has been handed on to something that can be looked at and canceled.
func (e Effect) Awaited() bool { return e.Handover != nil && !e.Completable }

// Moved returns when the effect entered its state.
func (e Effect) Moved() time.Time {
	if len(e.History) == 0 {
		return e.Started
	}
	return e.History[len(e.History)-1].Time
}

// doubted is zero unless the effect is in doubt.
func (e Effect) doubted() time.Time {
	if e.State != InDoubt {
		return time.Time{}
	}
	return e.Moved()
}

// Abandoned reports whether a person has given up finding out what came of the effect.
func (e Effect) Abandoned() bool {
	return e.Decision != nil && e.Decision.Verdict == agent.VerdictAbandon
}

// ByHook reports whether it is a hook that acts, and not the call's own tool.
func (e Effect) ByHook() bool { return e.Tool != e.Call.Tool }

func (e Effect) decidedBy() string {
	if e.Decision == nil {
		return e.CompletedBy
	}
	return e.Decision.By
}

// Open reports whether nobody knows yet what came of the effect.
func (e Effect) Open() bool { return e.State == Claimed || e.State == Waiting || e.State == InDoubt }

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
	pending := agent.Pending{
		ID:         e.ID,
		Kind:       kind,
		Candidates: e.Candidates,
		RunID:      e.RunID,
		Tool:       e.Tool,
		Arguments:  text.Ends(string(e.Arguments), 8<<10),
		Reason:     reason,
		Key:        e.ID,
		Host:       e.Host,
		Since:      e.Started,
		LastOutput: e.LastOutput,
		Digest:     text.Digest(fmt.Sprintf("%s %d %d %s", e.ID, e.Attempt, e.Started.UnixNano(), e.Arguments))[:16],
	}
	if e.State == Waiting {
		pending.Kind = agent.PendingTool
		pending.Arguments = text.Ends(string(e.Arguments), MaxPendingArguments)
		pending.Reason = "it waits for its result"
		pending.Expires = e.Handover.Until
		pending.Host = ""
	}
	return pending
}

// MaxPendingArguments is how much of its arguments a call that waits for its tool shows.
const MaxPendingArguments = 64 << 10

const isOpen = `state IN ('claimed', 'in_doubt', 'waiting')`

func (tx *Tx) effects(condition string, args ...any) []Effect {
	targets := func(row *fields) []any {
		*row = make(fields, 4)
		return row.targets()
	}
	return tx.decodeEffects(rows(tx, targets, withText+`effects owner WHERE `+condition, args...))
}

func (tx *Tx) decodeEffects(found []fields) []Effect {
	return decodeWithText(tx, found, func(e *Effect) *tools.Result { return e.Receipt })
}

// Effect loads an effect that the store must have.
func (tx *Tx) Effect(id string) Effect {
	e, found := tx.FindEffect(id)
	tx.require(found, "effect", id)
	return e
}

// FindEffect loads an effect.
func (tx *Tx) FindEffect(id string) (Effect, bool) {
	return first(tx.decodeEffects(tx.lookUp(EffectOf(id))))
}

// CallEffects returns the effects of one call: its own and its hooks'.
func (tx *Tx) CallEffects(callID string) []Effect {
	return tx.decodeEffects(tx.lookUp(EffectsOf(callID)))
}

// RunEffects returns all the effects of a run.
func (tx *Tx) RunEffects(key string) []Effect { return tx.effects(`run_key = $1 ORDER BY id`, key) }

// WithChildren returns effects together with those of the children that they started, oldest first.
func (tx *Tx) WithChildren(effects []Effect) []Effect {
	effects = slices.Clone(effects)
	for i := 0; i < len(effects); i++ {
		// Only an idempotent call can be a delegate, whose id is its child's key.
		if effects[i].Call.Class == agent.ClassIdempotent {
			effects = append(effects, tx.RunEffects(effects[i].ID)...)
		}
	}
	slices.SortStableFunc(effects, func(a, b Effect) int { return a.Started.Compare(b.Started) })
	return effects
}

// OpenEffects returns the open effects of a session.
func (tx *Tx) OpenEffects(session string) []Effect {
	return sortedByID(tx.effects(isOpen+` AND session_id = $1`, session))
}

// OpenEffectsOn returns the open effects that a host has claimed, or with "" those of no host. It leaves
// out those that wait for their tool.
func (tx *Tx) OpenEffectsOn(host string) []Effect {
	return sortedByID(tx.effects(`state IN ('claimed', 'in_doubt') AND host = $1`, host))
}

// OpenEffectsLeftBehind returns the open effects that a run which has ended may answer for: its own,
// and those of any child.
func (tx *Tx) OpenEffectsLeftBehind() []Effect {
	return sortedByID(tx.effects(isOpen + ` AND (SELECT count(*) FROM runs WHERE runs.run_key = owner.run_key AND (live = 0 OR parent_key <> '')) > 0`))
}

// RunsWithOpenEffects returns the live runs and the children that have any.
func (tx *Tx) RunsWithOpenEffects() []Run {
	return bodies[Run](tx, `SELECT body FROM runs WHERE (live = 1 OR parent_key <> '') AND run_key IN (SELECT run_key FROM effects WHERE `+isOpen+`)`)
}

// sortedByID stands in for ORDER BY id, which tempts a planner to walk the whole primary key.
func sortedByID(effects []Effect) []Effect {
	slices.SortFunc(effects, func(a, b Effect) int { return strings.Compare(a.ID, b.ID) })
	return effects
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

// Pushes returns the pushes of a session that are known to have happened, the latest first.
func (tx *Tx) Pushes(session string) []Effect {
	pushes := slices.DeleteFunc(tx.effects(`kind = 'push' AND session_id = $1`, session), func(e Effect) bool {
		received := e.Receipt != nil && !e.Receipt.Failed
		confirmed := e.Decision != nil && e.Decision.Verdict == agent.VerdictApplied
		return !received && !confirmed
	})
	slices.SortFunc(pushes, func(a, b Effect) int { return b.Started.Compare(a.Started) })
	return pushes
}

// Heirs returns the live runs that may be parked on an effect of this run: those that have its
// session, or the session of an ancestor that has ended.
func (tx *Tx) Heirs(run Run) []Run {
	var heirs []Run
	for _, above := range tx.WithAncestors(run) {
		holder, held := tx.FindHolder(above.Session)
		if held && holder.Live() && (above.Key == run.Key || holder.Key != above.Key) {
			heirs = append(heirs, holder)
		}
	}
	return heirs
}
