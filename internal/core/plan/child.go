package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/workspace"
)

// Delegation is what a model asks of a child.
type Delegation struct {
	Role            string   `json:"role"`
	Task            string   `json:"task"`
	Background      bool     `json:"background,omitempty" jsonschema:"you are told when it ends"`
	ContinuationOf  string   `json:"continuation_of,omitempty" jsonschema:"an ended child's id"`
	Images          []int    `json:"images,omitempty" jsonschema:"your images and PDFs to pass on, from 0"`
	UseOutputSchema bool     `json:"use_output_schema,omitempty" jsonschema:"pass on yours"`
	RequiredTools   []string `json:"required_tools,omitempty" jsonschema:"the role must have these"`
}

// DelegatesConcurrently reports whether a call to delegate names a read-only role.
func (p *Plan) DelegatesConcurrently(arguments string) bool {
	var asked Delegation
	if json.Unmarshal([]byte(arguments), &asked) != nil {
		return false // the call will be refused
	}
	role, known := p.FindRole(asked.Role)
	return known && role.ConcurrentSafe
}

// ForChild derives a child's plan from that of its parent, whose key is given, by taking away. The
// child has no session, budget or system prompt yet.
func (p *Plan) ForChild(parentKey string, role agent.Role, in Delegation) (*Plan, error) {
	asked := p.Request
	child := &Plan{
		Request: agent.Request{
			Prompt:       in.Task,
			Instructions: role.Instructions,
			Scope:        asked.Scope,
			Metadata:     asked.Metadata,
			Tools:        asked.Tools,
			OutputSchema: role.OutputSchema,
			Checks:       role.Checks,
			OnUnknown:    asked.OnUnknown,
			Stream:       asked.Stream,
			Budget:       agent.Budget{Deadline: asked.Budget.Deadline},
		},
		Model:    cmp.Or(role.Model, p.Model),
		Tools:    p.ToolsOf(role),
		Roles:    p.Roles,
		Parent:   parentKey,
		Role:     role.Name,
		Depth:    p.Depth + 1,
		Host:     p.Host,
		Root:     p.Root,
		Sandbox:  p.Sandbox,
		Copy:     p.Copy,
		Writable: workspace.Limits{Writable: p.Writable.Writable},
		Checkout: p.Checkout,

		Guarantees: p.Guarantees,
	}
	if p.HasWorkspace() {
		child.Request.Workspace = &agent.Workspace{Sandbox: asked.Workspace.Sandbox}
	}
	switch {
	case strings.TrimSpace(in.Task) == "":
		return nil, errors.New("the task is empty; say in it all that the child needs to know")
	case in.UseOutputSchema && len(asked.OutputSchema) == 0:
		return nil, errors.New("this run has no output schema to pass on; leave out use_output_schema")
	case in.UseOutputSchema:
		child.Request.OutputSchema = asked.OutputSchema
		if !Explores(role) { // its report is no schema of the user's, and admits no other fields
			child.RoleSchema = role.OutputSchema
		}
	}
	if err := passFiles(asked, in.Images, &child.Request); err != nil {
		return nil, err
	}
	if child.Offers(LoadSkill) {
		child.Skills = p.Skills
	}
	child.dropIdleTeamTools()
	child.Deferred = slices.DeleteFunc(slices.Clone(p.Deferred), func(name string) bool { return !child.Offers(name) })
	return child, nil
}

// passFiles gives a child those of its parent's images and attachments that are chosen. They
// are numbered together, the images first.
func passFiles(parent agent.Request, chosen []int, child *agent.Request) error {
	images := len(parent.Images)
	all := images + len(parent.Attachments)
	for _, i := range chosen {
		switch {
		case i < 0 || i >= all:
			return fmt.Errorf("image %d cannot be passed on: the task has %d, counting its attachments; leave out images", i, all)
		case i < images:
			child.Images = append(child.Images, parent.Images[i])
		default:
			child.Attachments = append(child.Attachments, parent.Attachments[i-images])
		}
	}
	return nil
}
