package store

import (
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
)

// Owner is one Temporal execution of a run, and the position of its activity.
type Owner struct {
	Key, Execution string
	// Session, if it is known, saves a trip.
	Session string
	// Position is nil only for ending a run that has a gap.
	Position *Position
}

// LastExecution returns the execution that had the run last. A console's hold has none.
func (r Run) LastExecution() string {
	if len(r.Executions) == 0 {
		return ""
	}
	return r.Executions[len(r.Executions)-1]
}

// Admits reports whether an execution may work on the run.
func (r Run) Admits(execution string) bool {
	return len(r.Executions) > r.Epoch && r.LastExecution() == execution
}

// Own locks a run and its session for the execution that may work on them, and advances its
// position. It returns [ErrEnded] to any other execution.
func (tx *Tx) Own(o Owner) (Run, Session, error) {
	tx.LockSessionOf(o.Key)
	tx.Expect(SessionOf(o.Session))
	tx.ExpectAdvance(o.Position)
	run, found := tx.FindRun(o.Key)
	session, kept := tx.FindSession(run.Session)
	if err := tx.Advance(o.Key, o.Position); err != nil {
		return run, session, err
	}
	switch {
	case !found || !kept:
		return run, session, ErrDeleted
	case run.Gap && o.Position != nil:
		return run, session, ErrBehind
	case !run.Admits(o.Execution):
		return run, session, ErrEnded
	}
	return run, session, nil
}

// TakeOver gives a locked run to an execution, and fences all the others. An ended run takes its
// session again, unless something has built on its end.
func (tx *Tx) TakeOver(run Run, execution string) error {
	session, kept := tx.FindSession(run.Session)
	if !kept || !tx.Kept(run.Key) {
		return ErrDeleted
	}
	if session.Owner != run.Key || !run.Live() && session.Head != run.Head {
		return agent.Errorf(agent.CodeSessionMoved, "the session has moved on since this run last had it; start a new run")
	}
	if tx.HasReported(run.Key) {
		return ErrReported
	}
	if !run.Live() {
		if holder, held := tx.TakeLease(run); held {
			return agent.Errorf(agent.CodeSessionMoved, "run %s has taken the workspace %s since this run last had it", holder.ID, holder.Lease)
		}
	}
	run.Executions = slices.DeleteFunc(run.Executions, func(other string) bool { return other == execution })
	run.Epoch = len(run.Executions)
	run.Executions = append(run.Executions, execution)
	run.Ended = time.Time{}
	run.Stopping = false
	tx.PutRun(run)
	return nil
}
