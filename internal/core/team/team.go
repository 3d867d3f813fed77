// Package team gives the tools with which a run has children: it starts them, talks to them, reads
// their results and merges their work. It also looks after the trees in which a workflow was terminated.
package team

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/evidence"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
)

// Team serves the runs of one worker that have children, or are one.
type Team struct {
	Config  *config.Config
	Store   *store.Store
	Runs    *run.Keeper
	Catalog *catalog.Catalog
	Models  *profile.Set
	Cluster task.Cluster
	Log     *zap.Logger
}

// Tools returns the builders of the tools.
func (t *Team) Tools() []catalog.Builder {
	return []catalog.Builder{t.delegate, childResult, childControl, t.childMerge, reportToParent}
}

type childReference struct {
	ChildID string `json:"child_id"`
}

// findChild returns a child of the run, or of an earlier run of its session.
func findChild(ctx context.Context, r *run.Run, id string) (store.Child, error) {
	children, err := store.Get(ctx, r.Store, func(tx *store.Tx) []store.Child { return tx.SessionChildren(r.Plan.Session) })
	if err != nil {
		return store.Child{}, err
	}
	var ids []string
	for _, child := range children {
		if child.ID == id {
			return child, nil
		}
		ids = append(ids, child.ID)
	}
	if len(ids) == 0 {
		return store.Child{}, fmt.Errorf("this run has no child %.200q, nor any other; delegate starts one", id)
	}
	return store.Child{}, fmt.Errorf("this run has no child %.200q; it has: %s", id, suggest.List(ids))
}

// LiveOrder drops an order about a child that has ended, as one that is retraced may have.
func LiveOrder(ctx context.Context, r *run.Run, order wire.TeamOrder) (*wire.TeamOrder, error) {
	child, err := findChild(ctx, r, order.ID)
	if err != nil || child.Result != nil {
		return nil, err
	}
	return &order, nil
}

// childAwaiter reads a child's result. The workflow hears of its children itself, so it looks only
// once they have ended, and cancels them too.
type childAwaiter struct{ parent *run.Run }

func (a childAwaiter) Check(ctx context.Context, call tools.Call, handle tools.Handle) (tools.Finding, error) {
	var reference childReference
	if err := json.Unmarshal(handle.State, &reference); err != nil {
		return tools.Finding{}, err
	}
	result, err := showChild(ctx, a.parent, call, reference)
	return tools.Finding{Applied: true, Result: result}, err
}

func (childAwaiter) Cancel(context.Context, tools.Call, tools.Handle) (tools.Finding, error) {
	return tools.Finding{}, nil
}

func showChild(ctx context.Context, r *run.Run, call tools.Call, in childReference) (tools.Result, error) {
	child, err := findChild(ctx, r, in.ChildID)
	if err != nil || child.Result == nil {
		return tools.Result{Text: "child_id: " + child.ID + "\nThe child is still working."}, err
	}
	result := tools.Result{Text: run.DescribeChild(child), Failed: child.Result.Outcome != agent.Succeeded}
	if warning := staleEvidence(ctx, call.Files, child); warning != "" {
		result.Text += "\n" + warning
	}
	return result, nil
}

func childResult(r *run.Run) tools.Tool {
	show := func(ctx context.Context, call tools.Call, in childReference) (tools.Result, error) {
		return showChild(ctx, r, call, in)
	}
	tool := catalog.Inward(plan.ChildResult, "Show a child's result, if it has ended.", show)
	tool.InWorkspace = r.Plan.HasWorkspace()
	tool.Traits = tools.Traits{Team: true, Exact: true, Polls: true}
	return tool
}

// staleEvidence returns a warning if files that an explorer cited are known to have changed.
func staleEvidence(ctx context.Context, files workspace.Files, child store.Child) string {
	if !child.Cites || child.Result == nil || child.Result.Output == nil || files == nil {
		return ""
	}
	stale, err := evidence.Stale(ctx, files, child.Result.Output)
	if err != nil || len(stale) == 0 {
		return ""
	}
	return fmt.Sprintf("The evidence in the report of %s is stale: %s changed since it was cited.", child.ID, strings.Join(stale, ", "))
}

// WarnOfStaleEvidence tells the model when its call has changed a file that an explorer cited.
func WarnOfStaleEvidence(ctx context.Context, r *run.Run, files workspace.Files) error {
	children, err := store.Get(ctx, r.Store, func(tx *store.Tx) []store.Child { return tx.Children(r.Key) })
	for _, child := range children {
		if warning := staleEvidence(ctx, files, child); warning != "" {
			err = errors.Join(err, r.Tell(ctx, warning, warning))
		}
	}
	return err
}

func childControl(r *run.Run) tools.Tool {
	type input struct {
		ChildID string `json:"child_id"`
		Action  string `json:"action"`
		Message string `json:"message,omitempty"`
	}
	control := func(ctx context.Context, call tools.Call, in input) (tools.Result, error) {
		child, err := findChild(ctx, r, in.ChildID)
		switch {
		case err != nil:
			return tools.Result{}, err
		case child.Parent != r.Key && child.Result == nil:
			return tools.Result{}, errors.New("the child is being canceled, since the run that started it has ended; child_result shows when it has stopped")
		case in.Action == "wait" || in.Action == "cancel":
			order := &wire.TeamOrder{ID: child.ID, Await: true, Cancel: in.Action == "cancel"}
			return tools.Result{Text: "The child has not ended yet.", Order: order, Follow: plainjson.Must(childReference{child.ID})}, nil
		case in.Action != "steer" || in.Message == "" || len(in.Message) > 32<<10:
			return tools.Result{}, errors.New("action is wait, cancel, or steer with a message of at most 32 KiB")
		case child.Result != nil:
			return tools.Result{}, errors.New("the child has ended; delegate with continuation_of to go on")
		}
		order := &wire.TeamOrder{ID: child.ID, Steer: &agent.Steer{Text: r.Redact(in.Message), Key: call.Key}}
		return tools.Result{Text: "The message is on its way. The child sees it unless it ends first.", Order: order}, nil
	}
	tool := catalog.Inward("child_control", "Control a child. action is wait, cancel, or steer with a message.", control)
	tool.InWorkspace = r.Plan.HasWorkspace()
	tool.Traits = tools.Traits{Team: true, Exact: true}
	tool.Awaiter = childAwaiter{r}
	return tool
}

func reportToParent(r *run.Run) tools.Tool {
	type input struct {
		Message string `json:"message"`
	}
	report := func(ctx context.Context, call tools.Call, in input) (tools.Result, error) {
		news := "Child " + call.RunID + " reports: " + text.Ends(r.Redact(in.Message), 8<<10)
		err := r.Store.Write(ctx, func(tx *store.Tx) error {
			tx.LockSessionOf(r.Plan.Parent)
			tx.Tell(r.Plan.Parent, call.Key, chat.Message{Role: chat.User, Text: news})
			return nil
		})
		return tools.Result{Text: "Your parent will see it on its next turn."}, err
	}
	tool := catalog.Inward(plan.ReportToParent, "Send your parent a message without ending your work.", report)
	tool.Traits.Own = true
	tool.Unfit = true // it is added to a background child
	return tool
}
