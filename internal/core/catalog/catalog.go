// Package catalog is the seam for tools. Whatever gives tools adds them here, and preflight and
// dispatch find them here, whether a model calls them or the run does so itself.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

const mcpPrefix = "mcp__"

// Builder makes a tool that works on one run. To learn the tool's name and traits it is also called
// with a run that has only a blank plan.
type Builder func(*run.Run) tools.Tool

// Catalog is the worker's tools. It is filled before the worker starts.
type Catalog struct {
	builders map[string]Builder
	// specs are the tools as they are for no run in particular.
	specs   map[string]tools.Spec
	chores  map[wire.Kind]Chore
	servers *mcp.Pool
}

// New returns a catalog that has only the tools of the MCP servers.
func New(servers *mcp.Pool) *Catalog {
	return &Catalog{builders: map[string]Builder{}, specs: map[string]tools.Spec{}, chores: map[wire.Kind]Chore{}, servers: servers}
}

// Add adds tools that are the same for every run.
func (c *Catalog) Add(added ...tools.Tool) error {
	var builders []Builder
	for _, tool := range added {
		builders = append(builders, func(*run.Run) tools.Tool { return tool })
	}
	return c.AddBuilders(builders...)
}

// AddBuilders adds tools that are made for each run.
func (c *Catalog) AddBuilders(builders ...Builder) error {
	var problems []error
	for _, build := range builders {
		spec := build(&run.Run{Plan: new(plan.Plan)}).Spec
		if _, taken := c.specs[spec.Name]; taken || strings.HasPrefix(spec.Name, mcpPrefix) {
			problems = append(problems, fmt.Errorf("the tool name %q is taken", spec.Name))
		}
		c.builders[spec.Name] = build
		c.specs[spec.Name] = spec
	}
	return errors.Join(problems...)
}

// AddUnlessTaken adds a built-in tool that gives way to an operator's of the same name.
func (c *Catalog) AddUnlessTaken(build Builder) error {
	if _, taken := c.specs[build(&run.Run{Plan: new(plan.Plan)}).Name]; taken {
		return nil
	}
	return c.AddBuilders(build)
}

// Own returns every tool of the worker's own, as it would be for a run.
func (c *Catalog) Own(r *run.Run) []tools.Tool {
	var all []tools.Tool
	for _, build := range c.builders {
		all = append(all, build(r))
	}
	return all
}

// Served asks the MCP servers for their tools, as [mcp.Pool.List] does.
func (c *Catalog) Served(ctx context.Context, scope agent.Scope, need mcp.Need) (mcp.Listing, error) {
	served, err := c.servers.List(ctx, scope, need)
	for i := range served.Tools {
		served.Tools[i].Traits = mcpTraits
	}
	return served, err
}

var mcpTraits = tools.Traits{Ambient: true, MCP: true}

// SpecFor returns what a run with this plan would pin of one of the worker's own tools.
func (c *Catalog) SpecFor(p *plan.Plan, name string) tools.Spec {
	return c.builders[name](&run.Run{Plan: p}).Spec
}

// Find returns the tool behind a call, or [task.ErrHandBack] if this worker lacks it.
func (c *Catalog) Find(ctx context.Context, r *run.Run, call wire.Call) (tools.Tool, error) {
	if r.Plan.Replay != nil {
		return tools.Tool{}, store.ErrReplay
	}
	if chore, known := c.chores[call.Kind]; known {
		return chore.Tool(r, call), nil
	}
	if call.Kind == wire.KindTool {
		return c.findNamed(ctx, r, call.Tool)
	}
	return tools.Tool{}, fmt.Errorf("%w: it has no %s for %s", task.ErrHandBack, call.Kind, call.Tool)
}

func (c *Catalog) findNamed(ctx context.Context, r *run.Run, name string) (tools.Tool, error) {
	if spec, pinned := r.Plan.Spec(name); pinned && spec.External {
		return externalTool(r, spec), nil
	}
	if build, known := c.builders[name]; known {
		return build(r), nil
	}
	if strings.HasPrefix(name, mcpPrefix) {
		tool, known, err := c.servers.Tool(ctx, r.Plan.Request.Scope, name)
		if known || err != nil {
			if tool.Class == "" {
				tool.Spec, _ = r.Plan.Spec(name) // the server has withdrawn it
			}
			tool.Traits = mcpTraits
			return tool, err
		}
	}
	return tools.Tool{}, fmt.Errorf("%w: it has no tool %s", task.ErrHandBack, name)
}

// AwaiterOf returns what looks after the work that a tool's calls begin, or [task.ErrHandBack] if this
// worker has nothing to.
func (c *Catalog) AwaiterOf(r *run.Run, name string) (tools.Awaiter, error) {
	if build, known := c.builders[name]; known {
		if awaiter := build(r).Awaiter; awaiter != nil {
			return awaiter, nil
		}
	}
	return nil, fmt.Errorf("%w: it cannot wait for the work of %s", task.ErrHandBack, name)
}

// Traits returns those of the tool behind a call. It asks no server.
func (c *Catalog) Traits(call wire.Call) tools.Traits {
	switch {
	case call.Kind != wire.KindTool:
		return c.chores[call.Kind].Traits
	case strings.HasPrefix(call.Tool, mcpPrefix):
		return mcpTraits
	}
	return c.specs[call.Tool].Traits
}

// Toolbox returns every tool that rules and hooks could mean, whether or not a run is offered it.
// served are the tools that MCP servers have listed.
func (c *Catalog) Toolbox(served []tools.Tool) policy.Toolbox {
	// A rule for web_search is sound even on a worker that has none.
	box := policy.Toolbox{Schemas: map[string]json.RawMessage{"web_search": nil}}
	for name, spec := range c.specs {
		box.Schemas[name] = spec.Schema
	}
	box.Schemas[plan.SubmitResult] = nil // each request has its own
	for _, tool := range served {
		box.Schemas[tool.Name] = tool.Schema
	}
	for _, server := range c.servers.Prefixes() {
		if !slices.ContainsFunc(served, func(tool tools.Tool) bool { return strings.HasPrefix(tool.Name, server) }) {
			box.Unlisted = append(box.Unlisted, server)
		}
	}
	return box
}

// Inward makes a tool that changes at most the run's own records, in a way that can be repeated.
func Inward[In any](name, description string, do func(context.Context, tools.Call, In) (tools.Result, error)) tools.Tool {
	return tools.Tool{
		Spec:    tools.Spec{Definition: tools.Define[In](name, description), Class: agent.ClassRead, Timeout: time.Minute},
		Prepare: tools.Direct(do),
	}
}
