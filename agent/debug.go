package agent

import (
	"errors"
	"fmt"
	"reflect"
)

// Inspection is the request of one turn, made again from the run's plan and transcript.
type Inspection struct {
	Turn int `json:"turn"`
	// Profile is the one that was asked, and Model and API are as it had them then.
	Profile string `json:"profile"`
	Model   string `json:"model"`
	API     string `json:"api"`
	// Body is the HTTP request's, with no header and no key. For an API that the worker's author
	// added, it is the provider.Request as JSON.
	Body []byte `json:"body"`
	// Exact is set if Body has the digest of what was sent. Otherwise Caveat says why not.
	Exact  bool   `json:"exact"`
	Caveat string `json:"caveat,omitempty"`
	// Text is the system prompt, the tools' names and the conversation, laid out for a person.
	Text string `json:"text"`
}

// ForkPoint is a place in a session's past: just before a turn of one of its runs.
type ForkPoint struct {
	// RunID is empty for the session's last run.
	RunID string `json:"run_id,omitempty"`
	// Turn is the first turn to leave out, counted from 1.
	Turn int `json:"turn"`
}

// Replay makes a run ask the model again what a past run asked, and answer its calls from that
// run's record. No tool, hook or check runs. The replay fails with [CodeReplayDiverged] at the
// first call that differs.
//
// The request's Model, Instructions and Budget replace the past run's, if they are set. Its
// Scope.Tenant must be that run's. It may also have Scope.Project, Metadata and Stream, and no more.
type Replay struct {
	// RunID names a run that has ended.
	RunID string `json:"run_id"`
	// FromTurn is the first turn to take again. Zero means 1.
	FromTurn int `json:"from_turn,omitempty"`
}

// Divergence is where a replay left its record.
type Divergence struct {
	// Turn is the replay's own, counted from 1, and RecordedTurn the past run's.
	Turn         int `json:"turn"`
	RecordedTurn int `json:"recorded_turn"`
	// Call is nil if the model gave its answer with recorded calls still to come. Recorded is nil
	// if the past run made no call there. Arguments of over 16 KiB are cut, and given as a string.
	Call     *ToolCall `json:"call,omitempty"`
	Recorded *ToolCall `json:"recorded,omitempty"`
}

// checkReplay refuses what a replay would ignore.
func (r Request) checkReplay() error {
	switch {
	case r.Replay == nil:
		return nil
	case r.Replay.RunID == "":
		return errors.New("replay has no run_id")
	case r.Replay.FromTurn < 0:
		return fmt.Errorf("replay.from_turn is %d; turns are counted from 1", r.Replay.FromTurn)
	case r.Scope.Session != "":
		return errors.New("a replay has a session to itself, which no run can go on in; leave out scope.session")
	}
	taken := Request{
		Replay:       r.Replay,
		Model:        r.Model,
		Instructions: r.Instructions,
		Budget:       r.Budget,
		Scope:        r.Scope,
		Metadata:     r.Metadata,
		Stream:       r.Stream,
	}
	if !reflect.DeepEqual(r, taken) {
		return errors.New("a replay takes only model, instructions, budget, scope, metadata and stream; the rest comes from the past run")
	}
	return nil
}
