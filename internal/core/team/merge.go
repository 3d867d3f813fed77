package team

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/snapshot"
	"github.com/reckon/reckon/policy"
)

// mergeIntent is the intent of a child_merge.
type mergeIntent struct {
	Child string         `json:"child"`
	Merge snapshot.Merge `json:"merge"`
	// LeftOut names the ignored files that only the child's copy has.
	LeftOut string `json:"left_out,omitempty"`
	// NothingLeft is set once it is known that there are none, so that the copy can go.
	NothingLeft bool `json:"whole,omitempty"`
}

// MergeCheckpoints returns the checkpoints that an effect needs, if it is a merge.
func MergeCheckpoints(e store.Effect) []string {
	var m mergeIntent
	if e.Tool != plan.ChildMerge || json.Unmarshal(e.Intent, &m) != nil {
		return nil
	}
	return []string{m.Merge.Before, m.Merge.After}
}

// merger brings children's changes into one run's workspace.
type merger struct {
	team *Team
	run  *run.Run
}

// childMerge is the tool for that. An attempt that finds an earlier one cut short takes up the same
// merge, and completes it.
func (t *Team) childMerge(r *run.Run) tools.Tool {
	m := merger{team: t, run: r}
	return tools.Tool{
		Spec: tools.Spec{
			Definition:  tools.Define[mergeArguments](plan.ChildMerge, "Merge an ended child's changes into the workspace: all of them, or none if any conflicts."),
			Class:       agent.ClassEffect,
			Timeout:     10 * time.Minute,
			InWorkspace: true,
			Guidance:    "A child that writes or runs commands works in a copy of the workspace. Its changes reach yours only through child_merge.",
			Traits:      tools.Traits{Team: true, Exact: true, FilesOnly: true},
		},
		Unfit:    !r.Plan.HasWorkspace(),
		Prepare:  tools.Typed(m.prepare),
		Probe:    m.probe,
		Approval: m.needsApproval,
	}
}

func (m merger) prepare(ctx context.Context, call tools.Call, in mergeArguments) (tools.Action, error) {
	versions, err := m.run.Versions(ctx)
	if err != nil {
		return tools.Action{}, err
	}
	intent, err := m.intend(ctx, versions, call, in)
	do := func(ctx context.Context) (tools.Result, error) {
		if err := versions.Apply(ctx, intent.Merge); err != nil {
			return tools.Result{}, err
		}
		return m.complete(ctx, intent)
	}
	return tools.Action{Intent: plainjson.Must(intent), Do: do}, err
}

func (m merger) probe(ctx context.Context, call tools.Call, encoded json.RawMessage) (tools.Finding, error) {
	var intent mergeIntent
	if err := json.Unmarshal(encoded, &intent); err != nil {
		return tools.Finding{}, err
	}
	versions, err := m.run.Versions(ctx)
	if err != nil {
		return tools.Finding{}, err
	}
	progress, err := versions.Progress(ctx, intent.Merge)
	found := tools.Finding{Note: "the merge is " + string(progress)}
	switch {
	case err != nil:
	case progress == snapshot.Complete:
		found.Applied = true
		found.Result, err = m.complete(ctx, intent)
	case progress == snapshot.Partial:
		// Only a run that goes on will complete what is half done.
		found.Resumable, err = m.run.WillTryAgain(ctx, call.Attempt)
	case progress == snapshot.NotStarted:
		found.NotApplied = proof.NothingHappened(proof.MergeNotBegun)
	}
	return found, err
}

