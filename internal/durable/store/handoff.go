package store

import (
	"encoding/json"
	"slices"

	"github.com/reckon/reckon/internal/text"
)

// Handoff is the passing of a run's conversation to another agent.
type Handoff struct {
	Agent string `json:"agent"`
	// From is the agent's first step.
	From int `json:"from"`
	// Plan is the digest of the agent's plan.
	Plan string `json:"plan"`
	// Planning is set if the agent starts in plan mode.
	Planning bool `json:"planning,omitempty"`
	// Begun is set once that step has begun.
	Begun bool `json:"begun,omitempty"`
}

// HandoffAt returns the handoff that is in force at a step, if there is one.
func (r Run) HandoffAt(step int) (Handoff, bool) {
	for _, handoff := range slices.Backward(r.Handoffs) {
		if handoff.From <= step {
			return handoff, true
		}
	}
	return Handoff{}, false
}

// AgentAt returns the agent to which the conversation had been handed by a step, or "".
func (r Run) AgentAt(step int) string {
	if handoff, handed := r.HandoffAt(step); handed {
		return handoff.Agent
	}
	return r.Agent
}

// PutHandoffPlan stores a further plan of a run, and returns its digest.
func (tx *Tx) PutHandoffPlan(key string, plan json.RawMessage) string {
	digest := text.Digest(plan)
	tx.exec(`INSERT INTO handoff_plans (run_key, digest, body) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, key, digest, string(plan))
	return digest
}

// HandoffPlan loads a plan that the store must have.
func (tx *Tx) HandoffPlan(key, digest string) json.RawMessage {
	plan, found := body[json.RawMessage](tx, `SELECT body FROM handoff_plans WHERE run_key = $1 AND digest = $2`, key, digest)
	tx.require(found, "plan", digest)
	return plan
}
