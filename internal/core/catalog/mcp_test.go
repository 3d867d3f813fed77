package catalog_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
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
	add("die", "", func(*sdk.CallToolParamsRaw) *sdk.CallToolResult {
		os.Exit(1)
		return nil
	})
	add("flood", "", func(*sdk.CallToolParamsRaw) *sdk.CallToolResult { return says(strings.Repeat("water\n", 500_000)) })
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

func stdioServer(t *testing.T) (server mcp.Server, calls func() []string) {
	ledger := filepath.Join(t.TempDir(), "ledger")
	self, err := os.Executable()
	calltest.Check(t, err)
	calltest.Check(t, os.WriteFile(ledger, nil, 0o600))
	calls = func() []string {
		lines, err := os.ReadFile(ledger)
		calltest.Check(t, err)
		return strings.Fields(string(lines))
	}
	return mcp.Server{Command: self, Env: map[string]string{ledgerEnv: ledger}}, calls
}

func serving(server mcp.Server) engine.Options {
	return engine.Options{Config: config.Config{MCPServers: map[string]mcp.Server{"s": server}}}
}

func wantCalls(t *testing.T, got []string, want ...string) {
	t.Helper()
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the server got the calls %q, want %q", got, want)
	}
}

func TestAwkwardToolNamesAreLegalAndReachTheirTools(t *testing.T) {
	t.Parallel()
	server, calls := stdioServer(t)
	w := coretest.NewWorker(t, func(r testsuite.ModelRequest) (reply testsuite.Reply) {
		if r.Turn() > 0 {
			return calltest.Done
		}
		for _, name := range r.Tools {
			if strings.HasPrefix(name, "mcp__s__a") {
				reply = reply.And(name, nil)
			}
		}
		return reply
	}, serving(server))
	w.Run(calltest.Plain, agent.Succeeded)
	wantCalls(t, calls(), awkwardNames...)
}

func TestListingThatNeverEndsFailsTheRun(t *testing.T) {
	t.Parallel()
	for name, list := range map[string]func(context.Context) (sdk.Result, error){
		"silent": func(ctx context.Context) (sdk.Result, error) {
			select {
			case <-ctx.Done():
			case <-t.Context().Done():
			}
			return nil, context.Canceled
		},
		"endless": func(context.Context) (sdk.Result, error) {
			return &sdk.ListToolsResult{Tools: []*sdk.Tool{}, NextCursor: time.Now().String()}, nil
		},
	} {
		server := toolServer("")
		server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
			return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
				if method == "tools/list" {
					return list(ctx)
				}
				return next(ctx, method, request)
			}
		})
		web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
		t.Cleanup(web.Close)
		w := coretest.NewWorker(t, calltest.ThenReport(), serving(mcp.Server{URL: web.URL, Required: true, StartupTimeout: agent.Duration(300 * time.Millisecond)}))
		if result := calltest.Fails(t, w.Start(calltest.Plain), agent.CodeToolUnavailable); result.SideEffects != agent.EffectsNone {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestServerThatDiesMidCallParksTheRunWhateverItsHints(t *testing.T) {
	t.Parallel()
	server, calls := stdioServer(t)
	r := coretest.NewWorker(t, calltest.ThenReport(testsuite.Use("mcp__s__die", nil), testsuite.Use("mcp__s__a_b", nil)), serving(server)).Start(calltest.Plain)
	call := r.Await(agent.PendingEffect)
	wantCalls(t, calls(), "die")
	calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(call, agent.VerdictApplied)))
	r.End(agent.Succeeded)
	wantCalls(t, calls(), "a_b", "die")
}

func TestServersQuestionOutlivesTheWorker(t *testing.T) {
	t.Parallel()
	for _, trusted := range []bool{false, true} {
		t.Run(fmt.Sprint("trusted=", trusted), func(t *testing.T) {
			t.Parallel()
			server, calls := stdioServer(t)
			server.Trusted = trusted
			w := coretest.NewWorker(t, calltest.ThenReport(testsuite.Use("mcp__s__book", nil)), serving(server))
			r := w.Start(calltest.Plain)
			first := r.Await(agent.PendingQuestion)
			calltest.Contains(t, "the text", first.Reason, "How many seats?")
			w.Restart()
			calltest.Answer(t, r, "several")
			if again := calltest.Answer(t, r, "3"); again.ID == first.ID {
				t.Errorf("the second question has the id of the first, %s", first.ID)
			}
			calltest.Contains(t, "the text", r.End(agent.Succeeded).Text, "booked 3")
			wantCalls(t, calls(), "book", "book")
		})
	}
}

func TestLargeResultBecomesAnArtifact(t *testing.T) {
	t.Parallel()
	server, calls := stdioServer(t)
	w := coretest.NewWorker(t, calltest.ThenReport(testsuite.Use("mcp__s__flood", nil)), serving(server))
	r := w.Start(calltest.Plain)
	seen := r.End(agent.Succeeded).Text
	id := regexp.MustCompile(`\b[0-9a-f]{20}\b`).FindString(seen)
	whole := calltest.Artifact(w, r, id)
	if len(seen) > 100_000 || len(whole) != 3_000_000 {
		t.Errorf("the model saw %d bytes, and artifact %q has %d", len(seen), id, len(whole))
	}
	wantCalls(t, calls(), "flood")
}

func TestToolsPastTheLimitAreOfferedOnceSearchedFor(t *testing.T) {
	t.Parallel()
	server, _ := stdioServer(t)
	options := serving(server)
	options.Config.MaxTools = 3
	w := coretest.NewWorker(t, calltest.ThenReport(testsuite.Use("tool_search", calltest.Args{"query": "theatre seats"})), options)
	w.Run(calltest.Plain, agent.Succeeded)
	for turn, want := range [][]string{nil, {"mcp__s__book"}} {
		offered := slices.Clone(w.Model.Requests()[turn].Tools)
		if got := slices.DeleteFunc(offered, func(name string) bool { return !strings.HasPrefix(name, "mcp__") }); !slices.Equal(got, want) {
			t.Errorf("turn %d offers %q, want %q", turn, got, want)
		}
	}
}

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
	w := coretest.NewWorker(t, calltest.ThenReport(testsuite.Use("mcp__s__tree", `{"child":{"child":{}}}`)), serving(mcp.Server{URL: web.URL}))

	r := w.Start(calltest.Plain)
	calltest.Contains(t, "the text", r.End(agent.Succeeded).Text, "grown")
	calltest.Contains(t, "the text", strings.Join(r.Opened.Warnings, "\n"), "mcp__s__deep is left out", "128 levels", "mcp__s__huge is left out", "1 MiB")
	if offered := w.Model.Requests()[0].Tools; slices.Contains(offered, "mcp__s__deep") || slices.Contains(offered, "mcp__s__huge") {
		t.Errorf("the model is offered %q", offered)
	}
}
