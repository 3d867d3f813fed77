package catalog

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
)

// External returns the tools that a request declares for its sender to run.
func (c *Catalog) External(p *plan.Plan) ([]tools.Tool, error) {
	var declared []tools.Tool
	for _, given := range p.Request.Tools.External {
		if _, taken := c.specs[given.Name]; taken || strings.HasPrefix(given.Name, mcpPrefix) {
			return nil, plan.Invalid("tools.external: the name %s is that of one of the worker's tools", given.Name)
		}
		arguments := tools.SchemaOrAnyObject(given.Schema)
		if _, err := schema.Compile(arguments); err != nil {
			return nil, plan.Invalid("tools.external: the schema of %s cannot be used: %v", given.Name, err)
		}
		declared = append(declared, externalTool(tools.Spec{
			Definition: chat.Definition{Name: given.Name, Description: given.Description, Schema: arguments},
			Class:      cmp.Or(given.Class, agent.ClassEffect),
			Timeout:    time.Minute,
			Wait:       cmp.Or(time.Duration(given.Timeout), tools.DefaultWait),
			External:   true,
			Traits:     tools.Traits{Exact: true},
		}))
	}
	return declared, nil
}

func externalTool(spec tools.Spec) tools.Tool {
	return tools.Tool{Spec: spec, Prepare: func(_ context.Context, call tools.Call) (tools.Action, error) {
		// The sender reads the arguments from the pending item, and must get them whole.
		if len(call.Arguments) > store.MaxPendingArguments {
			return tools.Action{}, errors.New("the arguments are over the limit of 64 KiB")
		}
		return tools.Action{Wait: &tools.Wait{For: spec.Wait}, Completable: true}, nil
	}}
}
