package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/a2a"
	"github.com/reckon/reckon/internal/tools/temporaltool"
	"github.com/reckon/reckon/internal/tools/websearch"
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// AddGoTools adds the tools that the worker's program brings.
func (c *Catalog) AddGoTools(given []agent.Tool, cluster temporaltool.Cluster) error {
	var problems []error
	for _, tool := range given {
		problems = append(problems, checkGoTool(tool), c.Add(goTool(tool, cluster)))
	}
	return errors.Join(problems...)
}

// AddTemporalTools adds the workflows and activities that the configuration names.
func (c *Catalog) AddTemporalTools(configured map[string]temporaltool.Config, cluster temporaltool.Cluster) error {
	declared, err := temporaltool.Declared(configured)
	if err != nil {
		return err
	}
	return c.AddGoTools(declared, cluster)
}

// AddRemoteAgents adds a tool for each agent that speaks A2A.
func (c *Catalog) AddRemoteAgents(agents map[string]a2a.Agent) error {
	for name, remoteAgent := range agents {
		send, err := a2a.Tool(name, remoteAgent)
		if err != nil {
			return err
		}
		send.Traits.Ambient = true
		if err := c.Add(send); err != nil {
			return err
		}
	}
	return nil
}

// AddWebSearch adds web_search, if it is configured.
func (c *Catalog) AddWebSearch(settings websearch.Config) error {
	if settings == (websearch.Config{}) {
		return nil
	}
	search, err := websearch.Tool(settings)
	if err != nil {
		return err
	}
	search.Traits.Ambient = true
	return c.Add(search)
}

func checkGoTool(tool agent.Tool) error {
	if !toolName.MatchString(tool.Name) {
		return fmt.Errorf("the tool name %q must be 1 to 64 letters, digits, _ or -", tool.Name)
	}
	if isTemporal(tool) {
		if err := temporaltool.Check(tool); err != nil {
			return fmt.Errorf("tool %s: %w", tool.Name, err)
		}
	} else if tool.Run == nil {
		return fmt.Errorf("tool %s has no Run function", tool.Name)
	}
	if tool.Wait < 0 {
		return fmt.Errorf("tool %s has a negative wait", tool.Name)
	}
	if _, err := schema.Compile(tool.Schema); err != nil {
		return fmt.Errorf("the schema of tool %s: %w", tool.Name, err)
	}
	return nil
}

func isTemporal(tool agent.Tool) bool { return tool.Temporal != agent.TemporalTarget{} }

func goTool(given agent.Tool, cluster temporaltool.Cluster) tools.Tool {
	tool := tools.Tool{
		Spec: tools.Spec{
			Definition: chat.Definition{Name: given.Name, Description: given.Description, Schema: given.Schema},
			Class:      cmp.Or(given.Class, agent.ClassEffect),
			Timeout:    cmp.Or(given.Timeout, 10*time.Minute),
			Wait:       given.Wait,
			Traits:     tools.Traits{Ambient: true, OptIn: given.OptIn},
		},
		Prepare: func(_ context.Context, call tools.Call) (tools.Action, error) {
			return tools.Action{
				Do:          func(ctx context.Context) (tools.Result, error) { return runGoTool(ctx, given, call) },
				Completable: mayDefer(given),
			}, nil
		},
	}
	if isTemporal(given) {
		tool.Timeout = time.Minute // the work has its own
		tool.Prepare = temporaltool.Prepare(given)
		tool.Awaiter = temporaltool.Awaiter{Cluster: cluster}
	}
	if given.Probe != nil {
		tool.Probe = func(ctx context.Context, call tools.Call, _ json.RawMessage) (tools.Finding, error) {
			said, answer, err := given.Probe(ctx, call.Call, call.Arguments)
			return tools.Declared(answer, tools.Result{Text: said}), err
		}
	}
	if given.Approval != nil {
		tool.Approval = func(_ context.Context, call agent.Call, arguments json.RawMessage) (string, bool) {
			return given.Approval(call, arguments)
		}
	}
	return tool
}

// mayDefer spares a read the journal, unless it says that it may wait.
func mayDefer(tool agent.Tool) bool { return tool.Class != agent.ClassRead || tool.Wait > 0 }

func runGoTool(ctx context.Context, tool agent.Tool, call tools.Call) (tools.Result, error) {
	said, err := tool.Run(ctx, call.Call, call.Arguments)
	_, ours := errors.AsType[*agent.Error](err)
	switch {
	case errors.Is(err, agent.ErrDeferred) && mayDefer(tool):
		return tools.Result{Text: "The work has been begun.", Wait: &tools.Wait{For: cmp.Or(tool.Wait, tools.DefaultWait)}}, nil
	case errors.Is(err, agent.ErrDeferred):
		err = errors.New("the tool deferred its result, which a read can do only if it is made with agent.WithWait")
	case ours:
		// Another run's error, say. It must not be taken for a reason to end this one.
		err = opaqueError{err}
	}
	return tools.Result{Text: said}, err
}

// opaqueError matches the sentinels that its cause does, and unwraps to nothing.
type opaqueError struct{ cause error }

func (e opaqueError) Error() string        { return e.cause.Error() }
func (e opaqueError) Is(target error) bool { return errors.Is(e.cause, target) }
