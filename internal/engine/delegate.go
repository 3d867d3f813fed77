package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

type delegation struct {
	Role            string   `json:"role"`
	Task            string   `json:"task"`
	Background      bool     `json:"background,omitempty" jsonschema:"you are told when it ends"`
	ContinuationOf  string   `json:"continuation_of,omitempty" jsonschema:"an ended child's id"`
	Images          []int    `json:"images,omitempty" jsonschema:"your images and PDFs to pass on, from 0"`
	UseOutputSchema bool     `json:"use_output_schema,omitempty" jsonschema:"pass on yours"`
	RequiredTools   []string `json:"required_tools,omitempty" jsonschema:"the role must have these"`
}

// delegate records a child, whose key is the call's, for the workflow to start. Repeating it
// records nothing twice.
func (r *run) delegate() entry {
	return entry{Tool: tools.Tool{
		Spec: tools.Spec{
			Definition: tools.Define[delegation](delegate, "Give a child agent a complete task: it sees none of this conversation."),
			Class:      agent.ClassIdempotent, Timeout: 10 * time.Minute, InWorkspace: r.plan.hasWorkspace(),
		},
		Prepare: tools.Typed(func(_ context.Context, call tools.Call, in delegation) (tools.Action, error) {
			role, known := r.plan.role(in.Role)
			if !known {
				return tools.Action{}, fmt.Errorf("there is no role %q; there are: %s", in.Role, strings.Join(r.plan.rolesWith(nil), ", "))
			}
			if able := r.plan.rolesWith(in.RequiredTools); !slices.Contains(able, role.Name) {
				return tools.Action{}, fmt.Errorf("role %s lacks some of the required tools; roles that have them: %s", role.Name, cmp.Or(strings.Join(able, ", "), "none"))
			}
			child, err := r.planChild(role, in)
			return tools.Action{Do: (&spawning{run: r, call: call, role: role, in: in, planned: child}).spawn}, err
		}),
		Probe: r.findSpawned,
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
		return nil, errors.New("the task is empty; say in it all that the child needs to know")
	case in.UseOutputSchema && len(asked.OutputSchema) == 0:
		return nil, errors.New("this run has no output schema to pass on; leave out use_output_schema")
	case in.UseOutputSchema:
		p.Request.OutputSchema = asked.OutputSchema
	}
	if err := passFiles(asked, in.Images, &p.Request); err != nil {
		return nil, err
	}
	if m, known := r.models[p.Model]; known {
		if err := m.checkFiles(p.Request); err != nil {
			return nil, fmt.Errorf("the files cannot be passed on: %w", err)
		}
	}
	if _, loads := p.spec(loadSkill); loads {
		p.Skills = parent.Skills
	}
	p.Roles = parent.Roles
	p.dropIdleTeamTools()
	p.Deferred = slices.DeleteFunc(slices.Clone(parent.Deferred), func(name string) bool { return !slices.Contains(p.toolNames(), name) })
	return p, nil
}
