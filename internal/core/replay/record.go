// Package replay answers a model's calls from the record of a past run. The record is that run's
// transcript: whatever its model was told, be it a result, a refusal or that an outcome is unknown.
//
// Nothing here can reach a tool. A replay's turn gives its workflow no call to dispatch, and its plan
// has no workspace and no hooks. Behind that, the catalog finds no tool for a replay, and the journal
// takes no claim from one.
package replay

import (
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
)

// Pin returns the record of a run that has ended, from one of its turns on. It leaves the tools and
// the to-do list to the caller.
func Pin(tx *store.Tx, past store.Run, from int) (*plan.Replay, error) {
	start, err := tx.TurnStart(past, from)
	if err != nil {
		return nil, err
	}
	pinned := &plan.Replay{RunID: past.ID, Key: past.Key, Session: past.Session, Head: start.Head, Revealed: revealedAt(tx, past, from)}

	lineage := tx.Lineage(past.Session, past.Head)
	kept := slices.Index(lineage, start.Head)
	if kept < 0 {
		return nil, agent.Errorf(agent.CodeSessionCorrupt, "the transcript of run %s does not lead through its turn %d", past.ID, from)
	}
	entries := map[int][]string{}
	for _, hash := range lineage[kept+1:] {
		// A replay makes room for itself, as its own model needs it.
		if entry := tx.Entry(past.Session, hash); !entry.Base {
			entries[entry.Step] = append(entries[entry.Step], hash)
		}
	}

	for i, step := range tx.Steps(past.Key, from) {
		number := from + i
		turn := plan.RecordedTurn{Number: number, Entries: entries[number]}
		turn.Closing = number == past.Step && past.Result.Outcome == agent.Succeeded
		if slices.ContainsFunc(step.Calls, func(call chat.Call) bool { return call.Name == plan.ToolSearch }) {
			turn.Revealed = revealedAt(tx, past, number+1)
		}
		pinned.Turns = append(pinned.Turns, turn)
	}
	return pinned, nil
}

// revealedAt makes do with all that the run ever found, where a turn does not say what it was shown.
func revealedAt(tx *store.Tx, past store.Run, number int) []string {
	start, err := tx.TurnStart(past, number)
	if err != nil || start.Asked == nil {
		return past.Revealed
	}
	return start.Asked.Revealed
}

// pastTurn is a recorded turn, as its model lived it.
type pastTurn struct {
	plan.RecordedTurn
	// calls are as they were run, without one that gave the run's answer. results has theirs, by id.
	calls   []chat.Call
	results map[string]chat.Message
	// news is what else the model was told before its next turn.
	news []chat.Message
	// answered is set if the reply was an answer.
	answered bool
	todo     *string
}

// awaitsAnswer reports whether the run went on past an answer: for a person's message, say, or a
// failed check. The replay hears of that once it has given its own answer.
func (t pastTurn) awaitsAnswer() bool { return t.answered && len(t.news) > 0 }

func loadTurn(tx *store.Tx, p *plan.Plan, recorded plan.RecordedTurn) pastTurn {
	turn := pastTurn{RecordedTurn: recorded, results: map[string]chat.Message{}}
	for _, hash := range recorded.Entries {
		entry := tx.Entry(p.Session, hash)
		if entry.Todo != nil {
			turn.todo = entry.Todo
		}
		for _, message := range entry.Messages {
			turn.add(p, message)
		}
	}
	return turn
}

func (t *pastTurn) add(p *plan.Plan, message chat.Message) {
	switch {
	case message.Role == chat.Assistant:
		t.calls = slices.DeleteFunc(p.MendCalls(message.Calls), func(call chat.Call) bool { return isAnswer(p, call) })
		t.answered = len(message.Calls) == 0 || len(t.calls) < len(message.Calls)
	case message.Role == chat.Tool:
		t.results[message.CallID] = message
	case message.Remark == chat.Unfinished:
		t.answered = false
	case message.Remark == "" && !t.Closing: // a replay that earns a remark gets its own
		t.news = append(t.news, message)
	}
}

// isAnswer reports whether a call hands in the run's output, which a replay is free to word anew.
func isAnswer(p *plan.Plan, call chat.Call) bool {
	spec, _ := p.Spec(call.Name)
	return spec.Traits.Final
}
