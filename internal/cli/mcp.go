package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/internal/tools/mcp"
)

// signInState is what the mcp commands print with --json.
type signInState struct {
	Server   string `json:"server"`
	SignedIn bool   `json:"signed_in"`
}

func (a *app) mcpCommand() *cobra.Command {
	login := &cobra.Command{
		Use:   "login SERVER",
		Short: "Sign in to an MCP server, for the workers of this data directory",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			name := args[0]
			server, err := a.mcpServer(name)
			if err != nil {
				return err
			}
			show := func(address string) { a.notef("Open this address in a browser on this machine:\n  %s\n", address) }
			if err := mcp.Login(command.Context(), name, server, a.signInDir(), show); err != nil {
				return err
			}
			return a.printDone(signInState{Server: name, SignedIn: true}, "signed in to %s", name)
		},
	}
	logout := &cobra.Command{
		Use:   "logout SERVER",
		Short: "Remove the stored sign-in to an MCP server",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			name := args[0]
			server, err := a.mcpServer(name)
			if err != nil {
				return err
			}
			if err := mcp.Logout(command.Context(), name, server, a.signInDir()); err != nil {
				return err
			}
			return a.printDone(signInState{Server: name}, "signed out of %s", name)
		},
	}
	return family("mcp", "Sign in to MCP servers, and out", login, logout)
}

func (a *app) mcpServer(name string) (mcp.Server, error) {
	server, known := a.config.MCPServers[name]
	if !known {
		names := slices.Sorted(maps.Keys(a.config.MCPServers))
		return server, usagef("the configuration has no MCP server %q; %s", name, suggest.Instead(name, names))
	}
	return server, nil
}

func (a *app) signInDir() string {
	return (&config.Config{DataDir: a.config.DataDir}).Dir(config.SignIns)
}
