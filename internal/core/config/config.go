// Package config is the worker's configuration, its secrets, and the layout of its data directory.
package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/observe/webhook"
	"github.com/reckon/reckon/internal/tools/a2a"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/tools/temporaltool"
	"github.com/reckon/reckon/internal/tools/websearch"
	"github.com/reckon/reckon/internal/web/access"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/wire/codec"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

// Config has the fields of worker.Config, which describes them.
type Config struct {
	File           string   `json:"-"`
	Store          string   `json:"store,omitempty"`
	DataDir        string   `json:"data_dir,omitempty"`
	TaskQueue      string   `json:"task_queue,omitempty"`
	WorkspaceRoots []string `json:"workspace_roots,omitempty"`

	Models map[string]llm.Profile   `json:"models,omitempty"`
	Agents map[string]agent.Request `json:"agents,omitempty"`
	Roles  []agent.Role             `json:"roles,omitempty"`
	Skills []string                 `json:"skills,omitempty"`

	Commands        job.Config     `json:"commands,omitzero"`
	Permissions     policy.Rules   `json:"permissions,omitzero"`
	ClosedPorts     []int          `json:"closed_ports,omitempty"`
	ApprovalTimeout agent.Duration `json:"approval_timeout,omitempty"`
	Hooks           hook.Config    `json:"hooks,omitempty"`

	MCPServers    map[string]mcp.Server          `json:"mcpServers,omitempty"`
	RemoteAgents  map[string]a2a.Agent           `json:"remote_agents,omitempty"`
	TemporalTools map[string]temporaltool.Config `json:"temporal_tools,omitempty"`
	WebSearch     websearch.Config               `json:"web_search,omitzero"`
	MaxTools      int                            `json:"max_tools,omitempty"`

	Git       gitrepo.Config `json:"git,omitzero"`
	E2B       e2b.Config     `json:"e2b,omitzero"`
	Sandboxes Sandboxes      `json:"sandboxes,omitzero"`

	Tenants               map[string]policy.Tenant `json:"tenants,omitempty"`
	MaxRunsPerTenant      int                      `json:"max_runs_per_tenant,omitempty"`
	MaxConcurrentTools    int                      `json:"max_concurrent_tools,omitempty"`
	MaxConcurrentCommands int                      `json:"max_concurrent_commands,omitempty"`
	HeartbeatTimeout      agent.Duration           `json:"heartbeat_timeout,omitempty"`
	DrainTimeout          agent.Duration           `json:"drain_timeout,omitempty"`

	HTTP       access.Config    `json:"http,omitzero"`
	Retention  Retention        `json:"retention,omitzero"`
	Previews   *bool            `json:"previews,omitempty"`
	Webhook    webhook.Config   `json:"webhook,omitzero"`
	Telemetry  telemetry.Config `json:"telemetry,omitzero"`
	Encryption codec.Config     `json:"encryption,omitzero"`
}

// Sandboxes says how long remote sandboxes are kept.
type Sandboxes struct {
	// Idle is how long a named session's sandbox outlives its last run. Zero means 10 minutes.
	Idle agent.Duration `json:"idle,omitempty"`
	// PauseAfter is how long a run waits for a person before its sandbox is paused. Zero means
	// 5 minutes.
	PauseAfter agent.Duration `json:"pause_after,omitempty"`
}

// Retention says how long what has ended is kept. Zero means for ever.
type Retention struct {
	// Runs is how long an ended run is kept. A named session keeps its conversation and its last run.
	Runs agent.Duration `json:"runs,omitempty"`
	// Sessions is how long an idle session is kept, with all its runs.
	Sessions agent.Duration `json:"sessions,omitempty"`
}

// Period is how often what is too old is looked for, or zero for never.
func (r Retention) Period() time.Duration {
	shortest := time.Duration(cmp.Or(r.Runs, r.Sessions))
	if shortest == 0 {
		return 0
	}
	return min(max(shortest/10, time.Second), time.Hour)
}

