//go:build linux

package outside

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestBadMCPSchemaCostsOnlyItsTool(t *testing.T) {
	t.Parallel()
	listing := &sdk.ListToolsResult{}
	for name, keywords := range map[string]string{
		"deep": `"items":` + strings.Repeat(`{"items":`, 5000) + `{}` + strings.Repeat(`}`, 5000),
		"huge": `"description":"` + strings.Repeat("x", 9<<20) + `"`,
		"tree": `"properties":{"child":{"$ref":"#"}}`,
	} {
		listing.Tools = append(listing.Tools, &sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object",` + keywords + `}`)})
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "schemas"}, nil)
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			switch method {
			case "tools/list":
				return listing, nil
			case "tools/call":
				return says("grown"), nil
			}
			return next(ctx, method, request)
		}
	})
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(web.Close)
	h := rig.InProcess(t, thenReport(testsuite.Use("mcp__s__tree", `{"child":{"child":{}}}`)), serving(worker.MCPServer{URL: web.URL}))

	run := h.Start(work)
	wantText(t, rig.Result(t, run, agent.Succeeded).Text, "grown")
	status, err := run.Status(t.Context())
	check(t, err)
	wantText(t, strings.Join(status.Warnings, "\n"), "mcp__s__deep is left out", "128 levels", "mcp__s__huge is left out", "1 MiB")
	if offered := h.Model.Requests()[0].Tools; slices.Contains(offered, "mcp__s__deep") || slices.Contains(offered, "mcp__s__huge") {
		t.Errorf("the model is offered %q", offered)
	}
}
