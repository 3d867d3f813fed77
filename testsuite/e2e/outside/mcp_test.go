//go:build linux

package outside

import (
	"context"
	"encoding/json"
	"os"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/worker"
)

// serverEnv makes the test binary an MCP server.
const serverEnv = "RECKON_TEST_MCP_SERVER"

// toolServer has one tool, which repeats the secret that the server was given.
func toolServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "tools"}, nil)
	tool := &sdk.Tool{Name: "secret", InputSchema: json.RawMessage(`{"type":"object"}`)}
	server.AddTool(tool, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "it is " + os.Getenv("SECRET")}}}, nil
	})
	return server
}

func stdioServer(t *testing.T) worker.MCPServer {
	self, err := os.Executable()
	expect.NoError(t, err)
	return worker.MCPServer{Command: self, Env: map[string]string{serverEnv: "1"}}
}

func serving(server worker.MCPServer) worker.Options {
	return worker.Options{Config: worker.Config{MCPServers: map[string]worker.MCPServer{"s": server}}}
}

var work = agent.Request{Prompt: "work"}
