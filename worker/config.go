package worker

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/parse/document"
	"github.com/reckon/reckon/internal/tools/a2a"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/tools/websearch"
	"github.com/reckon/reckon/policy"
)

// Config is an operator's settings, field for field as in the configuration file, which
// docs/configuration.md describes. The zero value works.
type Config = engine.Config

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
	// MCPProbe is an entry in MCPServer.Probes.
	MCPProbe = mcp.Probe
	// RemoteAgent is an entry in Config.RemoteAgents.
	RemoteAgent = a2a.Agent
)

// WebSearch is Config.WebSearch.
type WebSearch = websearch.Config

// LoadConfig reads a YAML or JSON file. An empty path means $RECKON_CONFIG, and without that
// the zero Config. ${VAR} expands in string values, and an unknown key is an error.
func LoadConfig(path string) (Config, error) {
	var config Config
	if path = cmp.Or(path, os.Getenv("RECKON_CONFIG")); path == "" {
		return config, nil
	}
	data, err := document.ReadFile(path)
	if err != nil {
		return config, fmt.Errorf("configuration: %w", err)
	}
	if err := document.Config(data, &config); err != nil {
		return config, fmt.Errorf("configuration %s: %w", path, err)
	}
	config.File, err = filepath.Abs(path)
	return config, err
}

// withDefaults fills in what is left out, and makes paths absolute and free of links.
func withDefaults(c Config) (_ Config, err error) {
	if c.DataDir, err = engine.DataDir(c.DataDir); err != nil {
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
