package store

import (
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Pushes returns the pushes of a session that are known to have happened, the latest first.
func (tx *Tx) Pushes(session string) []Effect {
	closed := bodies[Effect](tx, `SELECT body FROM effects WHERE state IN ('settled', 'decided') AND session_id = $1 AND id LIKE $2`,
		session, "%."+string(wire.KindPush)+".%")
	pushes := slices.DeleteFunc(closed, func(e Effect) bool {
		applied := e.Receipt != nil && !e.Receipt.Failed || e.Decision != nil && e.Decision.Verdict == agent.VerdictApplied
		return e.Call.Kind != wire.KindPush || !applied
	})
	slices.SortFunc(pushes, func(a, b Effect) int { return b.Started.Compare(a.Started) })
	return pushes
}
