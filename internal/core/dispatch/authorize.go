package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// authorize returns the call's tool once the call may go ahead. It leaves the workspace open, and the
// arguments as hooks or the approver have changed them.
func (a *attempt) authorize(ctx context.Context) (tool tools.Tool, err error) {
	byModel := a.call.Kind == wire.KindTool
	if byModel && !a.run.Plan.Offers(a.step.Calls[a.call.Index].Name) {
		return tool, a.run.Plan.UnknownTool(a.call.Tool)
	}
	tool, err = a.dispatcher.Catalog.Find(ctx, a.run, a.call)
	if err != nil {
		return tool, err
	}
	if byModel && policy.Riskier(tool.Class, a.call.Class) {
		return tool, fmt.Errorf("%s is now of class %s, and was %s when the run began, so it is refused", tool.Name, tool.Class, a.call.Class)
	}
	if err := a.openSite(ctx); err != nil {
		return tool, err
	}
	if byModel {
		return tool, a.authorizeModel(ctx, tool)
	}
	return tool, a.authorizeChore(ctx)
}

func (a *attempt) authorizeModel(ctx context.Context, tool tools.Tool) error {
	judged, err := a.judge(ctx, tool)
	if err != nil {
		return err
	}
	judged, err = a.askHooks(ctx, tool, judged)
	if err != nil {
		return err
	}
	approved, err := a.seekApproval(ctx, judged)
	if err != nil {
		return err
	}
	return a.heedEdit(ctx, tool, approved)
}

// authorizeChore is for the calls that the run makes itself.
func (a *attempt) authorizeChore(ctx context.Context) error {
	chore := a.dispatcher.Catalog.Chore(a.call.Kind)
	a.arguments = json.RawMessage("{}")
	if chore.Arguments != nil {
		a.arguments = chore.Arguments(a.run.Plan, a.call, a.record)
	}
	if chore.RuledAs == nil {
		return nil
	}
	asked := chore.RuledAs(a.run.Plan, a.arguments)
	asked.Paths = a.paths(ctx)
	judged := a.weigh(asked)
	if judged.Permit == policy.Deny {
		return errors.New("denied: " + judged.Reason)
	}
	_, err := a.seekApproval(ctx, judged)
	return err
}

// inPlanMode reports whether the call may only read.
func (a *attempt) inPlanMode() bool {
	return a.record.Planning && !a.dispatcher.Catalog.Chore(a.call.Kind).BeforePlanning
}

// authority is what the run may do now with one tool.
func (a *attempt) authority(tool string) policy.Authority {
	confinement := a.run.Confinement()
	return policy.Authority{
		Tools:        []string{tool},
		Rules:        a.run.Rules(),
		Plan:         a.inPlanMode(),
		Granted:      a.record.Granted,
		Unrestricted: confinement.Lacking != "",
		Unconfined:   confinement.Exposure,
	}
}

// weigh judges a call, and notes whose grant allows it.
func (a *attempt) weigh(asked policy.Call) policy.Judgement {
	authority := a.authority(asked.Tool)
	a.granter = a.record.Granters[policy.DecisiveGrant(authority, asked)]
	return policy.Authorize(authority, asked)
}

// approver is who has allowed a call that has passed, if anyone had to.
func (a *attempt) approver() string {
	if a.verdict != nil && a.verdict.By != "" {
		return a.verdict.By
	}
	return a.granter
}

// judge checks the arguments and the authority. A denial is an error.
func (a *attempt) judge(ctx context.Context, tool tools.Tool) (policy.Judgement, error) {
	spec, _ := a.run.Plan.Spec(tool.Name) // authorize has seen that the run has it
	if err := a.run.Plan.CheckArguments(spec, a.arguments); err != nil {
		return policy.Judgement{}, fmt.Errorf("invalid arguments for %s: %w", tool.Name, err)
	}
	listing, err := a.listing(ctx, spec.Name)
	if err != nil {
		return policy.Judgement{}, fmt.Errorf("the workspace could not be searched for files that rules withhold: %w", err)
	}
	a.judgedPaths = a.paths(ctx)
	asked := policy.Call{Tool: spec.Name, Class: spec.Class, Arguments: a.arguments, Paths: a.judgedPaths, Listing: listing}
	judged := a.weigh(asked)
	if judged.Permit == policy.Deny {
		return judged, errors.New("denied: " + judged.Reason)
	}
	if tool.Approval == nil {
		return judged, nil
	}
	// No grant lifts a tool's own rule: its author counts on a named approver for each such call.
	return effect.Guard(ctx, func(ctx context.Context) (policy.Judgement, error) {
		summary, ask := tool.Approval(ctx, a.run.ToolCall(a.id, a.number, nil, nil).Call, a.arguments)
		if ask {
			return policy.Judgement{Permit: policy.Ask, Reason: cmp.Or(summary, "the tool asks for approval")}, nil
		}
		return judged, nil
	})
}

// paths returns the forms of a call's path argument that rules must be matched against.
func (a *attempt) paths(ctx context.Context) []string {
	var in struct {
		Path string `json:"path"`
	}
	if a.site == nil || json.Unmarshal(a.arguments, &in) != nil || in.Path == "" {
		return nil
	}
	clean, err := workspace.Clean(a.site.Root(), in.Path)
	if err != nil {
		return nil
	}
	if resolved, err := a.site.Resolve(ctx, clean); err == nil && resolved != clean {
		return []string{clean, resolved}
	}
	return []string{clean}
}
