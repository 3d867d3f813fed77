package team

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/evidence"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/snapshot"
	"github.com/reckon/reckon/policy"
)

// Bounds on a run's children.
const (
	maxLiveChildren = 8
	maxChildren     = 256
)

// delegate records a child, whose key is the call's, for the workflow to start. Repeating it
// records nothing twice.
func (t *Team) delegate(r *run.Run) tools.Tool {
	return tools.Tool{
		Spec: tools.Spec{
			Definition:  tools.Define[plan.Delegation](plan.Delegate, "Give a child agent a complete task: it sees none of this conversation."),
			Class:       agent.ClassIdempotent,
			Timeout:     10 * time.Minute,
			InWorkspace: r.Plan.HasWorkspace(),
			Traits:      tools.Traits{Team: true, Exact: true, Delegates: true},
		},
		Prepare: tools.Typed(func(_ context.Context, call tools.Call, in plan.Delegation) (tools.Action, error) {
			child, err := t.prepareChild(r, call, in)
			if err != nil {
				return tools.Action{}, err
			}
			return tools.Action{Do: child.create}, nil
		}),
		Probe: func(ctx context.Context, call tools.Call, _ json.RawMessage) (tools.Finding, error) {
			return findCreated(ctx, r, call.Key)
		},
		Awaiter: childAwaiter{r},
	}
}

// newChild is a call to delegate on its way to the store.
type newChild struct {
	team   *Team
	parent *run.Run
	call   tools.Call
	in     plan.Delegation
	role   agent.Role
	plan   *plan.Plan
	record store.Child
	// continues is the key of the child that this one goes on from, or "".
	continues string
	// madeCopy is the copy that was begun for this child, and goes if the child is not recorded.
	madeCopy string
}

func (t *Team) prepareChild(parent *run.Run, call tools.Call, in plan.Delegation) (*newChild, error) {
	role, known := parent.Plan.FindRole(in.Role)
	if !known {
		return nil, fmt.Errorf("there is no role %q; there are: %s", in.Role, strings.Join(parent.Plan.RolesWith(nil), ", "))
	}
	if able := parent.Plan.RolesWith(in.RequiredTools); !slices.Contains(able, role.Name) {
		return nil, fmt.Errorf("role %s lacks some of the required tools; roles that have them: %s", role.Name, cmp.Or(strings.Join(able, ", "), "none"))
	}
	p, err := parent.Plan.ForChild(parent.Key, role, in)
	if err != nil {
		return nil, err
	}
	if m, known := t.Models.ByName[p.Model]; known {
		if err := m.CheckFiles(p.Request); err != nil {
			return nil, fmt.Errorf("the files cannot be passed on: %w", err)
		}
	}
	digest := text.Digest(call.Key)
	record := store.Child{
		Key: call.Key,
		// The id stays within the 255 characters that Temporal's SQL stores allow.
		ID:         fmt.Sprintf("%s.%s-%s", text.Head(call.RunID, 160), role.Name, digest[:8]),
		Parent:     parent.Key,
		Role:       role.Name,
		Session:    "child-" + digest[:24],
		Background: in.Background,
		Cites:      plan.Explores(role) && !in.UseOutputSchema,
		HasChecks:  len(role.Checks) > 0,
	}
	return &newChild{team: t, parent: parent, call: call, in: in, role: role, plan: p, record: record}, nil
}

// create gives a child its workspace and budget, and stores its plan.
func (c *newChild) create(ctx context.Context) (tools.Result, error) {
	found, err := findCreated(ctx, c.parent, c.record.Key)
	if err != nil || found.Applied {
		return found.Result, err
	}
	err = c.equip(ctx)
	if err == nil {
		c.addOwnTools()
		err = c.parent.Change(ctx, c.enlist)
	}
	if errors.Is(err, store.ErrUnavailable) {
		return tools.Result{}, err
	}
	if err != nil {
		if c.madeCopy != "" {
			c.team.removeCopy(ctx, c.parent, c.madeCopy)
		}
		if c.in.ContinuationOf == "" {
			c.team.remove(c.team.homeOf(c.plan.Request.Scope, c.record))
		}
		return tools.Result{}, fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	return started(c.record, c.role), nil
}

// homeOf returns the home of a child's commands. scope is that of any run in its tree.
func (t *Team) homeOf(scope agent.Scope, child store.Child) string {
	scope.Session = child.Session
	return t.Config.Dir(config.Homes, store.SessionID(scope, ""))
}

// remove leaves to gc what it cannot remove.
func (t *Team) remove(dir string) {
	if err := disk.RemoveTree(dir); err != nil {
		t.Log.Warn("a child's directory could not be removed", zap.Error(err))
	}
}

// removeCopy leaves what it cannot remove to gc, or to the end of the sandbox.
func (t *Team) removeCopy(ctx context.Context, parent *run.Run, dir string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	versions, err := parent.Versions(ctx)
	if err == nil {
		err = versions.RemoveCopy(ctx, dir)
	}
	if err != nil {
		t.Log.Warn("a child's copy could not be removed", zap.Error(err))
	}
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
		result.Follow = plainjson.Must(childReference{child.ID})
	}
	return result
}

