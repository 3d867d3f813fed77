package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/policy"
)

// External returns the tools that a request declares for its sender to run.
func (c *Catalog) External(p *plan.Plan) ([]tools.Tool, error) {
	var declared []tools.Tool
	for _, given := range p.Request.Tools.External {
		if _, taken := c.specs[given.Name]; taken || given.Name == policy.PushTool || strings.HasPrefix(given.Name, mcpPrefix) {
			return nil, plan.Invalid("tools.external: the name %s is that of one of the worker's tools", given.Name)
		}
		arguments := tools.SchemaOrAnyObject(given.Schema)
		if _, err := schema.Compile(arguments); err != nil {
			return nil, plan.Invalid("tools.external: the schema of %s cannot be used: %v", given.Name, err)
		}
		var about struct{ Type string }
		if json.Unmarshal(arguments, &about) == nil && about.Type != "" && about.Type != "object" {
			return nil, plan.Invalid("tools.external: the schema of %s has the type %.20q, but arguments are an object", given.Name, about.Type)
		}
		declared = append(declared, tools.Tool{Spec: tools.Spec{
			Definition: chat.Definition{Name: given.Name, Description: given.Description, Schema: arguments},
			Class:      cmp.Or(given.Class, agent.ClassEffect),
			Timeout:    time.Minute,
			Wait:       cmp.Or(time.Duration(given.Timeout), tools.DefaultWait),
			External:   true,
			Traits:     tools.Traits{Exact: true},
		}})
	}
	return declared, nil
}

func externalTool(r *run.Run, spec tools.Spec) tools.Tool {
	return tools.Tool{Spec: spec, Prepare: func(_ context.Context, call tools.Call) (tools.Action, error) {
		// The sender reads the arguments from the pending item, and must get them whole.
		if len(call.Arguments) > store.MaxPendingArguments {
			return tools.Action{}, errors.New("the arguments are over the limit of 64 KiB")
		}
		if r.Redact(string(call.Arguments)) != string(call.Arguments) {
			return tools.Action{}, errors.New("the arguments hold one of the worker's secrets, which cannot be passed on")
		}
		return tools.Action{Wait: &tools.Wait{For: spec.Wait}, Completable: true}, nil
	}}
}
