package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/policy"
)

// Rules joins the worker's permission rules, as they are now, with the request's.
func (p *Plan) Rules(worker policy.Rules) policy.Rules {
	rules := policy.Rules{
		Allow: worker.Allow,
		Ask:   slices.Concat(worker.Ask, p.Request.Tools.Ask),
		Deny:  slices.Concat(worker.Deny, p.Request.Tools.Deny),
	}
	if p.Request.Hermetic {
		rules.Allow = nil
	}
	return rules
}

// FileArguments are those of a call that writes one file.
type FileArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// JudgeWrite holds a path that is written in some other way to the rules for write_file.
func JudgeWrite(rules policy.Rules, granted []string, file string) policy.Judgement {
	write := policy.Call{Tool: "write_file", Class: agent.ClassEffect, Arguments: plainjson.Must(FileArguments{Path: file}), Paths: []string{file}}
	return policy.Authorize(policy.Authority{Tools: []string{write.Tool}, Rules: rules, Granted: granted}, write)
}

// MayName reports whether an error may mention a file that the model did not ask for. It may only
// if no rule would stop, or ask about, reading the file or finding it.
func MayName(rules policy.Rules, file string) bool {
	for _, tool := range []string{"read_file", "list_dir", "glob"} {
		read := policy.Call{Tool: tool, Class: agent.ClassRead, Arguments: plainjson.Must(FileArguments{Path: file}), Paths: []string{file, path.Dir(file)}}
		if policy.Authorize(policy.Authority{Tools: []string{tool}, Rules: rules}, read).Permit != policy.Allow {
			return false
		}
	}
	return true
}

// PushCall is the run's push as permission rules see it.
func (p *Plan) PushCall() policy.Call {
	type arguments struct {
		Branch string `json:"branch"`
	}
	return policy.Call{Tool: policy.PushTool, Class: agent.ClassEffect, Arguments: plainjson.Must(arguments{p.PushBranch()})}
}

// CheckDelivery refuses a run whose targets or push are denied, before it pays for work that it
// could not deliver.
func (p *Plan) CheckDelivery(rules policy.Rules) error {
	for _, target := range p.Request.Targets {
		if judged := JudgeWrite(rules, nil, target); judged.Permit == policy.Deny {
			return Invalid("target %q: %s", target, judged.Reason)
		}
	}
	if p.PushBranch() == "" {
		return nil
	}
	judged := policy.Authorize(policy.Authority{Tools: []string{policy.PushTool}, Rules: rules}, p.PushCall())
	if judged.Permit == policy.Deny {
		return Invalid("workspace.git.push: %s", judged.Reason)
	}
	guards := slices.Concat(rules.Ask, rules.Deny)
	i := slices.IndexFunc(guards, func(rule string) bool { return strings.Contains(rule, "(git push") })
	if judged.Permit == policy.Allow && i >= 0 {
		p.Warn("the rule %.200q binds commands, and not the push of workspace.git; rules call that git_push", guards[i])
	}
	return nil
}
