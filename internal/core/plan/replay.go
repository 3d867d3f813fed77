package plan

import "github.com/reckon/reckon/internal/tools"

// Replay is what a replay pins of the run that it takes again.
type Replay struct {
	// RunID, Key and Session are the past run's.
	RunID   string `json:"run_id"`
	Key     string `json:"key"`
	Session string `json:"session"`
	// Tools are the past run's. The stored plan has none of its own, so a worker too old to know of
	// replays finds nothing that it could run.
	Tools []tools.Spec `json:"tools,omitempty"`

	// Head, Todo and Revealed are as they were before the first turn that is taken again.
	Head     string   `json:"head"`
	Todo     string   `json:"todo,omitempty"`
	Revealed []string `json:"revealed,omitempty"`
	// Turns are the record, from that turn on.
	Turns []RecordedTurn `json:"turns,omitempty"`
}

// RecordedTurn says where a past turn is in the transcript, of which the replay has a copy.
type RecordedTurn struct {
	Number int `json:"number"`
	// Entries are the hashes of the reply, and of what the model was told after it.
	Entries []string `json:"entries,omitempty"`
	// Revealed lists the deferred tools that were shown after the turn, if it searched for any.
	Revealed []string `json:"revealed,omitempty"`
	// Closing marks the answer with which the run succeeded. No model read what came after it.
	Closing bool `json:"closing,omitempty"`
	// HandsTo is the agent that took the next turn, if this one handed off.
	HandsTo *RecordedAgent `json:"hands_to,omitempty"`
}

// RecordedAgent is what a replay's model is shown once the conversation has been handed off.
type RecordedAgent struct {
	Name     string       `json:"name"`
	Model    string       `json:"model"`
	System   string       `json:"system"`
	Tools    []tools.Spec `json:"tools,omitempty"`
	Deferred []string     `json:"deferred,omitempty"`
}

// ReplayAs returns a replay's plan for another agent.
func (p *Plan) ReplayAs(next RecordedAgent) *Plan {
	record := *p.Replay
	record.Tools = next.Tools
	return &Plan{
		Request:  p.Request,
		Digest:   p.Digest,
		Session:  p.Session,
		Limits:   p.Limits,
		Timeout:  p.Timeout,
		Origin:   p.Origin,
		Replay:   &record,
		HandedTo: next.Name,
		Model:    next.Model,
		System:   next.System,
		Deferred: next.Deferred,
	}
}
