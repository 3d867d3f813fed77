package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/a2a"
	"github.com/reckon/reckon/internal/tools/commands"
	"github.com/reckon/reckon/internal/tools/files"
	"github.com/reckon/reckon/internal/tools/websearch"
)

const mcpPrefix = "mcp__"

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// entry is a tool that the worker has, and what the engine must know besides its behaviour.
type entry struct {
	tools.Tool
	// ambient marks a tool that the operator added: the host's, an MCP server's, a remote agent,
	// web search.
	ambient  bool
	optIn    bool
	approval func(agent.Call, json.RawMessage) (summary string, ask bool)
	// follow waits for the work that the tool began.
	follow *tools.Tool
}

func (e *Engine) buildCatalog() (err error) {
	e.catalog = map[string]entry{}
	add := func(tool entry) {
		_, builtin := runTools[tool.Name]
		if _, taken := e.catalog[tool.Name]; taken || builtin || strings.HasPrefix(tool.Name, mcpPrefix) {
			err = errors.Join(err, fmt.Errorf("the tool name %q is taken", tool.Name))
		}
		e.catalog[tool.Name] = tool
	}
	for _, tool := range append(files.Tools(e.secrets), commands.Tools()...) {
		add(entry{Tool: tool})
	}
	if e.Config.WebSearch != (websearch.Config{}) {
		search, bad := websearch.Tool(e.Config.WebSearch)
		if bad != nil {
			return bad
		}
		add(entry{Tool: search, ambient: true})
	}
	for _, tool := range e.Tools {
		err = errors.Join(err, checkHostTool(tool))
		add(entry{Tool: hostTool(tool), ambient: true, optIn: tool.OptIn, approval: tool.Approval})
	}
	for name, remote := range e.Config.RemoteAgents {
		send, follow, bad := a2a.Tools(name, remote)
		if bad != nil {
			return bad
		}
		add(entry{Tool: send, ambient: true, follow: &follow})
	}
	return err
}

func checkHostTool(tool agent.Tool) error {
	switch _, err := schema.Compile(tool.Schema); {
	case !toolName.MatchString(tool.Name):
		return fmt.Errorf("the tool name %q must be 1 to 64 letters, digits, _ or -", tool.Name)
	case tool.Run == nil:
		return fmt.Errorf("tool %s has no Run function", tool.Name)
	case err != nil:
		return fmt.Errorf("the schema of tool %s: %w", tool.Name, err)
	}
	return nil
}

func hostTool(t agent.Tool) tools.Tool {
	tool := tools.Tool{
		Spec: tools.Spec{
			Definition: chat.Definition{Name: t.Name, Description: t.Description, Schema: t.Schema},
			Class:      cmp.Or(t.Class, agent.ClassEffect), Timeout: cmp.Or(t.Timeout, 10*time.Minute),
		},
		Prepare: func(_ context.Context, call tools.Call) (tools.Action, error) {
			return tools.Action{Do: func(ctx context.Context) (tools.Result, error) {
				text, err := t.Run(ctx, call.Call, call.Arguments)
				if _, ours := errors.AsType[*agent.Error](err); ours {
					// Another run's error, say. It must not be taken for a reason to end this one.
					err = hostError{err}
				}
				return tools.Result{Text: text}, err
			}}, nil
		},
	}
	if t.Probe != nil {
		tool.Probe = func(ctx context.Context, call tools.Call, _ json.RawMessage) (tools.Finding, error) {
			text, answer, err := t.Probe(ctx, call.Call, call.Arguments)
			return tools.Declared(answer, tools.Result{Text: text}), err
		}
	}
	return tool
}

// hostError matches the sentinels that its cause does, and unwraps to nothing.
type hostError struct{ cause error }

func (h hostError) Error() string        { return h.cause.Error() }
func (h hostError) Is(target error) bool { return errors.Is(h.cause, target) }

// lookUp finds a tool by the name that a model uses.
func (r *run) lookUp(ctx context.Context, name string) (entry, error) {
	if build, builtin := runTools[name]; builtin {
		return build(r), nil
	}
	if tool, known := r.catalog[name]; known {
		return tool, nil
	}
	if strings.HasPrefix(name, mcpPrefix) {
		if tool, known, err := r.mcp.Tool(ctx, r.plan.Request.Scope, name); known || err != nil {
			return entry{Tool: tool, ambient: true}, err
		}
	}
	return entry{}, fmt.Errorf("%w: it has no tool %s", ErrHandBack, name)
}
