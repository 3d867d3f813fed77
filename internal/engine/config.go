package engine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/observe/webhook"
	"github.com/reckon/reckon/internal/tools/a2a"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/tools/websearch"
	"github.com/reckon/reckon/internal/wire/codec"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

// Config is an operator's settings for a worker. It is the ceiling on what any run may do.
type Config struct {
	// File is where the settings were read from, if anywhere. Commands cannot read it.
	File string `json:"-"`

	// Store is a postgres:// URL or a SQLite file. Empty means $RECKON_STORE, or else a file in
	// the data directory.
	Store string `json:"store,omitempty"`
	// DataDir holds this host's locks, jobs, checkpoints and managed workspaces. Empty means
	// $RECKON_DATA_DIR, or else reckon under the user's state directory.
	DataDir string `json:"data_dir,omitempty"`
	// TaskQueue is the queue to serve. Empty means "reckon".
	TaskQueue string `json:"task_queue,omitempty"`
	// WorkspaceRoots are the directories under which a request's workspace.root must lie. With
	// none, only managed and remote workspaces are served.
	WorkspaceRoots []string `json:"workspace_roots,omitempty"`

	// Models are the profiles that a request can name. "default" serves one that names none.
	Models map[string]llm.Profile `json:"models,omitempty"`
	// Agents are presets that fill in what a request leaves out.
	Agents map[string]agent.Request `json:"agents,omitempty"`
	// Roles are offered to every run that has the tools for them.
	Roles []agent.Role `json:"roles,omitempty"`
	// Skills lists directories of skills, besides a workspace's own .agents/skills.
	Skills []string `json:"skills,omitempty"`

	Commands    job.Config   `json:"commands,omitzero"`
	Permissions policy.Rules `json:"permissions,omitzero"`
	// ClosedPorts are TCP ports that commands cannot reach even with the network on, besides
	// those of Temporal and the store. List the Web UI's here unless it is 8233.
	ClosedPorts []int `json:"closed_ports,omitempty"`
	// ApprovalTimeout denies an approval that nobody has given by then. Zero waits for ever.
	ApprovalTimeout agent.Duration `json:"approval_timeout,omitempty"`
	Hooks           hook.Config    `json:"hooks,omitempty"`

	MCPServers   map[string]mcp.Server `json:"mcpServers,omitempty"`
	RemoteAgents map[string]a2a.Agent  `json:"remote_agents,omitempty"`
	// WebSearch, if set, gives runs the tool web_search.
	WebSearch websearch.Config `json:"web_search,omitzero"`
	// MaxTools is how many tools a model is shown before those of MCP servers, remote agents and
	// the host are deferred behind tool_search. Zero means 64.
	MaxTools int `json:"max_tools,omitempty"`

	Git       gitrepo.Config `json:"git,omitzero"`
	E2B       e2b.Config     `json:"e2b,omitzero"`
	Sandboxes SandboxConfig  `json:"sandboxes,omitzero"`

	// Tenants holds limits by a tenant's name. Those under "*" apply to each other tenant.
	Tenants map[string]policy.Tenant `json:"tenants,omitempty"`
	// MaxRunsPerTenant limits each tenant's live runs, children not counted. Zero means no limit.
	MaxRunsPerTenant int `json:"max_runs_per_tenant,omitempty"`
	// DrainTimeout is how long a stopping worker waits for actions under way. Zero means 30 s.
	DrainTimeout agent.Duration `json:"drain_timeout,omitempty"`

	Webhook   webhook.Config   `json:"webhook,omitzero"`
	Telemetry telemetry.Config `json:"telemetry,omitzero"`
	// Encryption names the keys with which the Temporal connection must encrypt. The reckon command
	// applies them; a program that dials for itself does so with client.Encrypt.
	Encryption codec.Config `json:"encryption,omitzero"`
}

// SandboxConfig says how long remote sandboxes are kept.
type SandboxConfig struct {
	// Idle is how long a named session's sandbox outlives its last run. Zero means 10 minutes.
	Idle agent.Duration `json:"idle,omitempty"`
	// PauseAfter is how long a run waits for a person before its sandbox is paused. Zero means
	// 5 minutes.
	PauseAfter agent.Duration `json:"pause_after,omitempty"`
}

// DataDir makes the data directory if need be, and returns its path without links. An empty dir
// means the default.
func DataDir(dir string) (_ string, err error) {
	if dir = cmp.Or(dir, os.Getenv("RECKON_DATA_DIR")); dir == "" {
		home, err := os.UserHomeDir()
		state := os.Getenv("XDG_STATE_HOME")
		if err != nil && state == "" {
			return "", fmt.Errorf("no data directory: %w; set RECKON_DATA_DIR", err)
		}
		dir = filepath.Join(cmp.Or(state, filepath.Join(home, ".local", "state")), "reckon")
	}
	if dir, err = filepath.Abs(dir); err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("data directory: %w", err)
	}
	return filepath.EvalSymlinks(dir)
}
