// Package profile holds the worker's model profiles: their clients, keys, windows and prices.
package profile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/system/fair"
	"github.com/reckon/reckon/policy"
)

// Model is a profile that is ready to be asked.
type Model struct {
	*llm.Client
	// Name is the profile's, by which a request asks for it.
	Name string
	// Slots limits the calls that are made at once.
	Slots *fair.Slots
}

// Window returns the size of the model's context, and the part of it that is kept for a reply.
func (m Model) Window() prompt.Window {
	limits := m.Limits()
	return prompt.Window{Size: limits.Window, Reserve: limits.Output}
}

// Lineup returns the profiles that may answer for this one, in order.
func (m Model) Lineup() []string { return slices.Concat([]string{m.Name}, m.Fallback) }

// Usage prices tokens, unless the provider has.
func (m Model) Usage(tokens agent.Tokens, priced bool) agent.Usage {
	if !priced {
		tokens.CostUSD, priced = m.Cost(tokens)
	}
	usage := agent.Usage{Tokens: tokens, ByModel: map[string]agent.Tokens{m.Model: tokens}}
	if !priced {
		usage.UnpricedCalls = 1
	}
	return usage
}

// CheckFiles refuses a request with a file that the model could not be shown.
func (m Model) CheckFiles(request agent.Request) error {
	if len(request.Images) > 0 && !m.Sees("image/png") {
		return fmt.Errorf("the request has images, and model %s cannot see; set models.%s.vision if it can", m.Model, m.Name)
	}
	for i, attachment := range request.Attachments {
		which := fmt.Sprintf("attachments[%d] (%q)", i, attachment.Name)
		file, content, err := media.Attached(attachment.Name, attachment.URL)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", which, err)
		case !m.Sees(file.Type) && file.Type == media.PDF:
			return fmt.Errorf("%s is a PDF, which model %s cannot read; set models.%s.pdf if it can", which, m.Model, m.Name)
		case !m.Sees(file.Type):
			return fmt.Errorf("%s is an image, and model %s cannot see; set models.%s.vision if it can", which, m.Model, m.Name)
		case content == nil && !m.Fetches(file.Type):
			return fmt.Errorf("%s: model %s cannot fetch it from its URL; send it as a data: URL", which, m.Model)
		}
	}
	return nil
}

// Set is the worker's profiles.
type Set struct {
	// ByName must not be changed.
	ByName  map[string]Model
	tenants map[string]policy.Tenant
	secrets *config.Secrets
	limits  *rateLimits
}

// NewSet checks the configured profiles. added are the APIs that the worker's program brings.
func NewSet(c *config.Config, added map[string]provider.Model, secrets *config.Secrets) (*Set, error) {
	set := &Set{ByName: map[string]Model{}, tenants: c.Tenants, secrets: secrets, limits: newRateLimits()}
	for name, written := range c.Models {
		client, err := llm.New(written, added)
		if err != nil {
			return nil, fmt.Errorf("models.%s: %w", name, err)
		}
		if _, known := c.Models[written.SummaryModel]; written.SummaryModel != "" && !known {
			return nil, fmt.Errorf("models.%s.summary_model: there is no profile %q", name, written.SummaryModel)
		}
		for _, fallback := range written.Fallback {
			if _, known := c.Models[fallback]; !known || fallback == name {
				return nil, fmt.Errorf("models.%s.fallback: there is no other profile %q", name, fallback)
			}
		}
		if written.MaxConcurrent < 0 {
			return nil, fmt.Errorf("models.%s.max_concurrent is negative", name)
		}
		slots := fair.New(cmp.Or(written.MaxConcurrent, 256*runtime.GOMAXPROCS(0)))
		set.ByName[name] = Model{Client: client, Name: name, Slots: slots}
	}
	return set, nil
}

// Pinned returns a profile that a plan names. Another worker may have what this one lacks.
func (s *Set) Pinned(name string) (Model, error) {
	m, known := s.ByName[name]
	if !known {
		return m, fmt.Errorf("%w: it has no model profile %q", task.ErrHandBack, name)
	}
	return m, nil
}

// Window is a profile's, or zero on a worker that lacks it.
func (s *Set) Window(name string) prompt.Window {
	if m, known := s.ByName[name]; known {
		return m.Window()
	}
	return prompt.Window{}
}

// Key returns the key with which a scope's runs call a model.
func (s *Set) Key(ctx context.Context, scope agent.Scope, m Model) (string, error) {
	key, err := s.secrets.Credential(ctx, agent.Credential{Scope: scope, Kind: agent.CredentialModel, Name: m.Name})
	if key == "" && err == nil {
		return m.Key()
	}
	return key, err
}

// AskLimits asks a model's endpoint for its window.
func (s *Set) AskLimits(ctx context.Context, scope agent.Scope, m Model) {
	key, err := s.Key(ctx, scope, m)
	if err != nil {
		key = "" // The question must still count as put. The model call then says what is missing.
	}
	m.AskLimits(ctx, key)
}

// Reachable returns every profile that a run or its children may be charged for.
func (s *Set) Reachable(p *plan.Plan) []Model {
	own := []string{p.Model}
	for _, role := range p.Roles {
		own = append(own, cmp.Or(role.Model, p.Model))
	}
	reachable := map[string]Model{}
	for _, name := range own {
		for _, answering := range s.ByName[name].Lineup() {
			m := s.ByName[answering]
			reachable[answering] = m
			if summarizer, has := s.ByName[m.SummaryModel]; has {
				for _, summarizing := range summarizer.Lineup() {
					reachable[summarizing] = s.ByName[summarizing]
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(reachable), func(a, b Model) int { return strings.Compare(a.Name, b.Name) })
}

// RequirePrice refuses a model that could spend past a run's limit in dollars unseen.
func (s *Set) RequirePrice(p *plan.Plan, m Model) *agent.Error {
	_, monthly := policy.MonthlyCost(s.tenants, p.Request.Scope.Tenant)
	if m.Price != nil || !p.Limits.Capped && !monthly {
		return nil
	}
	limit := "budget.max_cost_usd"
	if !p.Limits.Capped {
		limit = "the tenant's monthly_cost_usd"
	}
	return agent.Errorf(agent.CodeUnenforceable, "%s cannot be enforced, since model %s has no price; set models.%s.price", limit, m.Model, m.Name)
}
