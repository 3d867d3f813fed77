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
	"github.com/reckon/reckon/internal/tools/websearch"
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// AddGoTools adds the tools that the worker's program brings.
func (c *Catalog) AddGoTools(given []agent.Tool) error {
	var problems []error
	for _, tool := range given {
		problems = append(problems, checkGoTool(tool), c.Add(goTool(tool)))
	}
	return errors.Join(problems...)
}

// AddRemoteAgents adds a tool for each agent that speaks A2A.
func (c *Catalog) AddRemoteAgents(agents map[string]a2a.Agent) error {
	for name, remoteAgent := range agents {
		send, follow, err := a2a.Tools(name, remoteAgent)
		if err != nil {
			return err
		}
		send.Traits.Ambient = true
		send.Follow = &follow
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
	if tool.Run == nil {
		return fmt.Errorf("tool %s has no Run function", tool.Name)
	}
	if _, err := schema.Compile(tool.Schema); err != nil {
		return fmt.Errorf("the schema of tool %s: %w", tool.Name, err)
	}
	return nil
}

func goTool(given agent.Tool) tools.Tool {
	tool := tools.Tool{
		Spec: tools.Spec{
			Definition: chat.Definition{Name: given.Name, Description: given.Description, Schema: given.Schema},
			Class:      cmp.Or(given.Class, agent.ClassEffect),
			Timeout:    cmp.Or(given.Timeout, 10*time.Minute),
			Traits:     tools.Traits{Ambient: true, OptIn: given.OptIn},
		},
		Prepare: func(_ context.Context, call tools.Call) (tools.Action, error) {
			return tools.Action{Do: func(ctx context.Context) (tools.Result, error) {
				said, err := given.Run(ctx, call.Call, call.Arguments)
				if _, ours := errors.AsType[*agent.Error](err); ours {
					// Another run's error, say. It must not be taken for a reason to end this one.
					err = opaqueError{err}
				}
				return tools.Result{Text: said}, err
			}}, nil
		},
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

// opaqueError matches the sentinels that its cause does, and unwraps to nothing.
type opaqueError struct{ cause error }

func (e opaqueError) Error() string        { return e.cause.Error() }
func (e opaqueError) Is(target error) bool { return errors.Is(e.cause, target) }
