package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// Report settles a child with its parent, once: its usage and side effects roll up, and the rest
// of its reservation goes back.
func (k *Keeper) Report(ctx context.Context, _ task.Task, in wire.ReportInput) (wire.None, error) {
	if err := k.CheckStore(in.Ref.Store); err != nil {
		return wire.None{}, err
	}
	return wire.None{}, k.store.Write(ctx, func(tx *store.Tx) error {
		unlocked, known := tx.FindChild(in.Ref.Key)
		if !known {
			return fmt.Errorf("%w: its store has no such child", task.ErrOtherStore)
		}
		parent := tx.LockRun(unlocked.Parent)
		child := tx.Child(in.Ref.Key)
		if child.Result != nil {
			return nil
		}
		spender, _ := tx.FindRun(child.Key) // one that never began has spent nothing
		child.Result = &in.Result
		child.Unchanged = new(spender.LeftCopyUnchanged())
		delete(parent.Reserved, child.Key)
		if child.Background {
			news := "A child has ended.\n" + text.Ends(DescribeChild(child), 16<<10)
			tx.Tell(parent.Key, "ended "+child.Key, chat.Message{Role: chat.User, Text: news})
		}
		tx.PutChild(child)
		rollUp(tx, parent, spender, in.Result.SideEffects)
		return nil
	})
}

// rollUp adds what a run has spent to its parent. If the parent was terminated and has been
// settled already, it goes on to the next ancestor.
func rollUp(tx *store.Tx, to, spender store.Run, effects agent.SideEffects) {
	to.Usage = policy.Sum(to.Usage, spender.Usage)
	to.Turns += spender.Turns
	to.Touched = to.Touched || effects != agent.EffectsNone
	tx.PutRun(to)
	if tx.HasReported(to.Key) {
		rollUp(tx, tx.LockRun(to.Parent), spender, effects)
	}
}

// DescribeChild tells a parent's model what a child that has ended came to.
func DescribeChild(child store.Child) string {
	result := child.Result
	lines := []string{"child_id: " + child.ID, fmt.Sprintf("outcome: %s (side effects: %s)", result.Outcome, result.SideEffects)}
	if result.Error != nil {
		lines = append(lines, "error: "+result.Error.Error())
	}
	switch {
	case child.Copy == "" || child.Merged:
	case child.Successor != "":
		lines = append(lines, "Its work went on in child "+child.Successor+", which took over its copy of the workspace.")
	case child.Expired && child.MayHaveChanges():
		lines = append(lines, "Its copy of the workspace has expired, unmerged.")
	case child.FailsChecks():
		lines = append(lines, "It cannot be merged until its role's checks pass. To go on, delegate with continuation_of.")
	case child.Unmerged():
		lines = append(lines, "Its changes are in its own copy of the workspace until you call child_merge.")
	case child.Unchanged != nil && *child.Unchanged && result.SideEffects != agent.EffectsNone:
		lines = append(lines, "It has nothing to merge. Any ignored files that it wrote are not in your workspace.")
	}
	if len(result.Changed) > 0 {
		lines = append(lines, "files written: "+text.Clip(strings.Join(result.Changed, ", "), 2<<10))
	}
	lines = append(lines, result.Text, string(result.Output))
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// EndedChildren returns the ids of the children that have been settled with a run.
func (k *Keeper) EndedChildren(ctx context.Context, _ task.Task, ref wire.Ref) ([]string, error) {
	if err := k.CheckStore(ref.Store); err != nil {
		return nil, err
	}
	return store.Get(ctx, k.store, func(tx *store.Tx) (ids []string) {
		for _, child := range tx.Children(ref.Key) {
			if child.Result != nil {
				ids = append(ids, child.ID)
			}
		}
		return ids
	})
}

// OpenInChildren returns the effects that ended children have left open.
func (s *State) OpenInChildren() []store.Effect {
	if !s.Run.Touched {
		return nil
	}
	var open []store.Effect
	for _, child := range s.Tx.Children(s.Run.Key) {
		if record, began := s.Tx.FindRun(child.Key); began && child.Result != nil {
			open = append(open, s.Tx.OpenEffectsUnder(record.Session)...)
		}
	}
	return open
}

// settleClosedChildren comes before a run's end. A store that was restored may take for live, or
// know nothing of, a child that has long told its parent's workflow that it is done.
func (r *Run) settleClosedChildren(ctx context.Context) error {
	record, found, err := r.findRecord(ctx)
	if err != nil || !found || len(record.Reserved) == 0 {
		return err
	}
	return r.keeper.SettleClosedChildren(ctx, record)
}

// SettleClosedChildren does for a run's children what their workflows, which have closed without
// reporting, no longer can.
func (k *Keeper) SettleClosedChildren(ctx context.Context, parent store.Run) error {
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(parent.Reserved)) {
		problems = append(problems, k.settleIfClosed(ctx, key))
	}
	return errors.Join(problems...)
}

func (k *Keeper) settleIfClosed(ctx context.Context, key string) error {
	var record store.Run
	var began bool
	err := k.store.Read(ctx, func(tx *store.Tx) error {
		record, began = tx.FindRun(key)
		if !began {
			child := tx.Child(key)
			record = store.Run{Key: key, ID: child.ID, Parent: child.Parent}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if began && record.Live() {
		_, err := k.EvictClosed(ctx, record)
		return err
	}
	if closed, err := k.cluster.HasClosed(ctx, record.ID); err != nil || !closed {
		return err
	}
	if !began {
		if record.Result, err = k.resultOfAbsent(ctx, record); err != nil {
			return err
		}
	}
	return k.reportFor(ctx, record, record.Result)
}

// resultOfAbsent tells a closed child that never reached the store from one that the store has lost.
func (k *Keeper) resultOfAbsent(ctx context.Context, child store.Run) (agent.Result, error) {
	known, err := k.cluster.Position(ctx, child)
	if err != nil && !errors.Is(err, task.ErrNoHistory) {
		return agent.Result{}, err
	}
	if len(known.Marks) > 0 {
		return k.endLostRun(ctx, task.Task{WorkflowID: child.ID}, child.Key, agent.Scope{})
	}
	reason := agent.Errorf(agent.CodeTerminated, "the run's workflow was terminated before it began")
	return policy.Judge(agent.Result{RunID: child.ID, Error: reason}), nil
}

// reportFor reports for a child whose workflow has closed, and tells its parent's.
func (k *Keeper) reportFor(ctx context.Context, child store.Run, result agent.Result) error {
	if _, err := k.Report(ctx, task.Task{}, wire.ReportInput{Ref: wire.Ref{Key: child.Key}, Result: result}); err != nil {
		return err
	}
	parent, err := store.Get(ctx, k.store, func(tx *store.Tx) store.Run { return tx.Run(child.Parent) })
	if err == nil {
		k.cluster.ChildDone(parent.ID, child.ID)
	}
	return err
}
