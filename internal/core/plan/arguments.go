package plan

import (
	"slices"

	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
)

// MendCalls returns a reply's calls as they will be run, with loose arguments repaired. The step
// stores these, so rules, hooks, the approval, the journal and the tool all see the same.
//
// The calls that it is given stay as they are. They belong to the model's message, which goes
// back to the provider with signatures that cover it.
func (p *Plan) MendCalls(calls []chat.Call) []chat.Call {
	mended := slices.Clone(calls)
	for i, call := range mended {
		if spec, offered := p.Spec(call.Name); offered {
			mended[i].Arguments = string(p.validator(spec).Mend([]byte(call.Arguments)))
		}
	}
	return mended
}

// CheckArguments validates against the pinned schema.
func (p *Plan) CheckArguments(spec tools.Spec, arguments []byte) error {
	return p.validator(spec).Check(arguments)
}

// validator is lenient for the sake of MCP servers, which check for themselves what it cannot.
// Every other schema has been through [schema.Compile] before the run began.
func (p *Plan) validator(spec tools.Spec) *schema.Validator {
	validator, compiled := p.validators.Load(spec.Name)
	if !compiled {
		validator, _ = p.validators.LoadOrStore(spec.Name, schema.CompileLenient(spec.Schema))
	}
	return validator.(*schema.Validator)
}
