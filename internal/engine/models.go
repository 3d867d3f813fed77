package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/models/prompt"
)

// model is a profile that is ready to be asked.
type model struct {
	*llm.Client
	name string
}

func (m model) window() prompt.Window {
	limits := m.Limits()
	return prompt.Window{Size: limits.Window, Reserve: limits.Output}
}

// window is that of the run's own model, or zero on a worker that lacks its profile.
func (r *run) window() prompt.Window {
	if m, known := r.models[r.plan.Model]; known {
		return m.window()
	}
	return prompt.Window{}
}

// lineup returns the profiles that may answer for this one, in order.
func (m model) lineup() []string { return slices.Concat([]string{m.name}, m.Fallback) }

func (e *Engine) configureModels() error {
	e.models = map[string]model{}
	for name, written := range e.Config.Models {
		client, err := llm.New(written, e.Providers)
		if err != nil {
			return fmt.Errorf("models.%s: %w", name, err)
		}
		if _, known := e.Config.Models[written.SummaryModel]; written.SummaryModel != "" && !known {
			return fmt.Errorf("models.%s.summary_model: there is no profile %q", name, written.SummaryModel)
		}
		for _, fallback := range written.Fallback {
			if _, known := e.Config.Models[fallback]; !known || fallback == name {
				return fmt.Errorf("models.%s.fallback: there is no other profile %q", name, fallback)
			}
		}
		e.models[name] = model{client, name}
	}
	return nil
}

// model returns a profile that a plan names. Another worker may have what this one lacks.
func (e *Engine) model(name string) (model, error) {
	m, known := e.models[name]
	if !known {
		return m, fmt.Errorf("%w: it has no model profile %q", ErrHandBack, name)
	}
	return m, nil
}

func (e *Engine) modelKey(ctx context.Context, scope agent.Scope, m model) (string, error) {
	key, err := e.credential(ctx, agent.Credential{Scope: scope, Kind: agent.CredentialModel, Name: m.name})
	if key == "" && err == nil {
		return m.Key()
	}
	return key, err
}

// askLimits asks a model's endpoint for its window. Without a key it still asks, so that the
// question counts as put; the model call then says what is missing.
func (r *run) askLimits(ctx context.Context, m model) {
	key, _ := r.modelKey(ctx, r.plan.Request.Scope, m)
	m.AskLimits(ctx, key)
}

func (r *run) planModel(ctx context.Context) error {
	request := r.plan.Request
	r.plan.Model = cmp.Or(request.Model, llm.DefaultProfile)
	m, known := r.models[r.plan.Model]
	if !known {
		return invalid("there is no model profile %q; the worker has: %s. Name one, add it under models, or set RECKON_MODEL on the worker", r.plan.Model, choices(r.models))
	}
	if err := m.checkFiles(request); err != nil {
		return invalid("%v", err)
	}
	if _, err := r.modelKey(ctx, request.Scope, m); err != nil {
		return agent.Errorf(agent.CodeModelAuth, "%v", err)
	}
	for _, name := range m.Fallback {
		err := r.models[name].checkFiles(request)
		if err == nil && r.Credentials == nil { // That function is asked only for what is used.
			_, err = r.models[name].Key()
		}
		if err != nil {
			r.plan.Warnings = append(r.plan.Warnings, fmt.Sprintf("the fallback %s cannot answer: %v", name, err))
		}
	}
	return nil
}

// planWindow warns of a window that is only assumed. It needs the plan's system prompt.
func (r *run) planWindow(ctx context.Context) {
	m := r.models[r.plan.Model]
	if m.NeedsLimits(prompt.Measure(r.plan.preamble(nil), prompt.Anchor{})) {
		r.askLimits(ctx, m)
	}
	if warning := m.Warning(); warning != "" {
		r.plan.Warnings = slices.Insert(r.plan.Warnings, 0, warning)
	}
}

// reachableModels returns every profile that a run or its children may be charged for.
func (r *run) reachableModels() []model {
	own := []string{r.plan.Model}
	for _, role := range r.plan.Roles {
		own = append(own, cmp.Or(role.Model, r.plan.Model))
	}
	var reachable []model
	for _, name := range own {
		for _, answering := range r.models[name].lineup() {
			m := r.models[answering]
			reachable = append(reachable, m)
			if summarizer, has := r.models[m.SummaryModel]; has {
				for _, summarizing := range summarizer.lineup() {
					reachable = append(reachable, r.models[summarizing])
				}
			}
		}
	}
	slices.SortFunc(reachable, func(a, b model) int { return strings.Compare(a.name, b.name) })
	return slices.Compact(reachable)
}
