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
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/snapshot"
	"github.com/reckon/reckon/policy"
)

// merging is the intent of a child_merge.
type merging struct {
	Child string         `json:"child"`
	Merge snapshot.Merge `json:"merge"`
	// LeftOut names the ignored files that only the child's copy has.
	LeftOut string `json:"left_out,omitempty"`
	// Whole is set once it is known that there are none, so that the copy can go.
	Whole bool `json:"whole,omitempty"`
}

// childMerge brings a child's changes into the workspace. An attempt that finds an earlier one
// cut short takes up the same merge, and completes it.
func (r *run) childMerge() entry {
	return entry{approval: r.mergeNeedsApproval, Tool: tools.Tool{
		Spec: tools.Spec{
			Definition: tools.Define[childReference](childMerge, "Merge an ended child's changes into the workspace: all of them, or none if any conflicts."),
			Class:      agent.ClassEffect, Timeout: 10 * time.Minute, InWorkspace: true,
			Guidance: "A child that writes or runs commands works in a copy of the workspace. Its changes reach yours only through child_merge.",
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
			found.Note = "the merge is " + string(progress)
			switch {
			case err != nil || progress == snapshot.Diverged:
			case progress == snapshot.Complete:
				found.Applied = true
				found.Result, err = r.merged(ctx, m)
			case progress == snapshot.Partial:
				found.Resumable = resumable
			case progress == snapshot.NotStarted:
				found.NotApplied = proof.NothingHappened(proof.MergeNotBegun)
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
	if err == nil {
		err = mayMerge(child)
	}
	if err != nil {
		return m, err
	}
	if len(jobs) > 0 {
		return m, fmt.Errorf("background job %s may be writing to the workspace; wait for it or kill it first", jobs[0].ID)
	}
	theirs, err := r.vault.Take(ctx, child.Copy)
	if err != nil {
		return m, err
	}
	m.Child = child.Key
	m.Merge, err = r.vault.PlanMerge(ctx, r.plan.Root, child.Base, theirs, func(path string) error {
		if judged := r.judgeWrite(path, nil); judged.Permit == policy.Deny {
			return errors.New(judged.Reason)
		}
		return call.Files.Writable(ctx, path)
	})
	if err != nil {
		return m, err
	}
	if m.Merge.ConflictCount > 0 {
		return m, fmt.Errorf("nothing was merged, since %d files conflict: %s", m.Merge.ConflictCount, strings.Join(m.Merge.Conflicts, ", "))
	}
	left, err := r.vault.LeftOut(ctx, r.plan.Root, child.Copy, theirs)
	m.Whole = len(left) == 0
	m.LeftOut = listed(left, snapshot.MaxListed)
	return m, err
}

// listed joins the first few names, and counts the rest.
func listed(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

// judgeWrite holds a path that a merge changes to the rules for write_file.
func (r *run) judgeWrite(path string, granted []string) policy.Judgement {
	write := policy.Call{Tool: "write_file", Class: agent.ClassEffect, Arguments: mustJSON(fill{Path: path}), Paths: []string{path}}
	return policy.Authorize(policy.Authority{Tools: []string{write.Tool}, Rules: r.rules(), Granted: granted}, write)
}

// mergeNeedsApproval asks a person about a merge if they would be asked about writing one of
// its files, or if its files cannot be listed.
func (r *run) mergeNeedsApproval(_ agent.Call, arguments json.RawMessage) (summary string, ask bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	var in childReference
	_ = json.Unmarshal(arguments, &in) // they have been checked against the schema
	paths, granted, err := r.unmerged(ctx, in.ChildID)
	if err != nil {
		return "the files that the merge would change cannot be listed: " + err.Error(), true
	}
	var reasons []string
	for _, path := range paths {
		if judged := r.judgeWrite(path, granted); judged.Permit == policy.Ask {
			reasons = append(reasons, fmt.Sprintf("the merge changes %q, and %s", path, judged.Reason))
		}
	}
	return strings.Join(reasons, "\n"), len(reasons) > 0
}

// unmerged lists the paths that a child has changed, if it can be merged, and the rules that a
// person has granted the run.
func (r *run) unmerged(ctx context.Context, id string) (paths, granted []string, err error) {
	record, _, err := r.record(ctx)
	if err != nil {
		return nil, nil, err
	}
	child, err := r.child(ctx, id)
	if errors.Is(err, store.ErrUnavailable) {
		return nil, nil, err
	} else if err != nil || mayMerge(child) != nil {
		return nil, nil, nil //nolint:nilerr // the merge itself says why not
	}
	theirs, err := r.vault.Take(ctx, child.Copy)
	if err == nil {
		paths, err = r.vault.Changed(child.Base, theirs)
	}
	return paths, record.Granted, err
}

// mayMerge returns why a child cannot be merged, or nil.
func mayMerge(child store.Child) error {
	switch _, gone := os.Stat(child.Copy); {
	case child.Result == nil:
		return errors.New("the child has not ended; wait for it with child_control")
	case len(child.Result.Unresolved) > 0:
		return errors.New("the child has an action whose outcome is unknown")
	case child.Merged:
		return errors.New("the child has been merged already")
	case child.Successor != "":
		return fmt.Errorf("child %s went on from this one; merge that", child.Successor)
	case child.Copy == "":
		return errors.New("the child only read, so there is nothing to merge")
	case gone != nil:
		return errors.New("the child's copy of the workspace has expired")
	}
	return nil
}

// merged records a complete merge, and discards the child's copy if nothing is lost with it.
func (r *run) merged(ctx context.Context, m merging) (tools.Result, error) {
	var child store.Child
	err := r.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		tx.LockRun(r.key)
		child, _ = tx.Child(m.Child)
		child.Merged = true
		tx.PutChild(child)
		return nil
	})
	if err == nil && m.Whole {
		_ = os.RemoveAll(child.Copy) // gc takes what is left
	}
	summary := fmt.Sprintf("Merged %d files from %s: %s", m.Merge.PathCount, child.ID, strings.Join(m.Merge.Paths, ", "))
	if m.LeftOut != "" {
		summary += "\nNot merged, being ignored by .gitignore or too large: " + m.LeftOut +
			"\nThey are kept for now in the child's copy, where a person can fetch one with: reckon get " + child.ID + " PATH"
	}
	result := tools.Result{Text: summary, Changed: m.Merge.Paths}
	if m.Merge.PathCount == 0 {
		result.Harmless = proof.NothingHappened(proof.NothingToChange)
	}
	return result, err
}