// Check finds the mistakes in the parts that no other package reads when the worker starts.
func (c *Config) Check() error {
	problems := []error{policy.CheckRules(c.Permissions), job.Check(c.Commands), c.HTTP.Check()}
	for name, tenant := range c.Tenants {
		if limit := tenant.MonthlyCostUSD; limit != nil && *limit < 0 {
			problems = append(problems, fmt.Errorf("tenants.%s.monthly_cost_usd is negative", name))
		}
		for _, root := range tenant.WorkspaceRoots {
			if !filepath.IsAbs(root) {
				problems = append(problems, fmt.Errorf("tenants.%s.workspace_roots: %q is not an absolute path", name, root))
			}
		}
	}
	if _, err := Validated(agent.Request{Prompt: "-", Roles: c.Roles}); err != nil {
		problems = append(problems, fmt.Errorf("roles: %w", err))
	}
	if c.MaxConcurrentTools < 0 || c.MaxConcurrentCommands < 0 {
		problems = append(problems, errors.New("max_concurrent_tools and max_concurrent_commands cannot be negative"))
	}
	if keep := c.Retention; keep.Runs < 0 || keep.Sessions < 0 || keep.Sessions > 0 && keep.Sessions < keep.Runs {
		problems = append(problems, errors.New("retention cannot be negative, nor shorter for sessions than for runs"))
	}
	if c.Heartbeat() < leastHeartbeat {
		problems = append(problems, fmt.Errorf("heartbeat_timeout is %v, and must be at least %v", c.Heartbeat(), leastHeartbeat))
	}
	problems = append(problems, c.checkPresets()...)
	if c.Webhook != (webhook.Config{}) {
		if err := webhook.Check(c.Webhook); err != nil {
			problems = append(problems, fmt.Errorf("webhook: %w", err))
		}
	}
	return errors.Join(problems...)
}

func (c *Config) checkPresets() (problems []error) {
	for name, preset := range c.Agents {
		if preset.IdempotencyKey != "" || preset.Messages != nil {
			problems = append(problems, fmt.Errorf("agents.%s has idempotency_key or messages, which belong to a single request", name))
		}
		for _, target := range preset.Handoffs {
			if _, known := c.Agents[target]; !known {
				problems = append(problems, fmt.Errorf("agents.%s.handoffs: there is no agent %q", name, target))
			}
		}
	}
	return problems
}

// Validated holds a request that the worker has put together to the rules for one that is sent.
func Validated(request agent.Request) (agent.Request, error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return request, err
	}
	return agent.ParseRequest(encoded)
}

// AcceptsUnconfined reports whether the operator has turned the confinement of commands off.
func (c *Config) AcceptsUnconfined() bool {
	return c.Commands.Confine != nil && !*c.Commands.Confine
}

// ScopeOf fills in from a preset what a request's scope leaves out.
func (c *Config) ScopeOf(preset string, asked agent.Scope) agent.Scope {
	given := c.Agents[preset].Scope
	return agent.Scope{
		Tenant:  cmp.Or(asked.Tenant, given.Tenant),
		Project: cmp.Or(asked.Project, given.Project),
		Session: cmp.Or(asked.Session, given.Session),
	}
}

// ShowsPreviews reports whether histories get previews.
func (c *Config) ShowsPreviews() bool { return c.Previews == nil || *c.Previews }

// leastHeartbeat is also the least silence after which a worker counts as gone.
const leastHeartbeat = 3 * time.Second

// Heartbeat is how long Temporal waits to hear from an activity.
func (c *Config) Heartbeat() time.Duration {
	return cmp.Or(time.Duration(c.HeartbeatTimeout), wire.DefaultHeartbeat)
}

// Silence is how long a worker may show no sign of life before the others wake its runs.
func (c *Config) Silence() time.Duration { return max(c.Heartbeat()/10, leastHeartbeat) }

// ToolSlots is how many calls a worker makes at once, commands aside.
func (c *Config) ToolSlots() int { return cmp.Or(c.MaxConcurrentTools, 128*runtime.GOMAXPROCS(0)) }

// CommandSlots is how many commands it waits for at once.
func (c *Config) CommandSlots() int { return cmp.Or(c.MaxConcurrentCommands, 32*runtime.GOMAXPROCS(0)) }
