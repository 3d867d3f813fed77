// Package plan is what a run pins at its start: its request with the preset applied, its tools, its
// roles and its limits. It works on plain data, and touches neither the store nor a workspace.
package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/checkout"
	"github.com/reckon/reckon/policy"
)

// Plan is fixed once its run is admitted, so a worker restarted with other prompts or tools does not
// disturb the run.
type Plan struct {
	// Request has its preset applied.
	Request agent.Request `json:"request"`
	// Digest is that of the request as it was sent.
	Digest  string       `json:"digest,omitempty"`
	Session string       `json:"session"`
	Model   string       `json:"model"`
	System  string       `json:"system"`
	Tools   []tools.Spec `json:"tools"`
	// Deferred names the tools that the model is shown only once it has searched for them.
	Deferred []string       `json:"deferred,omitempty"`
	Skills   []prompt.Skill `json:"skills,omitempty"`
	Roles    []agent.Role   `json:"roles,omitempty"`
	Limits   policy.Amounts `json:"limits"`
	Timeout  time.Duration  `json:"timeout"`
	Warnings []string       `json:"warnings,omitempty"`

	// InheritsWork is set if earlier runs of the session have left children unmerged.
	InheritsWork bool `json:"inherits_work,omitempty"`
	// AwaitsSkills is set if the skills are found once the workspace has its files. A copy of the plan
	// that has them then takes this one's place.
	AwaitsSkills bool `json:"awaits_skills,omitempty"`

	// Replay is nil unless the run is a replay.
	Replay *Replay `json:"replay,omitempty"`

	// A local workspace is Root on Host. A remote one is the sandbox of the session Sandbox.
	Host     string           `json:"host,omitempty"`
	Root     string           `json:"root,omitempty"`
	Sandbox  string           `json:"sandbox,omitempty"`
	Writable workspace.Limits `json:"writable"`
	// Checkout is the repository that Root is a part of, as it was before the run could change anything.
	Checkout checkout.Checkout `json:"checkout,omitzero"`
	// Guarantees names what confinement holds the run's commands to.
	Guarantees []string `json:"guarantees,omitempty"`

	// Origin is set for a run that may hand off. HandedTo is the preset that has the conversation,
	// unless it is still with the agent that the request describes.
	Origin   *Origin `json:"origin,omitempty"`
	HandedTo string  `json:"handed_to,omitempty"`

	// The rest is set for a child. Baseline is the artifact that an explorer's citations are
	// checked against.
	Parent   string `json:"parent,omitempty"`
	Role     string `json:"role,omitempty"`
	Depth    int    `json:"depth,omitempty"`
	Baseline string `json:"baseline,omitempty"`
	// Copy is the working copy in the sandbox that is the child's workspace, or "" for the session's own.
	Copy string `json:"copy,omitempty"`
	// RoleSchema is the role's output schema, where the request has the parent's. Both apply.
	RoleSchema json.RawMessage `json:"role_schema,omitempty"`

	validators sync.Map // tool name to *schema.Validator
}

// Invalid is the refusal of a request.
func Invalid(format string, args ...any) error {
	return agent.Errorf(agent.CodeInvalidRequest, format, args...)
}

// Choices lists what a refused name could have been.
func Choices[V any](named map[string]V) string {
	return cmp.Or(strings.Join(slices.Sorted(maps.Keys(named)), ", "), "none")
}

// Warn adds a warning for the run's status.
func (p *Plan) Warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// Clone returns a plan that can be changed.
func (p *Plan) Clone() (*Plan, error) {
	copied := new(Plan)
	err := json.Unmarshal(plainjson.Must(p), copied)
	copied.Tools = slices.Clone(p.Tools) // their traits are not encoded
	return copied, err
}

// WorkerSkillDirs returns the directories of those of the run's skills that are the worker's.
func (p *Plan) WorkerSkillDirs() []string {
	var dirs []string
	for _, skill := range p.Skills {
		if path.IsAbs(skill.Dir) {
			dirs = append(dirs, skill.Dir)
		}
	}
	return dirs
}