// intend returns the merge that an earlier attempt began, or else works one out.
func (m merger) intend(ctx context.Context, versions site.Versions, call tools.Call, in mergeArguments) (intent mergeIntent, err error) {
	var running []store.Job
	err = m.run.Store.Read(ctx, func(tx *store.Tx) error {
		running = tx.RunningJobs(m.run.Plan.Session)
		if earlier, tried := tx.FindEffect(call.Key); tried {
			return json.Unmarshal(earlier.Intent, &intent)
		}
		return nil
	})
	if err != nil || intent.Child != "" {
		return intent, err
	}
	child, err := m.findMergeable(ctx, in.ChildID)
	if err != nil {
		return intent, err
	}
	prevails, err := in.prevails(call.Files.Root())
	if err != nil {
		return intent, err
	}
	if len(running) > 0 {
		return intent, fmt.Errorf("background job %s may be writing to the workspace; wait for it or kill it first", running[0].ID)
	}
	return m.compare(ctx, versions, child, call.Files, prevails)
}

func (m merger) compare(ctx context.Context, versions site.Versions, child store.Child, into workspace.Files, prevails map[string]snapshot.Side) (mergeIntent, error) {
	theirs, err := versions.TakeCopy(ctx, child.Copy)
	if err != nil {
		return mergeIntent{}, err
	}
	rules := m.run.Rules()
	writable := func(file string) error { return m.mayReplace(ctx, rules, into, file) }
	merge, err := versions.PlanMerge(ctx, child.Base, theirs, snapshot.MergeOptions{Writable: writable, Prevails: prevails})
	if err != nil {
		return mergeIntent{}, err
	}
	if merge.ConflictCount > 0 {
		changed, err := versions.Changed(ctx, child.Base, theirs)
		if err != nil {
			return mergeIntent{}, err
		}
		return mergeIntent{}, m.conflictError(merge, strayChoices(prevails, changed))
	}
	left, err := versions.LeftOut(ctx, child.Copy, theirs)
	return mergeIntent{Child: child.Key, Merge: merge, NothingLeft: len(left) == 0, LeftOut: text.Listed(left, snapshot.MaxListed)}, err
}

// mayReplace judges a path by its name, since a merge follows no link and replaces whatever is there.
func (m merger) mayReplace(ctx context.Context, rules policy.Rules, into workspace.Files, file string) error {
	switch judged := plan.JudgeWrite(rules, nil, file); {
	case judged.Permit == policy.Deny:
		return errors.New(judged.Reason)
	case workspace.InGit(file):
		return errors.New("only git may write inside .git")
	case !m.run.Plan.Writable.Allows(file):
		return workspace.ErrReadOnly
	case m.run.Plan.IsExact():
		return into.Writable(ctx, file) // it must still be the file that was bound
	}
	return nil
}

// needsApproval asks a person about a merge if they would be asked about writing one of its files,
// or if its files cannot be listed.
func (m merger) needsApproval(ctx context.Context, _ agent.Call, arguments json.RawMessage) (summary string, ask bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
	defer cancel()
	reasons, err := m.reasonsToAsk(ctx, arguments)
	if err != nil {
		return "the files that the merge would change cannot be listed: " + err.Error(), true
	}
	return strings.Join(reasons, "\n"), len(reasons) > 0
}

func (m merger) reasonsToAsk(ctx context.Context, arguments json.RawMessage) ([]string, error) {
	var in childReference
	if err := json.Unmarshal(arguments, &in); err != nil {
		return nil, err
	}
	record, err := m.run.Record(ctx)
	if err != nil {
		return nil, err
	}
	child, err := m.findMergeable(ctx, in.ChildID)
	if errors.Is(err, store.ErrUnavailable) || errors.Is(err, errCopyUnreachable) {
		return nil, err
	}
	if err != nil {
		return nil, nil //nolint:nilerr // the merge itself says why not
	}
	versions, err := m.run.Versions(ctx)
	if err != nil {
		return nil, err
	}
	theirs, err := versions.TakeCopy(ctx, child.Copy)
	if err != nil {
		return nil, err
	}
	changed, err := versions.Changed(ctx, child.Base, theirs)
	rules := m.run.Rules()
	var reasons []string
	for _, file := range changed {
		if judged := plan.JudgeWrite(rules, record.Granted, file); judged.Permit == policy.Ask {
			reasons = append(reasons, fmt.Sprintf("the merge changes %q, and %s", file, judged.Reason))
		}
	}
	return reasons, err
}