// findCreated is delegate's probe. A child that has been recorded holds a part of the budget, and
// so must be started.
func findCreated(ctx context.Context, parent *run.Run, key string) (tools.Finding, error) {
	return store.Get(ctx, parent.Store, func(tx *store.Tx) tools.Finding {
		child, recorded := tx.FindChild(key)
		if !recorded {
			return tools.Finding{NotApplied: proof.NothingHappened(proof.ChildNotRecorded)}
		}
		role, _ := parent.Plan.FindRole(child.Role) // the plan has not changed since it had the role
		return tools.Finding{Applied: true, Result: started(child, role)}
	})
}

// equip gives a child its session and its workspace: a copy if it writes, and otherwise its
// parent's, to read.
func (c *newChild) equip(ctx context.Context) error {
	if c.in.ContinuationOf != "" {
		if err := c.takeOverEarlier(ctx); err != nil {
			return err
		}
	}
	p := c.plan
	p.Request.Scope.Session = c.record.Session
	p.Session = store.SessionID(p.Request.Scope, "")
	writes := plan.Writes(p.Tools)
	if !writes && p.HasWorkspace() {
		p.Writable.Writable = []string{}
	}
	if writes && p.HasWorkspace() || c.record.Copy != "" {
		if err := c.lendCopy(ctx); err != nil {
			return err
		}
	}
	if !c.record.Cites {
		return nil
	}
	baseline, err := evidence.Baseline(ctx, c.call.Files)
	if err != nil {
		return err
	}
	p.Baseline, err = c.team.Runs.Handle(task.Task{}, c.record.Key, p).PutArtifact(ctx, baseline)
	return err
}

// lendCopy makes a copy the child's workspace: the one that it has taken over, or else a new one.
func (c *newChild) lendCopy(ctx context.Context) error {
	versions, err := c.parent.Versions(ctx)
	if err != nil {
		return err
	}
	if c.record.Copy == "" {
		c.madeCopy = versions.CopyFor(c.record.Key)
		c.record.Copy = c.madeCopy
		c.record.Base, err = versions.Copy(ctx, c.madeCopy)
		if err != nil {
			return err
		}
	}
	p := c.plan
	err = versions.Lend(ctx, c.record.Copy, p)
	if !errors.Is(err, snapshot.ErrTooLarge) {
		return err
	}
	p.Request.Prompt += "\n\n[Your $HOME starts empty: your parent's is too large to copy.]"
	warning := fmt.Sprintf("children lack what is installed in $HOME, which is %v", err)
	return c.parent.Update(ctx, func(s *run.State) { s.Warn(warning) })
}

// takeOverEarlier gives a child the session of the one that it continues, and its unmerged work.
func (c *newChild) takeOverEarlier(ctx context.Context) error {
	earlier, err := findChild(ctx, c.parent, c.in.ContinuationOf)
	if err != nil {
		return err
	}
	if earlier.Result == nil || earlier.Role != c.record.Role {
		return errors.New("continuation_of must name a child of the same role that has ended")
	}
	c.continues = earlier.Key
	c.record.Session = earlier.Session
	if earlier.Merged || earlier.Copy == "" {
		return nil
	}
	c.record.Copy = earlier.Copy
	c.record.Base = earlier.Base
	return mayTakeCopy(ctx, c.parent, earlier)
}

// addOwnTools gives a child the tools that concern only its own conversation.
func (c *newChild) addOwnTools() {
	p := c.plan
	var names []string
	// A parent that waits in the foreground could not read a report before the end.
	if c.in.Background && len(p.Tools) > 0 {
		names = append(names, plan.ReportToParent)
	}
	if len(p.Request.OutputSchema) > 0 {
		names = append(names, plan.SubmitResult)
	}
	if len(p.Deferred) > 0 {
		names = append(names, plan.ToolSearch)
	}
	for _, name := range names {
		p.Tools = append(p.Tools, c.team.Catalog.SpecFor(p, name))
	}
	slices.SortFunc(p.Tools, func(a, b tools.Spec) int { return cmp.Compare(a.Name, b.Name) })
}

// enlist reserves a child's budget and records it.
func (c *newChild) enlist(parent *run.State) error {
	siblings := parent.Tx.Children(parent.Run.Key)
	if slices.ContainsFunc(siblings, func(other store.Child) bool { return other.Key == c.record.Key }) {
		return nil
	}
	if len(parent.Run.Reserved) >= maxLiveChildren || len(siblings) >= maxChildren {
		return fmt.Errorf("a run may have %d children at once, and %d in all; wait for one with child_control, or do the work yourself", maxLiveChildren, maxChildren)
	}
	p := c.plan
	var enough bool
	p.Limits, p.Timeout, enough = policy.Share(parent.Run.Left(c.parent.Plan.Limits), c.role, c.parent.Plan.Timeout)
	if !enough {
		return errors.New("too little of the budget is left for a child; do the work yourself")
	}
	if c.continues != "" {
		earlier := parent.Tx.Child(c.continues)
		if earlier.Successor != "" {
			return fmt.Errorf("child %s has gone on from that one already", earlier.Successor)
		}
		earlier.Successor = c.record.ID
		parent.Tx.PutChild(earlier)
	}
	p.Request.Tools.Plan = parent.Run.Planning
	p.WriteSystemPrompt()
	if parent.Run.Reserved == nil {
		parent.Run.Reserved = map[string]policy.Amounts{}
	}
	parent.Run.Reserved[c.record.Key] = p.Limits
	parent.Tx.PutPlan(c.record.Key, plainjson.Must(p))
	parent.Tx.PutChild(c.record)
	return nil
}
