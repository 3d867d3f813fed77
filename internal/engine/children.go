package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/evidence"
	"github.com/reckon/reckon/internal/wire"
)

type childReference struct {
	ChildID string `json:"child_id"`
}

// child finds one of the run's own children.
func (r *run) child(ctx context.Context, id string) (store.Child, error) {
	children, err := store.Get(ctx, r.Store, func(tx *store.Tx) []store.Child { return tx.Children(r.key) })
	if i := slices.IndexFunc(children, func(c store.Child) bool { return c.ID == id }); i >= 0 {
		return children[i], nil
	} else if err == nil {
		err = unknownChild(id, children)
	}
	return store.Child{}, err
}

// liveOrder drops an order about a child that has ended, as one that is retraced may have.
func (r *run) liveOrder(ctx context.Context, order wire.TeamOrder) (*wire.TeamOrder, error) {
	if child, err := r.child(ctx, order.ID); err != nil || child.Result != nil {
		return nil, err
	}
	return &order, nil
}

func (r *run) childResult() entry {
	tool := inward(childResult, "Show a child's result, if it has ended.", func(ctx context.Context, call tools.Call, in childReference) (tools.Result, error) {
		child, err := r.child(ctx, in.ChildID)
		if err != nil || child.Result == nil {
			return tools.Result{Text: "child_id: " + child.ID + "\nThe child is still working."}, err
		}
		result := tools.Result{Text: describeChild(child), Failed: child.Result.Outcome != agent.Succeeded}
		if child.Cites && child.Result.Output != nil && call.Files != nil {
			if stale, err := evidence.Stale(ctx, call.Files, child.Result.Output); err == nil && len(stale) > 0 {
				result.Text += "\n" + staleWarning(child, stale)
			}
		}
		return result, nil
	})
	tool.InWorkspace = r.plan.hasWorkspace()
	return tool
}

func staleWarning(child store.Child, paths []string) string {
	return fmt.Sprintf("The evidence in the report of %s is stale: %s changed since it was cited.", child.ID, strings.Join(paths, ", "))
}

// warnOfStaleEvidence tells the model when its call has changed a file that an explorer cited.
func (r *run) warnOfStaleEvidence(ctx context.Context, at site) error {
	children, err := store.Get(ctx, r.Store, func(tx *store.Tx) []store.Child { return tx.Children(r.key) })
	for _, child := range children {
		if !child.Cites || child.Result == nil || child.Result.Output == nil {
			continue
		}
		if stale, _ := evidence.Stale(ctx, at.files, child.Result.Output); len(stale) > 0 {
			warning := staleWarning(child, stale)
			err = errors.Join(err, r.change(ctx, func(s *state) error { s.tell(warning, warning); return nil }))
		}
	}
	return err
}

func describeChild(child store.Child) string {
	result := child.Result
	lines := []string{"child_id: " + child.ID, fmt.Sprintf("outcome: %s (side effects: %s)", result.Outcome, result.SideEffects)}
	if result.Error != nil {
		lines = append(lines, "error: "+result.Error.Error())
	}
	if child.Copy != "" && !child.Merged && result.SideEffects != agent.EffectsNone {
		lines = append(lines, "Its changes are in its own copy of the workspace until you call child_merge.")
	}
	if len(result.Changed) > 0 {
		lines = append(lines, "files written: "+text.Clip(strings.Join(result.Changed, ", "), 2<<10))
	}
	return strings.TrimSpace(strings.Join(append(lines, result.Text, string(result.Output)), "\n"))
}

func (r *run) childControl() entry {
	type input struct {
		ChildID string `json:"child_id"`
		Action  string `json:"action"`
		Message string `json:"message,omitempty"`
	}
	tool := inward(childControl, "Control a child. action is wait, cancel, or steer with a message.", func(ctx context.Context, call tools.Call, in input) (tools.Result, error) {
		child, err := r.child(ctx, in.ChildID)
		switch {
		case err != nil:
			return tools.Result{}, err
		case in.Action == "wait" || in.Action == "cancel":
			order := &wire.TeamOrder{ID: child.ID, Await: true, Cancel: in.Action == "cancel"}
			return tools.Result{Text: "The child has not ended yet.", Order: order, Follow: mustJSON(childReference{child.ID})}, nil
		case in.Action != "steer" || in.Message == "" || len(in.Message) > 32<<10:
			return tools.Result{}, errors.New("action is wait, cancel, or steer with a message of at most 32 KiB")
		case child.Result != nil:
			return tools.Result{}, errors.New("the child has ended; delegate with continuation_of to go on")
		}
		order := &wire.TeamOrder{ID: child.ID, Steer: &agent.Steer{Text: r.Redact(in.Message), Key: call.Key}}
		return tools.Result{Text: "The message is on its way. The child sees it unless it ends first.", Order: order}, nil
	})
	tool.InWorkspace = r.plan.hasWorkspace()
	return tool
}

func (r *run) reportToParent() entry {
	type input struct {
		Message string `json:"message"`
	}
	return inward(reportToParent, "Send your parent a message without ending your work.", func(ctx context.Context, call tools.Call, in input) (tools.Result, error) {
		return tools.Result{Text: "Your parent will see it on its next turn."}, r.Store.Write(ctx, func(tx *store.Tx) error {
			tx.LockRun(r.plan.Parent)
			tx.Tell(r.plan.Parent, call.Key, chat.Message{Role: chat.User, Text: "Child " + call.RunID + " reports: " + text.Ends(r.Redact(in.Message), 8<<10)})
			return nil
		})
	})
}