// findMergeable returns a child, or why it cannot be merged.
func (m merger) findMergeable(ctx context.Context, id string) (store.Child, error) {
	child, err := findChild(ctx, m.run, id)
	if err != nil {
		return child, err
	}
	if err := mayMerge(child); err != nil {
		return child, err
	}
	return child, mayTakeCopy(ctx, m.run, child)
}

// mayTakeCopy returns why a run can neither merge an ended child's copy nor hand it on, or nil.
func mayTakeCopy(ctx context.Context, r *run.Run, child store.Child) error {
	var origin store.Run
	var open []store.Effect
	err := r.Store.Read(ctx, func(tx *store.Tx) error {
		origin = tx.Run(child.Parent)
		// The child's result does not know of verdicts since.
		if record, began := tx.FindRun(child.Key); began {
			open = tx.OpenEffectsUnder(record.Session)
		}
		return nil
	})
	// A child that is continued after a merge has a new copy, and may still take in its own children.
	moved := origin.Key != r.Key && origin.Parent == "" && origin.Lease != r.Plan.Root
	switch {
	case err != nil:
		return err
	case len(open) > 0:
		return errors.New("the child has an action whose outcome is unknown")
	case moved:
		return fmt.Errorf("the child worked on a copy of another workspace, that of run %s", origin.ID)
	}
	versions, err := r.Versions(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", errCopyUnreachable, err)
	}
	exists, err := versions.HasCopy(ctx, child.Copy)
	if err != nil {
		return fmt.Errorf("%w: %w", errCopyUnreachable, err)
	}
	if exists && !child.Expired {
		return nil
	}
	err = r.Store.Write(ctx, func(tx *store.Tx) error {
		tx.LockSessionOf(child.Parent)
		gone := tx.Child(child.Key)
		gone.Expired = true
		tx.PutChild(gone)
		return nil
	})
	return cmp.Or(err, errors.New("the child's copy of the workspace has expired; delegate the task anew"))
}

// errCopyUnreachable may have passed by the time of the merge, so it cannot excuse that from approval.
var errCopyUnreachable = errors.New("the child's copy cannot be reached")

func mayMerge(child store.Child) error {
	switch {
	case child.Result == nil:
		return errors.New("the child has not ended; wait for it with child_control")
	case child.Merged:
		return errors.New("the child has been merged already")
	case child.Successor != "":
		return fmt.Errorf("child %s went on from this one; merge that", child.Successor)
	case child.Copy == "":
		return errors.New("the child only read, so there is nothing to merge")
	case child.FailsChecks():
		return errors.New("the child's work has not passed its role's checks; delegate with continuation_of to have it mended")
	}
	return nil
}

// complete records a merge whose files are all in place, and discards the child's copy if nothing
// is lost with it.
func (m merger) complete(ctx context.Context, intent mergeIntent) (tools.Result, error) {
	var child store.Child
	err := m.run.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		tx.LockSessionOf(m.run.Key)
		child = tx.Child(intent.Child)
		child.Merged = true
		tx.PutChild(child)
		return nil
	})
	if err == nil && intent.NothingLeft {
		m.team.removeCopy(ctx, m.run, child.Copy)
	}
	if err == nil {
		m.team.remove(m.team.homeOf(m.run.Plan.Request.Scope, child))
	}
	merge := intent.Merge
	result := tools.Result{
		Text:    fmt.Sprintf("Merged %d files from %s: %s", merge.PathCount, child.ID, strings.Join(merge.Paths, ", ")),
		Changed: merge.Paths,
	}
	if intent.LeftOut != "" {
		result.Text += "\nNot merged, being ignored by .gitignore or unreadable: " + intent.LeftOut +
			"\nThey are kept for now in the child's copy, where a person can fetch one with: reckon get " + child.ID + " PATH"
	}
	if merge.PathCount == 0 {
		result.Harmless = proof.NothingHappened(proof.NothingToChange)
	}
	return result, err
}
