package store

import (
	"cmp"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
)

const (
	maxDecidedName = 100
	maxDecidedText = 500
)

func brief(record agent.Decided) (agent.Decided, bool) {
	record.By = text.Line(record.By, maxDecidedName)
	record.About = text.Line(record.About, maxDecidedText)
	record.Why = text.Line(record.Why, maxDecidedText)
	return record, true
}

// Decision returns the record of what was decided, if anything has been.
func (q Question) Decision() (agent.Decided, bool) {
	record := agent.Decided{ID: q.Pending.ID, Time: q.Decided, By: q.DecidedBy(), About: q.Pending.Tool}
	if q.Call != nil {
		record.About = q.Call.Summary
	}
	switch {
	case q.Answer != nil:
		record.What = "answered"
		record.About = q.Pending.Reason
		record.Why = q.Answer.Text
		return brief(record)
	case q.Approval == nil:
		return record, false
	case !q.Approval.Approved:
		record.What = "denied"
	case q.Approval.Arguments != "":
		record.What = "edited"
		record.About += " → " + string(plainjson.Unescape([]byte(q.Approval.Arguments)))
	default:
		record.What = "approved"
	}
	record.Why = q.Approval.Message
	return brief(record)
}

// Verdict returns the record of a person's verdict or of a completion, if there has been one.
func (e Effect) Verdict() (agent.Decided, bool) {
	record := agent.Decided{ID: e.ID, Time: e.Moved(), By: e.decidedBy(), About: cmp.Or(e.Call.Summary, e.Tool)}
	switch {
	case e.Decision != nil:
		record.What = string(e.Decision.Verdict)
		record.Why = e.Decision.Evidence
	case e.Token != "":
		record.What = "completed"
	default:
		return record, false
	}
	return brief(record)
}

// FindDecision returns what was decided about a question or an effect.
func (tx *Tx) FindDecision(id string) (agent.Decided, bool) {
	if q, asked := tx.FindQuestion(id); asked {
		return q.Decision()
	}
	e, _ := tx.FindEffect(id) // a blank one has no verdict
	return e.Verdict()
}

// Decisions returns all that was decided in a run, oldest first.
func (tx *Tx) Decisions(key string) (all []agent.Decided) {
	for _, q := range bodies[Question](tx, `SELECT body FROM questions WHERE run_key = $1`, key) {
		if record, decided := q.Decision(); decided {
			all = append(all, record)
		}
	}
	for _, e := range tx.effects(`run_key = $1 AND (state = 'decided' OR decided_by <> '')`, key) {
		if record, decided := e.Verdict(); decided {
			all = append(all, record)
		}
	}
	slices.SortFunc(all, func(a, b agent.Decided) int { return a.Time.Compare(b.Time) })
	return all
}
