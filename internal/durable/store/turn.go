package store

import (
	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/llm"
)

// Asked is what it takes to make a turn's request again, besides the plan and the transcript.
type Asked struct {
	// Profile is the one that was asked: the run's own, or a fallback.
	Profile string `json:"profile"`
	// Revealed lists the deferred tools that were shown.
	Revealed []string `json:"revealed,omitempty"`
	// Trial is set if a recap stood in for the conversation. The transcript has it, as a fresh branch.
	Trial bool     `json:"trial,omitempty"`
	Form  llm.Form `json:"form"`
}

// TurnStart is where a turn began.
type TurnStart struct {
	// Head is the session's when the model was asked.
	Head string `json:"head"`
	// Asked is nil for a turn that release 1 took.
	Asked *Asked `json:"asked,omitempty"`
}

// TurnStart finds a turn of a run: one with a reply, or the next if its request has failed.
func (tx *Tx) TurnStart(run Run, number int) (TurnStart, error) {
	last := run.Step
	if run.Unanswered != nil {
		last++
	}
	switch {
	case number < 1 || number > last:
		return TurnStart{}, agent.Errorf(agent.CodeInvalidRequest, "run %s has %d turns, and so no turn %d", run.ID, last, number)
	case number > run.Step:
		return *run.Unanswered, nil
	}
	step := tx.Step(run.Key, number)
	return TurnStart{Head: step.Before, Asked: step.Asked}, nil
}

// ReplayPlace is how much of its record a replay has used up.
type ReplayPlace struct {
	// Passed counts the recorded turns that are behind it, and Matched lists the calls of the next
	// one that have been answered.
	Passed  int   `json:"passed"`
	Matched []int `json:"matched,omitempty"`
	// Answered is the last of the replay's own steps whose answer has moved it on.
	Answered int `json:"answered,omitempty"`
}

// ErrReplay refuses what a replay must never do.
var ErrReplay = agent.Errorf(agent.CodeInternal, "the run is a replay, in which nothing may act")

// isReplay is false for a run that the store lacks.
func (tx *Tx) isReplay(key string) bool {
	run, _ := tx.FindRun(key)
	return run.Replay != nil
}
