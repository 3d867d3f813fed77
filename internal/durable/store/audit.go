package store

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
)

// Place is a row of a list that is ordered by time and then by id. The zero value comes before all.
type Place struct {
	Millis int64
	ID     string
}

// Compare orders two places as the lists do, but for the collation of ids.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Millis, other.Millis), strings.Compare(p.ID, other.ID))
}

// byteOrder makes PostgreSQL order ids as SQLite and Go do.
func (tx *Tx) byteOrder(column string) string {
	if tx.store.postgres {
		return column + ` COLLATE "C"`
	}
	return column
}

// listing is the end of a query for one page of such a list.
type listing struct {
	conditions []string
	args       []any
}

func (l *listing) where(condition string, arg any) {
	l.args = append(l.args, arg)
	l.conditions = append(l.conditions, fmt.Sprintf(condition, len(l.args)))
}

// page orders the rows by two columns, and keeps those that follow a place.
func (tx *Tx) page(l listing, time, id string, after Place, limit int) (string, []any) {
	id = tx.byteOrder(id)
	n := len(l.args)
	follows := fmt.Sprintf(`%[1]s >= $%[3]d AND (%[1]s > $%[3]d OR %[2]s > $%[4]d)`, time, id, n+1, n+2)
	query := fmt.Sprintf(`%s ORDER BY %s, %s LIMIT $%d`, strings.Join(append(slices.Clip(l.conditions), follows), " AND "), time, id, n+3)
	return query, append(slices.Clip(l.args), after.Millis, after.ID, limit)
}

// tenantOfOwner is that of a row under the name owner.
const tenantOfOwner = `(SELECT tenant FROM runs WHERE runs.run_key = owner.run_key)`

// Awaiting is something that waits for a person.
type Awaiting struct {
	Place
	RunKey  string
	Pending agent.Pending
}

// AwaitingPeople returns up to limit of them, oldest first: a tenant's, or with nil all. They are the
// questions and the unknown outcomes of live runs, and all that ended runs have left open.
func (tx *Tx) AwaitingPeople(tenant *string, after Place, limit int) (all []Awaiting) {
	var filter listing
	if tenant != nil {
		filter.where(tenantOfOwner+` = $%d`, *tenant)
	}
	query, args := tx.page(filter, "asked", "id", after, limit)
	for _, q := range bodies[Question](tx, `SELECT body FROM questions owner WHERE waiting = 1 AND `+query, args...) {
		all = append(all, Awaiting{Place{millis(q.Pending.Since), q.Pending.ID}, q.RunKey, q.Pending})
	}
	// "+ 0" keeps a planner to the index of open effects.
	query, args = tx.page(filter, "started + 0", "id", after, limit)
	const unknown = `state IN ('claimed', 'in_doubt') AND (state = 'in_doubt' OR (SELECT live FROM runs WHERE runs.run_key = owner.run_key) = 0) AND `
	for _, e := range tx.effects(unknown+query, args...) {
		all = append(all, Awaiting{Place{millis(e.Started), e.ID}, e.RunKey, e.Pending()})
	}
	slices.SortFunc(all, func(a, b Awaiting) int { return a.Compare(b.Place) })
	return all[:min(len(all), limit)]
}

// Outcome is what is known to have come of the effect. A receipt outweighs a verdict.
func (e Effect) Outcome() agent.EffectOutcome {
	switch {
	case e.Open(), e.State == Void && e.Partial:
		return agent.EffectUnknown
	case e.Receipt != nil && e.Receipt.Order != nil: // a child was started, whose own records say what it did
		return agent.EffectApplied
	case e.State == Void, e.Receipt != nil && e.Receipt.Harmless.Proven():
		return agent.EffectNotApplied
	case e.Receipt != nil && e.Receipt.Failed:
		return agent.EffectFailed
	case e.Receipt != nil, e.Decision.Verdict == agent.VerdictApplied, e.Decision.Verdict == agent.VerdictAdopt:
		return agent.EffectApplied
	case e.Decision.Verdict == agent.VerdictNotApplied:
		return agent.EffectNotApplied
	}
	return agent.EffectUnknown
}

