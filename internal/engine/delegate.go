package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/evidence"
	"github.com/reckon/reckon/internal/llm"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

type delegation struct {
	Role            string   `json:"role"`
	Task            string   `json:"task" jsonschema:"everything that the child needs to know, as it sees nothing of this conversation"`
	Background      bool     `json:"background,omitempty" jsonschema:"return at once; you are told when the child ends"`
	ContinuationOf  string   `json:"continuation_of,omitempty" jsonschema:"the id of an ended child, whose conversation and files this one goes on from"`
	Images          []int    `json:"images,omitempty" jsonschema:"which of the task's images to pass on, counting from 0"`
	UseOutputSchema bool     `json:"use_output_schema,omitempty" jsonschema:"make the child answer in your own output schema"`
	RequiredTools   []string `json:"required_tools,omitempty" jsonschema:"refuse unless the role has these"`
}

// delegate records a child, whose key is the call's, for the workflow to start. Repeating it
// records nothing twice.
func (r *run) delegate() entry {
	return entry{Tool: tools.Tool{
		Spec: tools.Spec{
			Definition: tools.Define[delegation](delegate, "Give a task to a child agent in one of the listed roles."),
			Class:      agent.ClassIdempotent, Timeout: 10 * time.Minute, InWorkspace: r.plan.hasWorkspace(),
			Guidance: "A child that writes or runs commands works in a copy of the workspace. Its changes reach yours only through child_merge.",
		},
		Prepare: tools.Typed(func(ctx context.Context, call tools.Call, in delegation) (tools.Action, error) {
			role, known := r.plan.role(in.Role)
			if !known {
				return tools.Action{}, fmt.Errorf("there is no role %q; there are: %s", in.Role, strings.Join(r.plan.rolesWith(nil), ", "))
			}
			if able := r.plan.rolesWith(in.RequiredTools); !slices.Contains(able, role.Name) {
				return tools.Action{}, fmt.Errorf("role %s lacks some of the required tools; roles that have them: %s", role.Name, cmp.Or(strings.Join(able, ", "), "none"))
			}
			child, err := r.planChild(role, in)
			return tools.Action{Do: func(ctx context.Context) (tools.Result, error) { return r.spawn(ctx, call, role, in, child) }}, err
		}),
		Probe: func(context.Context, tools.Call, json.RawMessage) (tools.Finding, error) {
			return tools.Finding{Proof: agent.ProofNotApplied}, nil // no child starts without the receipt
		},
	}}
}

func (p *plan) rolesWith(required []string) (names []string) {
	for _, role := range p.Roles {
		has := (&plan{Tools: p.toolsOf(role)}).toolNames()
		if !slices.ContainsFunc(required, func(name string) bool { return !slices.Contains(has, name) }) {
			names = append(names, role.Name)
		}
	}
	return names
}

// planChild derives a child's plan from its parent's, by taking away.
func (r *run) planChild(role agent.Role, in delegation) (*plan, error) {
	parent, asked := r.plan, r.plan.Request
	p := &plan{
		Request: agent.Request{
			Prompt: in.Task, Instructions: role.Instructions, Scope: asked.Scope, Metadata: asked.Metadata, Tools: asked.Tools,
			OutputSchema: role.OutputSchema, OnUnknown: asked.OnUnknown, Stream: asked.Stream, Budget: agent.Budget{Deadline: asked.Budget.Deadline},
		},
		Model: cmp.Or(role.Model, parent.Model), Tools: parent.toolsOf(role), Parent: r.key, Role: role.Name, Depth: parent.Depth + 1,
		Host: parent.Host, Root: parent.Root, Sandbox: parent.Sandbox, Writable: workspace.Limits{Writable: parent.Writable.Writable},
	}
	if parent.hasWorkspace() {
		p.Request.Workspace = &agent.Workspace{Sandbox: asked.Workspace.Sandbox}
	}
	switch {
	case strings.TrimSpace(in.Task) == "":
		return nil, errors.New("the task is empty")
	case in.UseOutputSchema && len(asked.OutputSchema) == 0:
		return nil, errors.New("this run has no output schema to pass on")
	case in.UseOutputSchema:
		p.Request.OutputSchema = asked.OutputSchema
	}
	for _, i := range in.Images {
		if m := r.models[p.Model]; i < 0 || i >= len(asked.Images) || !llm.SeesImages(m.Profile) {
			return nil, fmt.Errorf("image %d cannot be passed on: the task has %d, and the child's model must be able to see", i, len(asked.Images))
		}
		p.Request.Images = append(p.Request.Images, asked.Images[i])
	}
	if _, loads := p.spec(loadSkill); loads {
		p.Skills = parent.Skills
	}
	if _, delegates := p.spec(delegate); delegates {
		p.Roles = parent.Roles
	}
	p.Deferred = slices.DeleteFunc(slices.Clone(parent.Deferred), func(name string) bool { return !slices.Contains(p.toolNames(), name) })
	return p, nil
}