// HasWorkspace reports whether the run has files to work on, here or in a sandbox.
func (p *Plan) HasWorkspace() bool { return p.Root != "" || p.Sandbox != "" }

// IsExact reports whether the run may touch only the files that its request lists.
func (p *Plan) IsExact() bool { return p.Request.Workspace != nil && p.Request.Workspace.Exact }

// Git returns the repository that the workspace is a clone of, or nil.
func (p *Plan) Git() *agent.Git {
	if p.Request.Workspace == nil {
		return nil
	}
	return p.Request.Workspace.Git
}

// PushBranch returns the branch to which the run's changes go, or "".
func (p *Plan) PushBranch() string {
	if p.Git() == nil {
		return ""
	}
	return p.Git().Push
}

// FillsTargets reports whether the run has no tools, and its answer is written into its targets.
func (p *Plan) FillsTargets() bool {
	return p.Request.Tools.Profile == agent.ProfileReasoning && len(p.Request.Targets) > 0
}

// RunsCommands reports whether the model or the request can have a command run.
func (p *Plan) RunsCommands() bool {
	childrenCheck := slices.ContainsFunc(p.Roles, func(role agent.Role) bool { return len(role.Checks) > 0 })
	return childrenCheck || p.isScripted() || slices.ContainsFunc(p.Tools, func(s tools.Spec) bool { return s.Traits.Command })
}

// isScripted reports whether the request itself names commands to run.
func (p *Plan) isScripted() bool {
	return p.HasWorkspace() && len(p.Request.Checks)+len(p.Request.Workspace.Setup) > 0
}

// MayChangeWorkspace reports whether the run needs its workspace to itself.
func (p *Plan) MayChangeWorkspace() bool {
	if writable := p.Writable.Writable; writable != nil && len(writable) == 0 {
		return false
	}
	mayGainTools := p.Origin != nil && p.HasWorkspace()
	return p.isScripted() || len(p.Request.Targets) > 0 || Writes(p.Tools) || mayGainTools
}

// WriteSystemPrompt comes last, since the prompt tells of all the rest.
func (p *Plan) WriteSystemPrompt() {
	root := p.Root
	if p.Sandbox != "" {
		root = cmp.Or(p.Copy, "~/workspace")
	}
	p.System = prompt.System(prompt.Sections{
		Instructions: p.Request.Instructions,
		Root:         root,
		Conversation: p.isConversation(),
		HandedTo:     p.HandedTo,
		Tools:        p.shownTools(nil),
		Skills:       p.Skills,
		Roles:        p.Roles,
		Targets:      p.Request.Targets,
		Checks:       p.Request.Checks,
		Writable:     p.Writable.Writable,
		Plan:         p.Request.Tools.Plan,
		Fills:        p.FillsTargets(),
		Schema:       string(p.Request.OutputSchema),
		Deferred:     len(p.Deferred),
	})
}

// isConversation reports whether a person is likely to read the run's answer, and to write back.
func (p *Plan) isConversation() bool {
	return p.Parent == "" && (p.Request.Scope.Session != "" || len(p.Request.Messages) > 0 || p.Origin != nil)
}

// Preamble is a request to the model without its messages. revealed names the deferred tools that
// are shown.
func (p *Plan) Preamble(revealed []string) chat.Request {
	request := chat.Request{System: p.System}
	for _, spec := range p.shownTools(revealed) {
		request.Tools = append(request.Tools, spec.Definition)
	}
	return request
}

func (p *Plan) shownTools(revealed []string) []tools.Spec {
	return slices.DeleteFunc(slices.Clone(p.Tools), func(s tools.Spec) bool {
		return slices.Contains(p.Deferred, s.Name) && !slices.Contains(revealed, s.Name)
	})
}
