package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/mcp"
)

// Names of the tools that the engine treats specially.
const (
	submitResult   = "submit_result"
	exitPlan       = "exit_plan"
	loadSkill      = "load_skill"
	toolSearch     = "tool_search"
	delegate       = "delegate"
	childResult    = "child_result"
	childControl   = "child_control"
	childMerge     = "child_merge"
	reportToParent = "report_to_parent"
)

// runTools make the tools that work on a run itself and not on the world.
var runTools map[string]func(*run) entry

func init() {
	runTools = map[string]func(*run) entry{
		"todo_read": (*run).todoRead, "todo_write": (*run).todoWrite, "ask_user": (*run).askUser,
		exitPlan: (*run).exitPlan, loadSkill: (*run).loadSkill, toolSearch: (*run).toolSearch, submitResult: (*run).submitResult,
		delegate: (*run).delegate, childResult: (*run).childResult, childControl: (*run).childControl,
		childMerge: (*run).childMerge, reportToParent: (*run).reportToParent,
	}
}

// inward makes a tool that changes at most the run's own records, in a way that can be repeated.
func inward[In any](name, description string, do func(context.Context, tools.Call, In) (tools.Result, error)) entry {
	return entry{Tool: tools.Tool{
		Spec:    tools.Spec{Definition: tools.Define[In](name, description), Class: agent.ClassRead, Timeout: time.Minute},
		Prepare: tools.Direct(do),
	}}
}

func (r *run) todoRead() entry {
	return inward("todo_read", "Show the to-do list.", func(ctx context.Context, _ tools.Call, _ struct{}) (tools.Result, error) {
		_, session, err := r.record(ctx)
		if session.Todo == "" {
			session.Todo = "The to-do list is empty."
		}
		return tools.Result{Text: session.Todo}, err
	})
}

func (r *run) todoWrite() entry {
	type input struct {
		Todos []struct {
			Content string `json:"content"`
			Status  string `json:"status,omitempty" jsonschema:"pending, in_progress or completed"`
		} `json:"todos"`
	}
	return inward("todo_write", "Replace the to-do list. Use it for long work: it survives summaries.", func(ctx context.Context, _ tools.Call, in input) (tools.Result, error) {
		var list strings.Builder
		for _, item := range in.Todos {
			mark, known := map[string]string{"": " ", "pending": " ", "in_progress": ">", "completed": "x"}[item.Status]
			if !known {
				return tools.Result{}, fmt.Errorf("status %q is not pending, in_progress or completed", item.Status)
			}
			fmt.Fprintf(&list, "[%s] %s\n", mark, r.Redact(item.Content))
		}
		if list.Len() > 8<<10 {
			return tools.Result{}, fmt.Errorf("the list is %d bytes, over the limit of 8 KiB; shorten the items, or drop those that are completed", list.Len())
		}
		return tools.Result{Text: "The to-do list is now:\n" + list.String()}, r.change(ctx, func(s *state) error {
			s.session.Todo = list.String()
			return nil
		})
	})
}

func (r *run) askUser() entry {
	type input struct {
		Question string `json:"question"`
	}
	const description = "Ask a person only what you cannot find out or decide. It can take days."
	return inward("ask_user", description, func(_ context.Context, call tools.Call, in input) (tools.Result, error) {
		if call.Reply == nil {
			return tools.Result{Question: &tools.Question{Text: in.Question}}, nil
		}
		return tools.Result{Text: call.Reply.Answer}, nil
	})
}

func (r *run) exitPlan() entry {
	type input struct {
		Plan string `json:"plan" jsonschema:"what you will change, and how you will check it"`
	}
	tool := inward(exitPlan, "Ask a person to approve your plan. Only then can you change anything.", func(ctx context.Context, _ tools.Call, _ input) (tools.Result, error) {
		return tools.Result{Text: "The plan is approved. Carry it out.", Keep: true}, r.change(ctx, func(s *state) error {
			s.run.Planning = false
			return nil
		})
	})
	tool.approval = func(agent.Call, json.RawMessage) (string, bool) { return "the model asks to carry out this plan", true }
	return tool
}

func (r *run) loadSkill() entry {
	type input struct {
		Name string `json:"name"`
	}
	return inward(loadSkill, "Load a skill's instructions.", func(_ context.Context, _ tools.Call, in input) (tools.Result, error) {
		i := slices.IndexFunc(r.plan.Skills, func(skill prompt.Skill) bool { return strings.EqualFold(skill.Name, in.Name) })
		if i < 0 {
			return tools.Result{}, r.plan.unknownSkill(in.Name)
		}
		return tools.Result{Text: prompt.LoadedSkill(r.plan.Skills[i]), Keep: true}, nil
	})
}

func (r *run) toolSearch() entry {
	type input struct {
		Query string `json:"query" jsonschema:"a tool's name, or a few words on what it should do"`
	}
	return inward(toolSearch, "Find more tools. Those found can be called from your next reply on.", func(ctx context.Context, _ tools.Call, in input) (tools.Result, error) {
		var deferred []chat.Definition
		for _, name := range r.plan.Deferred {
			spec, _ := r.plan.spec(name)
			deferred = append(deferred, spec.Definition)
		}
		found := mcp.Search(in.Query, deferred, 5)
		result := tools.Result{Text: fmt.Sprintf("%d of %d tools match.", len(found), len(deferred))}
		for _, tool := range found {
			result.Text += "\n" + tool.Name + ": " + tool.Description
		}
		return result, r.change(ctx, func(s *state) error {
			for _, tool := range found {
				if !slices.Contains(s.run.Revealed, tool.Name) {
					s.run.Revealed, s.run.Counted, s.run.CountedMessages = append(s.run.Revealed, tool.Name), 0, 0
				}
			}
			return nil
		})
	})
}