// spawn gives a child its workspace and budget, and stores its plan.
func (r *run) spawn(ctx context.Context, call tools.Call, role agent.Role, in delegation, p *plan) (tools.Result, error) {
	child := store.Child{
		Key: call.Key, ID: fmt.Sprintf("%s.%s-%s", text.Head(call.RunID, 200), role.Name, text.Digest(call.Key)[:8]),
		Parent: r.key, Role: role.Name, Background: in.Background,
	}
	err := r.equip(ctx, call, &child, in, p)
	if err == nil {
		err = r.change(ctx, func(s *state) error { return r.enlist(s, child, role, in, p) })
	}
	if errors.Is(err, store.ErrUnavailable) {
		return tools.Result{}, err
	} else if err != nil {
		return tools.Result{}, fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	result := tools.Result{
		Text:     "child_id: " + child.ID + "\nThe child has been started.",
		Harmless: true, Order: &wire.TeamOrder{ID: child.ID, Start: child.Key, Retries: role.MaxRetries, Await: !in.Background},
	}
	if !in.Background {
		result.Follow = mustJSON(childReference{child.ID})
	}
	return result, nil
}

// equip gives a child its session and its workspace: a copy if it writes, and otherwise its
// parent's, to read.
func (r *run) equip(ctx context.Context, call tools.Call, child *store.Child, in delegation, p *plan) (err error) {
	p.Request.Scope.Session = "child-" + text.Digest(child.Key)[:24]
	if in.ContinuationOf != "" {
		earlier, err := r.child(ctx, in.ContinuationOf)
		if err != nil {
			return err
		}
		if earlier.Result == nil || earlier.Role != child.Role || cmp.Or(earlier.Successor, child.ID) != child.ID {
			return errors.New("continuation_of must name a child of the same role that has ended, and has not been continued yet")
		}
		if p.Request.Scope.Session = earlier.Session; !earlier.Merged {
			child.Copy, child.Base = earlier.Copy, earlier.Base
		}
	}
	child.Session, p.Session = p.Request.Scope.Session, store.SessionID(p.Request.Scope, "")
	switch {
	case !writes(p.Tools) && p.hasWorkspace():
		p.Writable.Writable = []string{}
	case child.Copy == "" && p.Root != "":
		child.Copy = r.dir("copies", text.Digest(child.Key)[:24])
		child.Base, err = r.vault.Copy(ctx, r.plan.Root, child.Copy)
	}
	p.Root = cmp.Or(child.Copy, p.Root)
	if err != nil || child.Role != explore.Name || string(p.Request.OutputSchema) != string(r.plan.exploreSchema()) {
		return err
	}
	baseline, err := evidence.Baseline(ctx, call.Files)
	if err == nil {
		p.Baseline, err = (&run{Engine: r.Engine, plan: p}).keep(ctx, baseline)
	}
	return err
}

// exploreSchema is the built-in role's schema as the plan holds it, if that role is on offer.
func (p *plan) exploreSchema() json.RawMessage {
	if role, _ := p.role(explore.Name); role.Instructions == explore.Instructions {
		return role.OutputSchema
	}
	return json.RawMessage("none")
}

// enlist reserves a child's budget and records it.
func (r *run) enlist(s *state, child store.Child, role agent.Role, in delegation, p *plan) error {
	siblings := s.Children(r.key)
	if slices.ContainsFunc(siblings, func(c store.Child) bool { return c.Key == child.Key }) {
		return nil
	}
	if len(s.run.Reserved) >= maxLiveChildren || len(siblings) >= maxChildren {
		return fmt.Errorf("a run may have %d children at once, and %d in all", maxLiveChildren, maxChildren)
	}
	var enough bool
	if p.Limits, p.Timeout, enough = policy.Share(s.run.Left(r.plan.Limits), role, r.plan.Timeout); !enough {
		return errors.New("too little of the budget is left for a child")
	}
	for _, earlier := range siblings {
		if earlier.ID == in.ContinuationOf {
			earlier.Successor = child.ID
			s.PutChild(earlier)
		}
	}
	own := &run{Engine: r.Engine, plan: p}
	for name, needed := range map[string]bool{reportToParent: true, submitResult: len(p.Request.OutputSchema) > 0, toolSearch: len(p.Deferred) > 0} {
		if needed {
			p.Tools = append(p.Tools, runTools[name](own).Spec)
		}
	}
	slices.SortFunc(p.Tools, func(a, b tools.Spec) int { return cmp.Compare(a.Name, b.Name) })
	p.Request.Tools.Plan = s.run.Planning
	p.writeSystemPrompt()
	if s.run.Reserved == nil {
		s.run.Reserved = map[string]policy.Amounts{}
	}
	s.run.Reserved[child.Key] = p.Limits
	s.PutPlan(child.Key, mustJSON(p))
	s.PutChild(child)
	return nil
}
