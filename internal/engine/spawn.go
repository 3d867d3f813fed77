package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/evidence"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// spawning is a call to delegate on its way to the store.
type spawning struct {
	*run
	call    tools.Call
	role    agent.Role
	in      delegation
	planned *plan
	stored  store.Child
}

// spawn gives a child its workspace and budget, and stores its plan.
func (s *spawning) spawn(ctx context.Context) (tools.Result, error) {
	if found, err := s.findSpawned(ctx, s.call, nil); err != nil || found.Applied {
		return found.Result, err
	}
	// The id stays within the 255 characters that Temporal's SQL stores allow.
	id := fmt.Sprintf("%s.%s-%s", text.Head(s.call.RunID, 160), s.role.Name, text.Digest(s.call.Key)[:8])
	s.stored = store.Child{
		Key: s.call.Key, ID: id, Parent: s.key, Role: s.role.Name, Session: "child-" + text.Digest(s.call.Key)[:24],
		Background: s.in.Background, Cites: explores(s.role) && !s.in.UseOutputSchema,
	}
	err := s.equip(ctx)
	if err == nil {
		s.addOwnTools()
		err = s.change(ctx, s.enlist)
	}
	if errors.Is(err, store.ErrUnavailable) {
		return tools.Result{}, err
	} else if err != nil {
		_ = os.RemoveAll(s.copyDir(s.call.Key))
		return tools.Result{}, fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	return started(s.stored, s.role), nil
}

// started is the result of a call to delegate, which orders the workflow to start the child.
func started(child store.Child, role agent.Role) tools.Result {
	result := tools.Result{
		Text: "child_id: " + child.ID + "\nThe child has been started.",
		// What the child does is in its own journal.
		Harmless: proof.NothingHappened(proof.ReadsOnly),
		Order:    &wire.TeamOrder{ID: child.ID, Start: child.Key, Retries: role.MaxRetries, Await: !child.Background},
	}
	if !child.Background {
		result.Follow = mustJSON(childReference{child.ID})
	}
	return result
}

// findSpawned is delegate's probe. A child that has been recorded holds a part of the budget, and
// so must be started.
func (r *run) findSpawned(ctx context.Context, call tools.Call, _ json.RawMessage) (tools.Finding, error) {
	return store.Get(ctx, r.Store, func(tx *store.Tx) tools.Finding {
		child, recorded := tx.Child(call.Key)
		if !recorded {
			return tools.Finding{NotApplied: proof.NothingHappened(proof.ChildNotRecorded)}
		}
		role, _ := r.plan.role(child.Role)
		return tools.Finding{Applied: true, Result: started(child, role)}
	})
}

// equip gives a child its session and its workspace: a copy if it writes, and otherwise its
// parent's, to read.
func (s *spawning) equip(ctx context.Context) (err error) {
	p, child := s.planned, &s.stored
	if s.in.ContinuationOf != "" {
		earlier, err := s.child(ctx, s.in.ContinuationOf)
		if err != nil {
			return err
		}
		if earlier.Result == nil || earlier.Role != child.Role {
			return errors.New("continuation_of must name a child of the same role that has ended")
		}
		if child.Session = earlier.Session; !earlier.Merged {
			child.Copy, child.Base = earlier.Copy, earlier.Base
		}
	}
	p.Request.Scope.Session = child.Session
	p.Session = store.SessionID(p.Request.Scope, "")
	switch {
	case !writes(p.Tools) && p.hasWorkspace():
		p.Writable.Writable = []string{}
	case child.Copy == "" && p.Root != "":
		child.Copy = s.copyDir(s.call.Key)
		child.Base, err = s.vault.Copy(ctx, s.plan.Root, child.Copy)
	}
	if p.Root = cmp.Or(child.Copy, p.Root); err != nil || !child.Cites {
		return err
	}
	baseline, err := evidence.Baseline(ctx, s.call.Files)
	if err == nil {
		p.Baseline, err = (&run{Engine: s.Engine, plan: p}).keep(ctx, baseline)
	}
	return err
}

// addOwnTools gives a child the tools that concern only its own conversation. A parent that waits
// in the foreground could not read a report before the end.
func (s *spawning) addOwnTools() {
	p := s.planned
	for name, needed := range map[string]bool{
		reportToParent: s.in.Background && len(p.Tools) > 0,
		submitResult:   len(p.Request.OutputSchema) > 0,
		toolSearch:     len(p.Deferred) > 0,
	} {
		if needed {
			p.Tools = append(p.Tools, runTools[name](&run{Engine: s.Engine, plan: p}).Spec)
		}
	}
	slices.SortFunc(p.Tools, func(a, b tools.Spec) int { return cmp.Compare(a.Name, b.Name) })
}

// enlist reserves a child's budget and records it.
func (s *spawning) enlist(parent *state) error {
	p, child, siblings := s.planned, s.stored, parent.Children(s.key)
	if slices.ContainsFunc(siblings, func(c store.Child) bool { return c.Key == child.Key }) {
		return nil
	}
	if len(parent.run.Reserved) >= maxLiveChildren || len(siblings) >= maxChildren {
		return fmt.Errorf("a run may have %d children at once, and %d in all; wait for one with child_control, or do the work yourself", maxLiveChildren, maxChildren)
	}
	var enough bool
	if p.Limits, p.Timeout, enough = policy.Share(parent.run.Left(s.plan.Limits), s.role, s.plan.Timeout); !enough {
		return errors.New("too little of the budget is left for a child; do the work yourself")
	}
	if i := slices.IndexFunc(siblings, func(c store.Child) bool { return c.ID == s.in.ContinuationOf }); i >= 0 {
		earlier := siblings[i]
		if earlier.Successor != "" {
			return fmt.Errorf("child %s has gone on from that one already", earlier.Successor)
		}
		earlier.Successor = child.ID
		parent.PutChild(earlier)
	}
	p.Request.Tools.Plan = parent.run.Planning
	p.writeSystemPrompt()
	if parent.run.Reserved == nil {
		parent.run.Reserved = map[string]policy.Amounts{}
	}
	parent.run.Reserved[child.Key] = p.Limits
	parent.PutPlan(child.Key, mustJSON(p))
	parent.PutChild(child)
	return nil
}
