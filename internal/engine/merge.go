package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/snapshot"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/policy"
)

// merging is the intent of a child_merge.
type merging struct {
	Child string         `json:"child"`
	Merge snapshot.Merge `json:"merge"`
}

// childMerge brings a child's changes into the workspace. An attempt that finds an earlier one
// cut short takes up the same merge, and completes it.
func (r *run) childMerge() entry {
	return entry{Tool: tools.Tool{
		Spec: tools.Spec{
			Definition: tools.Define[childReference](childMerge, "Merge an ended child's changes into the workspace: all of them, or none if any conflicts."),
			Class:      agent.ClassEffect, Timeout: 10 * time.Minute, InWorkspace: true,
		},
		Prepare: tools.Typed(func(ctx context.Context, call tools.Call, in childReference) (tools.Action, error) {
			m, err := r.planMerge(ctx, call, in.ChildID)
			return tools.Action{Intent: mustJSON(m), Do: func(ctx context.Context) (tools.Result, error) {
				if err := r.vault.Apply(ctx, r.plan.Root, m.Merge); err != nil {
					return tools.Result{}, err
				}
				return r.merged(ctx, m)
			}}, err
		}),
		Probe: func(ctx context.Context, call tools.Call, intent json.RawMessage) (found tools.Finding, err error) {
			var m merging
			if err := json.Unmarshal(intent, &m); err != nil {
				return found, err
			}
			// Only a run that goes on will complete what is half done.
			record, _, err := r.record(ctx)
			resumable := err == nil && record.Live() && !record.Stopping && call.Attempt < policy.MaxAttempts
			progress, err := r.vault.Progress(r.plan.Root, m.Merge)
			switch found.Note = "the merge is " + string(progress); {
			case err != nil || progress == snapshot.Diverged:
			case progress == snapshot.Complete:
				found.Proof = agent.ProofApplied
				found.Result, err = r.merged(ctx, m)
			case progress == snapshot.Partial && !resumable:
			default:
				found.Proof = agent.ProofNotApplied
			}
			return found, err
		},
	}}
}

func (r *run) planMerge(ctx context.Context, call tools.Call, id string) (m merging, err error) {
	var jobs []store.Job
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		jobs = tx.RunningJobs(r.plan.Session)
		if earlier, tried := tx.Effect(call.Key); tried {
			return json.Unmarshal(earlier.Intent, &m)
		}
		return nil
	})
	if err != nil || m.Child != "" {
		return m, err
	}
	child, err := r.child(ctx, id)
	switch {
	case err != nil:
		return m, err
	case child.Result == nil || len(child.Result.Unresolved) > 0:
		return m, errors.New("the child has not ended, or has an action whose outcome is unknown")
	case child.Merged:
		return m, errors.New("the child has been merged already")
	case child.Successor != "":
		return m, fmt.Errorf("child %s went on from this one; merge that", child.Successor)
	case child.Copy == "":
		return m, errors.New("the child only read, so there is nothing to merge")
	case len(jobs) > 0:
		return m, fmt.Errorf("background job %s may be writing to the workspace; wait for it or kill it first", jobs[0].ID)
	}
	theirs, err := r.vault.Take(ctx, child.Copy)
	if err != nil {
		return m, err
	}
	m.Child = child.Key
	m.Merge, err = r.vault.PlanMerge(ctx, r.plan.Root, child.Base, theirs, func(path string) error {
		write := policy.Call{Tool: "write_file", Class: agent.ClassEffect, Arguments: mustJSON(fill{Path: path}), Paths: []string{path}}
		if judged := policy.Authorize(policy.Authority{Tools: []string{write.Tool}, Rules: r.rules()}, write); judged.Permit == policy.Deny {
			return errors.New(judged.Reason)
		}
		return call.Files.Writable(ctx, path)
	})
	if err == nil && m.Merge.ConflictCount > 0 {
		err = fmt.Errorf("nothing was merged, since %d files conflict: %s", m.Merge.ConflictCount, strings.Join(m.Merge.Conflicts, ", "))
	}
	return m, err
}

// merged records a complete merge, and discards the child's copy.
func (r *run) merged(ctx context.Context, m merging) (tools.Result, error) {
	var child store.Child
	err := r.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		tx.LockRun(r.key)
		child, _ = tx.Child(m.Child)
		child.Merged = true
		tx.PutChild(child)
		return nil
	})
	if err == nil {
		_ = os.RemoveAll(child.Copy) // gc takes what is left
	}
	summary := fmt.Sprintf("Merged %d files from %s: %s", m.Merge.PathCount, child.ID, strings.Join(m.Merge.Paths, ", "))
	return tools.Result{Text: summary, Changed: m.Merge.Paths, Harmless: m.Merge.PathCount == 0}, err
}
