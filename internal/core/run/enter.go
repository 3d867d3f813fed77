package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// ErrStopping ends a task of a run that is being halted.
var ErrStopping = agent.Errorf(agent.CodeCanceled, "the run is stopping")

// Enter is [Keeper.Load] and then [Run.Enter].
func (k *Keeper) Enter(ctx context.Context, t task.Task, ref wire.Ref) (*Run, error) {
	r, err := k.Load(ctx, t, ref)
	if err != nil {
		return nil, err
	}
	return r, r.Enter(ctx)
}

// Enter is where a task that is to take a run further begins. It refuses unless Temporal, the store and
// this host's data directory agree on how far the run has come, and the task's execution has it.
func (r *Run) Enter(ctx context.Context) error {
	return r.EnterAndRead(ctx, func(*store.Tx, store.Run) {})
}

// EnterAndRead is [Run.Enter] and then [Run.Peek], in one trip unless the run must be taken over.
// After an error, what read has seen is of no use.
func (r *Run) EnterAndRead(ctx context.Context, read func(*store.Tx, store.Run), expected ...store.Lookup) error {
	marks := r.Task.Position.Marks()
	var record store.Run
	var known, behind, admitted bool
	found, err := r.keeper.journal.CompareWith(ctx, r.Plan.Session, func(tx *store.Tx) {
		tx.Expect(expected...)
		tx.ExpectMarks(marks...)
		record, known = tx.FindRun(r.Key)
		behind = record.Gap || tx.Lacks(r.Key, marks...)
		admitted = record.Admits(r.Task.Execution)
		if admitted && !behind {
			read(tx, record)
		}
	})
	switch {
	case err != nil:
		return err
	case found.Any() && known && record.Live():
		// Only this host knows, and the run may well be ended on another.
		return cmp.Or(r.recordGap(ctx, found), error(store.ErrBehind))
	case behind, found.Any():
		return store.ErrBehind
	case !known:
		return store.ErrDeleted
	case admitted && record.Stopping && record.Live():
		// A Temporal that was restored may have forgotten the cancel.
		return ErrStopping
	case admitted:
		return nil
	}
	if err := r.takeOver(ctx, record); err != nil {
		return err
	}
	return r.Peek(ctx, read, expected...)
}

// takeOver gives the run to the task's execution, if that has replaced the one in record through
// continue-as-new, a reset or a retry. Only Temporal can tell such an execution from one whose
// activity comes late, which gets [store.ErrEnded].
func (r *Run) takeOver(ctx context.Context, record store.Run) error {
	execution := r.Task.Execution
	if record.Admits(execution) {
		return nil
	}
	// An execution outlasts its run's end by a little, and must not undo it.
	if !record.Live() && (record.Gap || slices.Contains(record.Executions, execution)) {
		return store.ErrEnded
	}
	running, err := r.keeper.cluster.IsRunning(ctx, r.Task.WorkflowID, execution)
	if err != nil {
		return err
	}
	if !running {
		return store.ErrEnded
	}
	var now store.Run
	var overtaken bool
	err = r.Store.Write(ctx, func(tx *store.Tx) error {
		now = tx.LockRun(r.Key)
		// If the run has changed hands meanwhile, Temporal's answer may be out of date.
		overtaken = !slices.Equal(now.Executions, record.Executions)
		if overtaken {
			return nil
		}
		return tx.TakeOver(now, execution)
	})
	if errors.Is(err, store.ErrMissing) {
		return errLostMeanwhile
	}
	if err == nil && overtaken {
		return r.takeOver(ctx, now)
	}
	return err
}

// KeyFor returns the key under which a workflow's run is stored. That is the workflow's own, unless
// Temporal has lost an earlier run of this id that has acted or still may. A caller who starts that
// again must get that run, as they would have from Temporal, and not a second one.
func (k *Keeper) KeyFor(ctx context.Context, t task.Task, in wire.PreflightInput) (string, error) {
	var earlier store.Run
	var other, kept, acted bool
	err := k.store.Read(ctx, func(tx *store.Tx) error {
		earlier, other = tx.FindLatestRun(t.WorkflowID)
		other = other && earlier.Key != in.Key && !in.Delegated
		kept = other && tx.Kept(earlier.Key)
		if kept {
			acted = mayHaveActed(earlier, tx.RunEffects(earlier.Key))
		} else {
			acted = other && tx.HasPastEffects(earlier)
		}
		return nil
	})
	switch {
	case err != nil || !other:
		return in.Key, err
	case earlier.Restarted == in.Key:
		return earlier.Key, nil
	case !acted && !earlier.Live():
		return in.Key, nil
	}
	if lost, err := k.cluster.HasLost(ctx, earlier); err != nil || !lost {
		return in.Key, err
	}
	if !kept {
		return "", agent.Errorf(agent.CodeIDConflict, "run %s has been erased, and may have acted; see `reckon effects`, and give a new run another id", earlier.ID)
	}
	same, err := k.hasRequest(ctx, earlier.Key, in.Request)
	switch {
	case err != nil:
		return "", err
	case same:
		return earlier.Key, k.rejoin(ctx, t, earlier.Key, in.Key)
	case acted:
		return "", agent.Errorf(agent.CodeIDConflict,
			"Temporal has lost run %s, but the store has it, and it may have acted; see `reckon transcript`, and give a new run another id", earlier.ID)
	}
	return in.Key, nil
}

func (k *Keeper) hasRequest(ctx context.Context, key string, sent []byte) (bool, error) {
	request, err := agent.ParseRequest(sent)
	if err != nil {
		return false, err
	}
	r, err := k.Visit(ctx, key)
	return err == nil && r.Plan.Digest == wire.RequestDigest(request), err
}

// rejoin ties a stored run to the workflow, begun with the execution first, that now stands for it.
func (k *Keeper) rejoin(ctx context.Context, t task.Task, key, first string) error {
	return k.store.Write(ctx, func(tx *store.Tx) error {
		record := tx.LockRun(key)
		record.Restarted = first
		if !record.Live() && !slices.Contains(record.Executions, t.Execution) {
			// Fenced from the start, the execution can only pass the stored result on.
			record.Executions = append(record.Executions, t.Execution)
			record.Epoch = len(record.Executions)
		}
		tx.PutRun(record)
		return nil
	})
}

// CheckWanted is for a task that has waited, and is about to start something. The store does not hear of a
// workflow that was terminated meanwhile. If Temporal cannot say, the task goes on.
func (r *Run) CheckWanted(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if running, err := r.keeper.cluster.IsRunning(asking, r.Task.WorkflowID, r.Task.Execution); err == nil && !running {
		return store.ErrEnded
	}
	must, err := store.GetOne(ctx, r.Store, func(tx *store.Tx) bool { return tx.MustStop(tx.Run(r.Key)) })
	if must {
		return ErrStopping
	}
	return err
}
