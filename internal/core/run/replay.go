package run

import (
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
)

// beginReplay fills a replay's session with a copy of the past run's transcript, which has the prompt
// already. From here on the replay needs nothing of that run's.
func (r *Run) beginReplay(s *State) error {
	past := r.Plan.Replay
	s.Tx.Lock(past.Session)
	if !s.Tx.Kept(past.Key) {
		return agent.Errorf(agent.CodeNotFound, "the records of run %q have been deleted", past.RunID)
	}
	s.Tx.CopyTranscript(past.Session, s.Session.ID)
	s.Session.Head = past.Head
	s.Session.Todo = past.Todo
	s.Run.Began = past.Head
	s.Run.Revealed = past.Revealed
	s.Run.Replay = &store.ReplayPlace{}
	s.Warn(fmt.Sprintf("this is a replay of run %s: its results are recorded ones, and no tool, hook or check ran", past.RunID))

	s.Tx.PutPlan(r.Key, plainjson.Must(r.Plan))
	s.save()
	return s.Tx.Advance(r.Key, r.Task.Position)
}
