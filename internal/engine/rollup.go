package engine

import (
	"context"
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// Report settles a child with its parent, once: its usage and side effects roll up, and the rest
// of its reservation goes back.
func (e *Engine) Report(ctx context.Context, _ Task, in wire.ReportInput) (wire.None, error) {
	if err := e.serves(in.Ref.Store); err != nil {
		return wire.None{}, err
	}
	return wire.None{}, e.Store.Write(ctx, func(tx *store.Tx) error {
		child, known := tx.Child(in.Ref.Key)
		if !known {
			return fmt.Errorf("%w: its store has no such child", ErrOtherStore)
		}
		parent, _ := tx.LockRun(child.Parent)
		if child, _ = tx.Child(in.Ref.Key); child.Result != nil {
			return nil
		}
		child.Result = &in.Result
		delete(parent.Reserved, child.Key)
		if child.Background {
			tx.Tell(parent.Key, "ended "+child.Key, chat.Message{Role: chat.User, Text: "A child has ended.\n" + text.Ends(describeChild(child), 16<<10)})
		}
		tx.PutChild(child)
		record, _ := tx.Run(child.Key)
		rollUp(tx, parent, record, in.Result.SideEffects)
		return nil
	})
}

// rollUp adds what a run has spent to its parent. If the parent was terminated and has been
// settled already, it goes on to the next ancestor.
func rollUp(tx *store.Tx, to, spender store.Run, effects agent.SideEffects) {
	to.Usage, to.Turns = policy.Sum(to.Usage, spender.Usage), to.Turns+spender.Turns
	to.Touched = to.Touched || effects != agent.EffectsNone
	tx.PutRun(to)
	if link, _ := tx.Child(to.Key); link.Result != nil {
		next, _ := tx.LockRun(link.Parent)
		rollUp(tx, next, spender, effects)
	}
}

// reportOrphan does for a terminated child what its workflow no longer can.
func (e *Engine) reportOrphan(ctx context.Context, record store.Run, result agent.Result) error {
	if _, err := e.Report(ctx, Task{}, wire.ReportInput{Ref: wire.Ref{Key: record.Key}, Result: result}); err != nil {
		return err
	}
	parent, err := store.Get(ctx, e.Store, func(tx *store.Tx) store.Run {
		parent, _ := tx.Run(record.Parent)
		return parent
	})
	if err == nil {
		e.Cluster.ChildDone(ctx, parent.ID, record.ID)
	}
	return err
}

// EndedChildren returns the ids of the children that have been settled with a run.
func (e *Engine) EndedChildren(ctx context.Context, _ Task, ref wire.Ref) ([]string, error) {
	if err := e.serves(ref.Store); err != nil {
		return nil, err
	}
	return store.Get(ctx, e.Store, func(tx *store.Tx) (ids []string) {
		for _, child := range tx.Children(ref.Key) {
			if child.Result != nil {
				ids = append(ids, child.ID)
			}
		}
		return ids
	})
}

// openInChildren returns the effects that ended children have left open.
func (s *state) openInChildren() (open []store.Effect) {
	if !s.run.Touched {
		return nil
	}
	for _, child := range s.Children(s.run.Key) {
		if record, began := s.Run(child.Key); began && child.Result != nil {
			open = append(open, s.OpenEffectsUnder(record.Session)...)
		}
	}
	return open
}
