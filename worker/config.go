package worker

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/observe/webhook"
	"github.com/reckon/reckon/internal/parse/document"
	"github.com/reckon/reckon/internal/tools/a2a"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/tools/temporaltool"
	"github.com/reckon/reckon/internal/tools/websearch"
	"github.com/reckon/reckon/internal/web/access"
	"github.com/reckon/reckon/internal/wire/codec"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

// Config is an operator's settings, field for field as in the configuration file, which
// docs/configuration.md describes. The zero value works.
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
	Models map[string]Model `json:"models,omitempty"`
	// Agents are presets that fill in what a request leaves out.
	Agents map[string]agent.Request `json:"agents,omitempty"`
	// Roles are offered to every run that has the tools for them.
	Roles []agent.Role `json:"roles,omitempty"`
	// Skills lists directories of skills, besides a workspace's own .agents/skills and .claude/skills.
	Skills []string `json:"skills,omitempty"`

	Commands    Commands    `json:"commands,omitzero"`
	Permissions Permissions `json:"permissions,omitzero"`
	// ClosedPorts are TCP ports that commands cannot reach even with the network on, besides
	// those of Temporal and the store. List the Web UI's here unless it is 8233.
	ClosedPorts []int `json:"closed_ports,omitempty"`
	// ApprovalTimeout denies an approval that nobody has given by then. Zero waits for ever.
	ApprovalTimeout agent.Duration `json:"approval_timeout,omitempty"`
	Hooks           Hooks          `json:"hooks,omitempty"`

	MCPServers   map[string]MCPServer   `json:"mcpServers,omitempty"`
	RemoteAgents map[string]RemoteAgent `json:"remote_agents,omitempty"`
	// TemporalTools are workflows and activities that models may call, by the tool's name.
	TemporalTools map[string]TemporalTool `json:"temporal_tools,omitempty"`
	// WebSearch, if set, gives runs the tool web_search.
	WebSearch WebSearch `json:"web_search,omitzero"`
	// MaxTools is how many tools a model is shown before those of MCP servers, remote agents and
	// the host are deferred behind tool_search. Zero means 64.
	MaxTools int `json:"max_tools,omitempty"`

	Git       Git       `json:"git,omitzero"`
	E2B       E2B       `json:"e2b,omitzero"`
	Sandboxes Sandboxes `json:"sandboxes,omitzero"`

	// Tenants holds limits by a tenant's name. Those under "*" apply to each other tenant.
	Tenants map[string]Tenant `json:"tenants,omitempty"`
	// MaxRunsPerTenant limits each tenant's live runs, children not counted. Zero means no limit.
	MaxRunsPerTenant int `json:"max_runs_per_tenant,omitempty"`
	// MaxConcurrentTools limits the calls that this worker makes at once, and MaxConcurrentCommands the
	// commands that it waits for. Others queue. Zero means 128 and 32 for each core.
	MaxConcurrentTools    int `json:"max_concurrent_tools,omitempty"`
	MaxConcurrentCommands int `json:"max_concurrent_commands,omitempty"`
	// HeartbeatTimeout is how long Temporal waits to hear from an activity. Other workers wake a silent
	// one's runs after a tenth of it, and at least 3 s. Zero means a minute.
	HeartbeatTimeout agent.Duration `json:"heartbeat_timeout,omitempty"`
	// DrainTimeout is how long a stopping worker waits for actions under way. Zero means 30 s.
	DrainTimeout agent.Duration `json:"drain_timeout,omitempty"`

	// HTTP is the API, the inbox and the chat protocols.
	HTTP HTTP `json:"http,omitzero"`
	// Retention has old runs deleted, as `reckon gc` does.
	Retention Retention `json:"retention,omitzero"`
	// Previews, if false, keeps the arguments and results of calls, and replies, out of Temporal's histories.
	Previews  *bool     `json:"previews,omitempty"`
	Webhook   Webhook   `json:"webhook,omitzero"`
	Telemetry Telemetry `json:"telemetry,omitzero"`
	// Encryption names the keys with which the Temporal connection must encrypt. The reckon command
	// applies them; a program that dials for itself does so with client.Encrypt.
	Encryption Encryption `json:"encryption,omitzero"`
}

