package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

// rules joins the worker's permission rules, as they are now, with the request's.
func (r *run) rules() policy.Rules {
	worker, request := r.Config.Permissions, r.plan.Request
	rules := policy.Rules{Allow: worker.Allow, Ask: slices.Concat(worker.Ask, request.Tools.Ask), Deny: slices.Concat(worker.Deny, request.Tools.Deny)}
	if request.Hermetic {
		rules.Allow = nil
	}
	return rules
}

// clear returns the call's tool once the call may go ahead, and who approved it if anyone had
// to. It leaves the workspace open, and the arguments as hooks have rewritten them.
func (c *call) clear(ctx context.Context) (tool entry, approver string, err error) {
	if c.Call.Kind != wire.KindTool {
		return c.clearChore(ctx)
	}
	name := c.step.Calls[c.Call.Index].Name
	if _, offered := c.plan.spec(name); !offered {
		return tool, "", c.plan.unknownTool(c.Call.Tool)
	}
	if tool, err = c.lookUp(ctx, name); err != nil {
		return tool, "", err
	}
	if policy.Riskier(tool.Class, c.Call.Class) {
		return tool, "", fmt.Errorf("%s is now of class %s, and was %s when the run began, so it is refused", name, tool.Class, c.Call.Class)
	}
	if err := c.enter(ctx); err != nil {
		return tool, "", err
	}
	judged, err := c.judge(ctx, tool)
	if err == nil && c.hasHooks(agent.HookPreToolUse) {
		judged, err = c.gate(ctx, tool, judged)
	}
	if err == nil {
		approver, err = c.seekApproval(ctx, judged)
	}
	if err == nil {
		c.screenSearch(ctx, name)
	}
	return tool, approver, err
}

// ruledAs names the tools whose rules bind the calls that a run makes itself.
var ruledAs = map[wire.Kind]string{
	wire.KindSetup:  runCommand,
	wire.KindCheck:  runCommand,
	wire.KindTarget: "write_file",
	wire.KindPush:   policy.PushTool,
}

// clearChore is clear for the calls that the run makes itself. Their commands are the
// requester's and not the model's, but the worker's rules bind them all the same.
func (c *call) clearChore(ctx context.Context) (tool entry, approver string, err error) {
	if tool, err = c.chore(c.Call); err != nil {
		return tool, "", err
	}
	if err := c.enter(ctx); err != nil {
		return tool, "", err
	}
	if c.Call.Kind != wire.KindFollow {
		c.arguments = c.choreArguments()
	}
	like, ruled := ruledAs[c.Call.Kind]
	if !ruled {
		return tool, "", nil
	}
	authority := c.authority(like)
	authority.Plan = authority.Plan && c.Call.Kind != wire.KindSetup
	asked := policy.Call{Tool: like, Class: agent.ClassEffect, Arguments: c.arguments, Paths: c.paths(ctx), Scripted: true}
	if c.Call.Kind == wire.KindPush {
		asked = c.plan.pushCall()
	}
	judged := policy.Authorize(authority, asked)
	if judged.Permit == policy.Deny {
		return tool, "", errors.New("denied: " + judged.Reason)
	}
	approver, err = c.seekApproval(ctx, judged)
	return tool, approver, err
}

func (c *call) enter(ctx context.Context) error {
	if !c.Call.InWorkspace || !c.plan.hasWorkspace() {
		return nil
	}
	opened, err := c.openSite(ctx)
	if err != nil {
		return err
	}
	c.site = opened
	// A command that is known only to read can still run helpers that are not: git's, for one.
	if c.record.Planning && c.Call.Kind != wire.KindSetup && c.confinesCommands() {
		c.site.jobs = job.NewLocal(c.place().ReadingOnly())
	}
	return nil
}

// confinesCommands reports whether this host's kernel restricts the run's commands.
func (r *run) confinesCommands() bool {
	return r.plan.Root != "" && job.Unconfined(r.Config.Commands) == ""
}

// authority is what the run may do now with one tool.
func (c *call) authority(tool string) policy.Authority {
	return policy.Authority{
		Tools: []string{tool}, Rules: c.rules(), Plan: c.record.Planning, Granted: c.record.Granted,
		Unconfined: c.unconfined(), Unrestricted: !c.confinesCommands(),
	}
}

// judge checks the arguments and the authority. A denial is an error.
func (c *call) judge(ctx context.Context, tool entry) (policy.Judgement, error) {
	spec, _ := c.plan.spec(tool.Name)
	if err := c.plan.checkArguments(spec, c.arguments); err != nil {
		return policy.Judgement{}, fmt.Errorf("invalid arguments for %s: %w", tool.Name, err)
	}
	listing, err := c.listing(ctx, spec.Name)
	if err != nil {
		return policy.Judgement{}, fmt.Errorf("the workspace could not be searched for files that rules withhold: %w", err)
	}
	asked := policy.Call{Tool: spec.Name, Class: spec.Class, Arguments: c.arguments, Paths: c.paths(ctx), Listing: listing}
	judged := policy.Authorize(c.authority(spec.Name), asked)
	if judged.Permit == policy.Deny {
		return judged, errors.New("denied: " + judged.Reason)
	}
	if tool.approval == nil {
		return judged, nil
	}
	// No grant lifts a tool's own rule: its author counts on a named approver for each such call.
	return effect.Guard(ctx, func(context.Context) (policy.Judgement, error) {
		if summary, ask := tool.approval(c.toolCall(c.id, c.Attempt, nil, site{}).Call, c.arguments); ask {
			return policy.Judgement{Permit: policy.Ask, Reason: cmp.Or(summary, "the tool asks for approval")}, nil
		}
		return judged, nil
	})
}

// paths returns the forms of a call's path argument that rules must be matched against.
func (c *call) paths(ctx context.Context) []string {
	var in struct {
		Path string `json:"path"`
	}
	if c.site.files == nil || json.Unmarshal(c.arguments, &in) != nil || in.Path == "" {
		return nil
	}
	clean, err := workspace.Clean(c.site.files.Root(), in.Path)
	if err != nil {
		return nil
	}
	if resolved, err := c.site.files.Resolve(ctx, clean); err == nil && resolved != clean {
		return []string{clean, resolved}
	}
	return []string{clean}
}

func (c *call) question(ctx context.Context, id string) (store.Question, error) {
	return store.Get(ctx, c.Store, func(tx *store.Tx) store.Question {
		q, _ := tx.Question(id)
		return q
	})
}