// outline is the part of an effect's record that has no content.
func (e Effect) outline(tenant string) agent.Effect {
	return agent.Effect{
		ID:         e.ID,
		RunID:      e.RunID,
		Tenant:     tenant,
		Tool:       e.Tool,
		State:      string(e.State),
		Outcome:    e.Outcome(),
		ApprovedBy: e.ApprovedBy,
		DecidedBy:  e.decidedBy(),
		Time:       e.Started,
	}
}

// keepOutlines lets the audit outlive a run.
func (tx *Tx) keepOutlines(r Run) {
	for _, stored := range slices.DeleteFunc(tx.RunEffects(r.Key), Effect.Reads) {
		e := stored.outline(r.Scope.Tenant)
		tx.exec(`INSERT INTO past_effects (id, run_id, tenant, tool, state, outcome, approved_by, decided_by, started)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`,
			e.ID, e.RunID, e.Tenant, e.Tool, e.State, string(e.Outcome), e.ApprovedBy, e.DecidedBy, millis(e.Time))
	}
}

// HasPastEffects reports whether a run that has been deleted may have changed the world.
func (tx *Tx) HasPastEffects(r Run) bool {
	_, found := value[int](tx, `SELECT 1 FROM past_effects WHERE started >= $1 AND run_id = $2 AND outcome <> $3 LIMIT 1`,
		millis(r.Started), r.ID, string(agent.EffectNotApplied))
	return found
}

// Audited is a record of the journal. Its arguments and result are whole, and may hold secrets.
type Audited struct {
	Place
	Effect agent.Effect
	// Reads is set if it is no effect, and has a record only because it waited.
	Reads bool
}

// Audit returns up to limit records, oldest first. tenant, unless it is nil, takes the place of the filter's.
func (tx *Tx) Audit(tenant *string, filter agent.EffectFilter, after Place, limit int) (all []Audited) {
	if from := (Place{Millis: millis(filter.From)}); after.Compare(from) < 0 {
		after = from
	}
	narrow := func(tenantColumn string) (string, []any) {
		var l listing
		if tenant != nil {
			l.where(tenantColumn+` = $%d`, *tenant)
		}
		if filter.Tool != "" {
			l.where(`tool = $%d`, filter.Tool)
		}
		if !filter.To.IsZero() {
			l.where(`started < $%d`, millis(filter.To))
		}
		return tx.page(l, "started", "id", after, limit)
	}
	query, args := narrow(tenantOfOwner)
	for _, e := range tx.effects(query, args...) {
		record := e.outline(tx.Run(e.RunKey).Scope.Tenant)
		record.Arguments = e.Arguments
		if e.Receipt != nil {
			record.Result = e.Receipt.Text
		}
		all = append(all, Audited{Place: Place{millis(e.Started), e.ID}, Effect: record, Reads: e.Reads()})
	}
	query, args = narrow("tenant")
	all = append(all, tx.pastEffects(query, args)...)
	slices.SortFunc(all, func(a, b Audited) int { return a.Compare(b.Place) })
	return all[:min(len(all), limit)]
}

func (tx *Tx) pastEffects(condition string, args []any) []Audited {
	fields := func(a *Audited) []any {
		e := &a.Effect
		return []any{&a.ID, &e.RunID, &e.Tenant, &e.Tool, &e.State, &e.Outcome, &e.ApprovedBy, &e.DecidedBy, &a.Millis}
	}
	past := rows(tx, fields, `SELECT id, run_id, tenant, tool, state, outcome, approved_by, decided_by, started FROM past_effects WHERE `+condition, args...)
	for i, a := range past {
		past[i].Effect.ID = a.ID
		past[i].Effect.Time = time.UnixMilli(a.Millis)
		past[i].Effect.Deleted = true
	}
	return past
}
