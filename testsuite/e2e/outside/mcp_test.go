//go:build linux

package outside

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// ledgerEnv makes the test binary an MCP server.
const ledgerEnv = "RECKON_TEST_MCP_LEDGER"

var awkwardNames = []string{"a.b", "a_b", "a" + strings.Repeat("x", 69)}

func says(s string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: s}}}
}

// toolServer adds a line to the ledger for each call.
func toolServer(ledger string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "tools"}, nil)
	add := func(name, description string, handle func(*sdk.CallToolParamsRaw) *sdk.CallToolResult) {
		tool := &sdk.Tool{Name: name, Description: description, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
		server.AddTool(tool, func(_ context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			file, err := os.OpenFile(ledger, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
			if err != nil {
				return nil, err
			}
			_, err = fmt.Fprintln(file, name)
			return handle(call.Params), errors.Join(err, file.Close())
		})
	}
	for _, name := range awkwardNames {
		add(name, "", func(*sdk.CallToolParamsRaw) *sdk.CallToolResult { return says("ok") })
	}
	add("die", "", func(*sdk.CallToolParamsRaw) *sdk.CallToolResult { os.Exit(1); return nil })
	add("flood", "", func(*sdk.CallToolParamsRaw) *sdk.CallToolResult { return says(strings.Repeat("water\n", 500_000)) })
	add("secret", "", func(*sdk.CallToolParamsRaw) *sdk.CallToolResult { return says("it is " + os.Getenv("SECRET")) })
	add("book", "Reserve theatre seats.", func(call *sdk.CallToolParamsRaw) *sdk.CallToolResult {
		if answer, ok := call.InputResponses["seats"].(*sdk.ElicitResult); ok {
			return says(fmt.Sprint("booked ", answer.Content["seats"]))
		}
		return &sdk.CallToolResult{RequestState: "booking", InputRequests: sdk.InputRequestMap{"seats": &sdk.ElicitParams{
			Message: "How many seats?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"seats":{"type":"integer"}}}`),
		}}}
	})
	return server
}

func stdioServer(t *testing.T) (server worker.MCPServer, calls func() []string) {
	ledger := filepath.Join(t.TempDir(), "ledger")
	self, err := os.Executable()
	check(t, err)
	return worker.MCPServer{Command: self, Env: map[string]string{ledgerEnv: ledger}}, func() []string { return strings.Fields(rig.ReadFile(t, ledger)) }
}

func serving(server worker.MCPServer) worker.Options {
	return worker.Options{Config: worker.Config{MCPServers: map[string]worker.MCPServer{"s": server}}}
}

var work = agent.Request{Prompt: "work"}
