package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

var errStopping = agent.Errorf(agent.CodeCanceled, "the run is stopping")

// enter loads the run that a task is to take further. It refuses unless Temporal, the store and
// this host's data directory agree on how far the run has come, and the task's execution has it.
func (e *Engine) enter(ctx context.Context, task Task, ref wire.Ref) (*run, error) {
	r, err := e.resume(ctx, task, ref)
	if err != nil {
		return nil, err
	}
	found, err := e.journal.Compare(ctx, r.plan.Session)
	if err != nil {
		return nil, err
	}
	var record store.Run
	err = e.Store.Read(ctx, func(tx *store.Tx) error {
		record, _ = tx.Run(r.key)
		if record.Gap || found.Any() || tx.Lacks(r.key, task.Position.Marks()...) {
			return store.ErrBehind
		}
		return nil
	})
	if errors.Is(err, store.ErrBehind) && found.Any() && record.Key != "" && record.Live() {
		// Only this host knows, and the run may well be ended on another.
		err = cmp.Or(r.recordGap(ctx, found), err)
	}
	if err != nil {
		return nil, err
	}
	if record.Stopping && record.Live() && record.Admits(task.Execution) {
		// A Temporal that was restored may have forgotten the cancel.
		return nil, errStopping
	}
	return r, r.takeOver(ctx, record)
}

// takeOver gives the run to the task's execution, if that has replaced the one in record through
// continue-as-new, a reset or a retry. Only Temporal can tell such an execution from one whose
// activity comes late, which gets [store.ErrEnded].
func (r *run) takeOver(ctx context.Context, record store.Run) error {
	execution := r.task.Execution
	if record.Admits(execution) {
		return nil
	}
	// An execution outlasts its run's end by a little, and must not undo it.
	if !record.Live() && (record.Gap || slices.Contains(record.Executions, execution)) {
		return store.ErrEnded
	}
	running, err := r.Cluster.Running(ctx, r.task.WorkflowID, execution)
	if err != nil {
		return err
	}
	if !running {
		return store.ErrEnded
	}
	var now store.Run
	var overtaken bool
	err = r.Store.Write(ctx, func(tx *store.Tx) error {
		now, _ = tx.LockRun(r.key)
		// If the run has changed hands meanwhile, Temporal's answer may be out of date.
		overtaken = !slices.Equal(now.Executions, record.Executions)
		if overtaken {
			return nil
		}
		return tx.TakeOver(now, execution)
	})
	if err == nil && overtaken {
		return r.takeOver(ctx, now)
	}
	return err
}

// rejoin returns the key under which a workflow's run is stored. That is the workflow's own, unless
// Temporal has lost an earlier run of this id that has acted or still may. A caller who starts that
// again must get that run, as they would have from Temporal, and not a second one.
func (e *Engine) rejoin(ctx context.Context, task Task, in wire.PreflightInput) (string, error) {
	var earlier store.Run
	var other, acted bool
	err := e.Store.Read(ctx, func(tx *store.Tx) error {
		earlier, other = tx.LatestRun(task.WorkflowID)
		other = other && earlier.Key != in.Key && !in.Delegated && tx.Kept(earlier.Key)
		acted = other && mayHaveActed(earlier, tx.RunEffects(earlier.Key))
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
	if forgot, err := e.Cluster.Forgot(ctx, earlier); err != nil || !forgot {
		return in.Key, err
	}
	request, err := agent.ParseRequest(in.Request)
	if err != nil {
		return "", err
	}
	r, err := e.about(ctx, earlier.Key)
	if err != nil {
		return "", err
	}
	if same := r.plan.Digest == wire.RequestDigest(request); !same && !acted {
		return in.Key, nil
	} else if !same {
		return "", agent.Errorf(agent.CodeIDConflict, "Temporal has lost run %s, but the store has it, and it may have acted; see `reckon transcript`, and give a new run another id", earlier.ID)
	}
	return earlier.Key, e.Store.Write(ctx, func(tx *store.Tx) error {
		record, _ := tx.LockRun(earlier.Key)
		record.Restarted = in.Key
		if !record.Live() && !slices.Contains(record.Executions, task.Execution) {
			// Fenced from the start, the execution can only pass the stored result on.
			record.Executions = append(record.Executions, task.Execution)
			record.Epoch = len(record.Executions)
		}
		tx.PutRun(record)
		return nil
	})
}
