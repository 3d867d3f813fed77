package plan

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/policy"
)

// Handoff is the tool that passes the conversation to another agent.
const Handoff = "handoff"

// Origin is what a run's request said of its agent. Every handoff starts from this, so that one
// agent's settings do not leak into the next.
type Origin struct {
	// Agent is the preset that the request named, if any.
	Agent string `json:"agent,omitempty"`
	// Settings has the fields that a handoff replaces or tightens, with that preset applied.
	Settings agent.Request `json:"settings"`
	// The rest are the request's own, without the preset's, and hold for every agent.
	Ask      []string             `json:"ask,omitempty"`
	Deny     []string             `json:"deny,omitempty"`
	External []agent.ExternalTool `json:"external,omitempty"`
	Converse bool                 `json:"converse,omitempty"`
}

// AllowHandoffs records the origin of a plan whose request has handoffs. sent has no preset applied.
func (p *Plan) AllowHandoffs(sent agent.Request) {
	if len(p.Request.Handoffs) == 0 {
		return
	}
	settings := withAgent(agent.Request{Hermetic: p.Request.Hermetic}, p.Request)
	p.Origin = &Origin{
		Agent:    sent.Agent,
		Settings: settings,
		Ask:      sent.Tools.Ask,
		Deny:     sent.Tools.Deny,
		External: sent.Tools.External,
		Converse: sent.Tools.Converse,
	}
}

// withAgent returns a request with all that makes an agent taken from another.
func withAgent(request, from agent.Request) agent.Request {
	request.Instructions = from.Instructions
	request.Model = from.Model
	request.Tools = from.Tools
	request.Skills = from.Skills
	request.Roles = from.Roles
	request.Handoffs = from.Handoffs
	return request
}

// HandoffTargets returns the presets to which the plan's model may pass the conversation.
func (p *Plan) HandoffTargets() []string {
	if p.Origin == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Request.Handoffs), func(name string) bool { return name == p.Agent() })
}

// Agent returns the preset that has the conversation of a run that may hand off.
func (p *Plan) Agent() string { return cmp.Or(p.HandedTo, p.Origin.Agent) }

// ReachableAgents returns the presets that the conversation can come to, by one handoff or several.
func (p *Plan) ReachableAgents(presets map[string]agent.Request) []string {
	reached := p.HandoffTargets()
	for i := 0; i < len(reached); i++ {
		for _, name := range presets[reached[i]].Handoffs {
			if name != p.Origin.Agent && !slices.Contains(reached, name) {
				reached = append(reached, name)
			}
		}
	}
	return reached
}

// CheckHandoff refuses a preset that could not take the run over, and warns of what it would have to go without.
func (p *Plan) CheckHandoff(name string, presets map[string]agent.Request) error {
	preset, known := presets[name]
	if !known {
		return Invalid("handoffs: there is no agent %q; the worker has: %s", name, Choices(presets))
	}
	if preset.Workspace != nil && !reflect.DeepEqual(preset.Workspace, p.Request.Workspace) {
		return Invalid("handoffs: agent %q has another workspace than this run, and a handoff cannot change that", name)
	}
	setsEnd := len(preset.Targets)+len(preset.Checks)+len(preset.OutputSchema) > 0
	if setsEnd || preset.OnUnknown != "" || preset.Budget.Timeout != nil || !preset.Budget.Deadline.IsZero() {
		p.Warn("after a handoff to %s, the run's targets, checks, output_schema, on_unknown, timeout and deadline apply, and not that agent's", name)
	}
	return nil
}

// ForHandoff returns the beginning of the plan under which a preset goes on with the run. It has the
// run's workspace, and as yet no model, skills, tools or system prompt.
func (p *Plan) ForHandoff(name string, presets map[string]agent.Request) (*Plan, error) {
	next := &Plan{
		Digest:   p.Digest,
		Session:  p.Session,
		Timeout:  p.Timeout,
		Host:     p.Host,
		Root:     p.Root,
		Sandbox:  p.Sandbox,
		Writable: p.Writable,
		Origin:   p.Origin,
		HandedTo: name,
	}
	next.Limits, _ = policy.Limits(p.Request.Budget)
	preset, known := presets[name]
	if name == p.Origin.Agent {
		preset = p.Origin.Settings
	} else {
		if !known {
			return nil, Invalid("the worker has no agent %q", name)
		}
		preset.Tools.Ask = slices.Concat(preset.Tools.Ask, p.Origin.Ask)
		preset.Tools.Deny = slices.Concat(preset.Tools.Deny, p.Origin.Deny)
		preset.Tools.Converse = preset.Tools.Converse || p.Origin.Converse
		if p.Origin.External != nil && preset.Tools.Profile != agent.ProfileReasoning {
			preset.Tools.External = p.Origin.External
		}
		next.Limits = next.Limits.Within(preset.Budget)
	}
	request := withAgent(p.Request, preset)
	request.Hermetic = p.Origin.Settings.Hermetic || preset.Hermetic
	request.Tools.Plan = p.Request.Tools.Plan || preset.Tools.Plan
	var err error
	next.Request, err = config.Validated(request)
	return next, err
}
