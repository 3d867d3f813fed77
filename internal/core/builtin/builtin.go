// Package builtin gives the tools that work on a run itself and not on the world: its to-do list,
// its questions, its plan, its skills and its search for more tools.
package builtin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/skills"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/mcp"
)

// Tools returns a builder for each of the package's tools.
func Tools() []catalog.Builder {
	return []catalog.Builder{todoRead, todoWrite, askUser, exitPlan, skills.Tool, toolSearch}
}

func askUser(*run.Run) tools.Tool {
	type input struct {
		Question string `json:"question"`
	}
	const description = "Ask a person only what you cannot find out or decide. It can take days."
	tool := catalog.Inward("ask_user", description, func(_ context.Context, call tools.Call, in input) (tools.Result, error) {
		if call.Reply == nil {
			return tools.Result{Question: &tools.Question{Text: in.Question}}, nil
		}
		return tools.Result{Text: call.Reply.Answer}, nil
	})
	tool.Traits.Steers = true
	return tool
}

func exitPlan(r *run.Run) tools.Tool {
	type input struct {
		Plan string `json:"plan" jsonschema:"what you will change, and how you will check it"`
	}
	const description = "Ask a person to approve your plan. Only then can you change anything."
	tool := catalog.Inward("exit_plan", description, func(ctx context.Context, _ tools.Call, _ input) (tools.Result, error) {
		err := r.Update(ctx, func(s *run.State) { s.Run.Planning = false })
		return tools.Result{Text: "The plan is approved. Carry it out.", Keep: true}, err
	})
	tool.Traits.Own = true
	tool.Traits.Steers = true
	tool.Unfit = !r.Plan.Request.Tools.Plan
	tool.Approval = func(context.Context, agent.Call, json.RawMessage) (string, bool) {
		return "the model asks to carry out this plan", true
	}
	return tool
}

func toolSearch(r *run.Run) tools.Tool {
	type input struct {
		Query string `json:"query" jsonschema:"a tool's name, or a few words on what it should do"`
	}
	const description = "Find more tools. Those found can be called from your next reply on."
	const mostFound = 5
	tool := catalog.Inward(plan.ToolSearch, description, func(ctx context.Context, _ tools.Call, in input) (tools.Result, error) {
		var deferred []chat.Definition
		for _, spec := range r.Plan.Tools {
			if slices.Contains(r.Plan.Deferred, spec.Name) {
				deferred = append(deferred, spec.Definition)
			}
		}
		found := mcp.Search(in.Query, deferred, mostFound)
		result := tools.Result{Text: fmt.Sprintf("%d of %d tools match.", len(found), len(deferred))}
		for _, definition := range found {
			result.Text += "\n" + definition.Name + ": " + definition.Description
		}
		return result, r.Update(ctx, func(s *run.State) { reveal(s, found) })
	})
	tool.Traits.Own = true
	tool.Unfit = true // it is added where tools are deferred
	return tool
}

func reveal(s *run.State, found []chat.Definition) {
	for _, definition := range found {
		if !slices.Contains(s.Run.Revealed, definition.Name) {
			s.Run.Revealed = append(s.Run.Revealed, definition.Name)
			s.ForgetCount()
		}
	}
}