// The types of Config's parts.
type (
	// Model is a profile in Config.Models.
	Model = llm.Profile
	// Price is Model.Price.
	Price = llm.Price
	// Azure is Model.Azure.
	Azure = llm.Azure
	// Bedrock is Model.Bedrock.
	Bedrock = llm.Bedrock
	// Vertex is Model.Vertex.
	Vertex = llm.Vertex
	// Tenant is an entry in Config.Tenants.
	Tenant = policy.Tenant
	// MCPServer is an entry in Config.MCPServers.
	MCPServer = mcp.Server
	// MCPOAuth is MCPServer.OAuth.
	MCPOAuth = mcp.OAuth
	// MCPProbe is an entry in MCPServer.Probes.
	MCPProbe = mcp.Probe
	// RemoteAgent is an entry in Config.RemoteAgents.
	RemoteAgent = a2a.Agent
	// TemporalTool is an entry in Config.TemporalTools.
	TemporalTool = temporaltool.Config
	// WebSearch is Config.WebSearch.
	WebSearch = websearch.Config
	// Commands is Config.Commands.
	Commands = job.Config
	// Permissions is Config.Permissions.
	Permissions = policy.Rules
	// Hooks is Config.Hooks.
	Hooks = hook.Config
	// HookGroup is an entry in the list that Hooks has for an event.
	HookGroup = hook.Group
	// HookCommand is an entry in HookGroup.Hooks.
	HookCommand = hook.Command
	// Git is Config.Git.
	Git = gitrepo.Config
	// E2B is Config.E2B.
	E2B = e2b.Config
	// Sandboxes is Config.Sandboxes.
	Sandboxes = config.Sandboxes
	// HTTP is Config.HTTP.
	HTTP = access.Config
	// Token is an entry in HTTP.Tokens.
	Token = access.Token
	// Retention is Config.Retention.
	Retention = config.Retention
	// Webhook is Config.Webhook.
	Webhook = webhook.Config
	// Telemetry is Config.Telemetry.
	Telemetry = telemetry.Config
	// Encryption is Config.Encryption.
	Encryption = codec.Config
	// EncryptionKey is an entry in Encryption.Keys.
	EncryptionKey = codec.Key
)

// hookVariables have a value only when a hook runs, so its shell expands them.
var hookVariables = document.Kept{
	Paths: regexp.MustCompile(`^hooks\..*\.command$`),
	Names: []string{"CLAUDE_PROJECT_DIR", "RECKON_PROJECT_DIR", "RECKON_RUN_ID"},
}

// LoadConfig reads a YAML or JSON file. An empty path means $RECKON_CONFIG, and without that
// the zero Config. ${VAR} expands in string values, and an unknown key is an error.
func LoadConfig(path string) (Config, error) {
	var loaded Config
	path = cmp.Or(path, os.Getenv("RECKON_CONFIG"))
	if path == "" {
		return loaded, nil
	}
	data, err := document.ReadFile(path)
	if err != nil {
		return loaded, fmt.Errorf("configuration: %w", err)
	}
	if err := document.Config(data, &loaded, hookVariables); err != nil {
		return loaded, fmt.Errorf("configuration %s: %w", path, err)
	}
	loaded.File, err = filepath.Abs(path)
	return loaded, err
}

// withDefaults fills in what is left out, and makes paths absolute and free of links.
func withDefaults(c Config) (_ Config, err error) {
	if c.DataDir, err = config.DataDir(c.DataDir); err != nil {
		return c, err
	}
	c.Store = cmp.Or(c.Store, os.Getenv("RECKON_STORE"), filepath.Join(c.DataDir, "store.db"))
	if !strings.Contains(c.Store, "://") {
		if c.Store, err = filepath.Abs(c.Store); err != nil {
			return c, err
		}
	}
	c.TaskQueue = cmp.Or(c.TaskQueue, agent.DefaultTaskQueue)
	c.DrainTimeout = cmp.Or(c.DrainTimeout, agent.Duration(30*time.Second))
	roots := c.WorkspaceRoots
	c.WorkspaceRoots = make([]string, len(roots))
	for i, root := range roots {
		if root, err = filepath.Abs(root); err == nil {
			c.WorkspaceRoots[i], err = filepath.EvalSymlinks(root)
		}
		if err != nil {
			return c, fmt.Errorf("workspace root: %w", err)
		}
	}
	if name := os.Getenv("RECKON_MODEL"); name != "" {
		c.Models = llm.WithDefault(c.Models, name)
	}
	return c, nil
}
