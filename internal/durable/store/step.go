package store

import (
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/wire"
)

// Step is a model's reply and what the run made of it.
type Step struct {
	Reply wire.AskModelOutput `json:"reply"`
	Calls []chat.Call         `json:"calls,omitempty"`
	// Withheld, if set, answers each of the calls in place of a dispatch.
	Withheld string `json:"withheld,omitempty"`
	// Failure, if set, ends the run at this step.
	Failure *agent.Error `json:"failure,omitempty"`
	// Before is the session's head when the model was asked.
	Before string `json:"before"`
	// Asked is how the model was asked. Format 1 does not have it.
	Asked *Asked `json:"asked,omitempty"`
	// Checkpoint is the workspace before the step changed it.
	Checkpoint string `json:"checkpoint,omitempty"`
}

// Step loads a step that the store must have.
func (tx *Tx) Step(key string, number int) Step {
	step, found := tx.FindStep(key, number)
	tx.require(found, fmt.Sprintf("step %d of run", number), key)
	return step
}

// FindStep loads a step of a run. The first is number 1.
func (tx *Tx) FindStep(key string, number int) (Step, bool) {
	return first(lookUpAll[Step](tx, StepOf(key, number)))
}

// LastStep loads the last step that has a reply, or a blank one if the run has had none.
func (tx *Tx) LastStep(run Run) Step {
	if run.Step == 0 {
		return Step{}
	}
	return tx.Step(run.Key, run.Step)
}

// Steps returns a run's steps in order, beginning with number from.
func (tx *Tx) Steps(key string, from int) []Step {
	return bodies[Step](tx, `SELECT body FROM steps WHERE run_key = $1 AND step >= $2 ORDER BY step`, key, from)
}

// PutStep stores a step of a run.
func (tx *Tx) PutStep(key string, number int, step Step) {
	tx.exec(`INSERT INTO steps (run_key, step, body) VALUES ($1, $2, $3) ON CONFLICT (run_key, step) DO UPDATE SET body = excluded.body`,
		key, number, encode(tx, step))
}
