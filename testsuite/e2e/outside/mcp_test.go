//go:build linux

package outside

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
	"github.com/reckon/reckon/testsuite"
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

func wantCalls(t *testing.T, got []string, want ...string) {
	t.Helper()
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the server got the calls %q, want %q", got, want)
	}
}

var work = agent.Request{Prompt: "work"}

func TestAwkwardToolNamesAreLegalAndReachTheirTools(t *testing.T) {
	t.Parallel()
	server, calls := stdioServer(t)
	h := rig.InProcess(t, func(r testsuite.ModelRequest) (reply testsuite.Reply) {
		if r.Turn() > 0 {
			return done
		}
		for _, name := range r.Tools {
			if strings.HasPrefix(name, "mcp__s__a") {
				reply = reply.And(name, nil)
			}
		}
		return reply
	}, serving(server))
	rig.Result(t, h.Start(work), agent.Succeeded)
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
		h := rig.InProcess(t, thenReport(), serving(worker.MCPServer{URL: web.URL, StartupTimeout: agent.Duration(2 * time.Second)}))
		if result := failure(t, h.Start(work), agent.CodeToolUnavailable); result.SideEffects != agent.EffectsNone {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestServerThatDiesMidCallParksTheRunWhateverItsHints(t *testing.T) {
	t.Parallel()
	server, calls := stdioServer(t)
	run := rig.InProcess(t, thenReport(testsuite.Use("mcp__s__die", nil), testsuite.Use("mcp__s__a_b", nil)), serving(server)).Start(work)
	call := pending(t, run, agent.PendingEffect)
	wantCalls(t, calls(), "die")
	check(t, run.Reconcile(t.Context(), verdict(call, agent.VerdictApplied, "")))
	rig.Result(t, run, agent.Succeeded)
	wantCalls(t, calls(), "a_b", "die")
}

func TestServersQuestionOutlivesTheWorker(t *testing.T) {
	t.Parallel()
	for _, trusted := range []bool{false, true} {
		t.Run(fmt.Sprint("trusted=", trusted), func(t *testing.T) {
			t.Parallel()
			server, calls := stdioServer(t)
			server.Trusted = trusted
			h := rig.InProcess(t, thenReport(testsuite.Use("mcp__s__book", nil)), serving(server))
			run := h.Start(work)
			first := pending(t, run, agent.PendingQuestion)
			wantText(t, first.Reason, "How many seats?")
			h.Worker.Stop()
			rig.InProcess(t, nil, h.Options)

			check(t, run.Answer(t.Context(), agent.Answer{ID: first.ID, Text: "several"}))
			again := first
			rig.Eventually(t, "it asks again", func() bool { again = pending(t, run, agent.PendingQuestion); return again.ID != first.ID })
			check(t, run.Answer(t.Context(), agent.Answer{ID: again.ID, Text: "3"}))
			wantText(t, rig.Result(t, run, agent.Succeeded).Text, "booked 3")
			wantCalls(t, calls(), "book", "book")
		})
	}
}

func TestLargeResultBecomesAnArtifact(t *testing.T) {
	t.Parallel()
	server, calls := stdioServer(t)
	run := rig.InProcess(t, thenReport(testsuite.Use("mcp__s__flood", nil)), serving(server)).Start(work)
	seen := rig.Result(t, run, agent.Succeeded).Text
	id := regexp.MustCompile(`\b[0-9a-f]{20}\b`).FindString(seen)
	whole, err := run.Artifact(t.Context(), id)
	if len(seen) > 100_000 || len(whole) != 3_000_000 {
		t.Errorf("the model saw %d bytes, and artifact %q has %d (%v)", len(seen), id, len(whole), err)
	}
	wantCalls(t, calls(), "flood")
}

func TestToolsPastTheLimitAreOfferedOnceSearchedFor(t *testing.T) {
	t.Parallel()
	server, _ := stdioServer(t)
	options := serving(server)
	options.Config.MaxTools = 3
	h := rig.InProcess(t, thenReport(testsuite.Use("tool_search", args{"query": "theatre seats"})), options)
	rig.Result(t, h.Start(work), agent.Succeeded)
	for turn, want := range [][]string{nil, {"mcp__s__book"}} {
		offered := slices.Clone(h.Model.Requests()[turn].Tools)
		if got := slices.DeleteFunc(offered, func(name string) bool { return !strings.HasPrefix(name, "mcp__") }); !slices.Equal(got, want) {
			t.Errorf("turn %d offers %q, want %q", turn, got, want)
		}
	}
}
